"""Running a sweep's cells, and summarising them."""

"""`nap_forecast`: imitation with a learned forecast."""

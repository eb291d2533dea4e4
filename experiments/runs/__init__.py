"""The run folder: its checkpoints, logs and results, and resuming from it."""

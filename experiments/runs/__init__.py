"""The run folder: its checkpoints, logs, results and record of episodes."""

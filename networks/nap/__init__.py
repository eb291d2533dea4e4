"""NAP and its baselines: networks that give costs or actions, and the planning policy."""

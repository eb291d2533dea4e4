"""The networks of PPO, SPRL and RNet."""

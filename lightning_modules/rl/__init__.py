"""PPO, SPRL and RNet."""

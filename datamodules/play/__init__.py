"""Rounds of play, and the replay that keeps them."""

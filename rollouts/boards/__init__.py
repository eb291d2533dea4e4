"""Find a game's board, and show it to a policy."""

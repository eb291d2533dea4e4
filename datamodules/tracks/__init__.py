"""Real tracks, and the pictures behind them."""

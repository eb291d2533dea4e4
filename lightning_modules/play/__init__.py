"""The methods that learn from their own play."""

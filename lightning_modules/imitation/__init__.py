"""The methods that imitate an expert."""

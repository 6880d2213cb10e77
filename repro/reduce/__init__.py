"""The search for a smaller case."""

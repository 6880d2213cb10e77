"""The decisions that a reproducer stores, and replaying them."""

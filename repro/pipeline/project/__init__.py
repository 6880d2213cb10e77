"""Find and load a user's driver and code. Only flags and `[tool.repro]` choose what is imported."""

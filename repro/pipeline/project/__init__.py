"""Find and load a user's driver and code. Only the user's flags choose what is imported."""

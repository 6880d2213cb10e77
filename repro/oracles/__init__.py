"""Does it still happen? The same failure, slowness, or the user's own command."""

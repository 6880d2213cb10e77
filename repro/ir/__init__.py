"""Questions about IR: walks, symbols and dominance."""

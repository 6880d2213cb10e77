"""Questions about IR: walks, symbols, dominance, and listings to diff. `text` stores IR."""

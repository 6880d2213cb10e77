"""The hook interface and its users: capture, timing, IR printing and decision logging."""

"""Users of the hooks: capture, timing and IR printing."""

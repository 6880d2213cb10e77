"""A failure as a value: from an exception, a death or a tool; its signature; its message."""

"""Run a reproducer in a watched child, on xDSL or on an outside tool."""

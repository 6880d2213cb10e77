"""Run reproducers with xDSL's passes, and look inside those passes."""

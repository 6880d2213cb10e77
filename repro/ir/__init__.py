"""Snapshots, and exact text out and in. The only code that touches xDSL's private fields."""

"""Patches to xDSL's own classes: to observe passes and rewrites, and to skip slow work."""

"""Capture: the instrument that leaves a run's reproducer, and where it goes."""

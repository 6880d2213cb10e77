"""`repro trace`: each step of a reproducer's pipeline, and each rewrite."""

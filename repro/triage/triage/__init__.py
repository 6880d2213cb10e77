"""`repro triage`: replay a folder of reproducers, and group them by signature."""

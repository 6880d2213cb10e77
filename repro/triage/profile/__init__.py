"""`repro profile`: where a reproducer's pipeline spends its time."""

"""The reproducer file: its model, writing, reading, and the failure's signature."""

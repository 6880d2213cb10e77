"""A pipeline as a value: its steps, their text in both syntaxes, and finding passes by name."""

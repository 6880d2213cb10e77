"""`repro run`: capture from a program that knows nothing of us, and from those that it starts."""

"""Write IR as text, and read it back exactly."""

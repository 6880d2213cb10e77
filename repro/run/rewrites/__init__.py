"""Follow a run inside its passes: one tracker, and the listeners that it calls."""

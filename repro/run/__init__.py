"""One run: hooks, anchors, verification, typed events and the record that they add up to."""

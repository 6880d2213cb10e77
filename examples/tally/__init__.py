"""A small compiler built on xDSL, which knows nothing of xdsl-repro. It has one bug."""

"""Our parsers: one chain of subclasses of xDSL's, each with its own job."""

"""The ops that xDSL's interpreter lacks, runs wrongly, or runs without noticing undefined
behaviour. Each is a formula in `arith`, or a function marked with `runs`."""

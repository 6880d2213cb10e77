"""The ops that xDSL's interpreter lacks, or runs wrongly, or runs without noticing undefined
behaviour. A file a dialect; `repro.interpreter.executable` lists them."""

"""The ops that xDSL's interpreter lacks, runs wrongly, or runs without noticing undefined
behaviour. `repro.interpreter.executable` lists the classes and formulas defined here."""

"""Runs a module's functions on xDSL's interpreter, and compares results. Knows nothing of passes.

Only `coverage`, `data`, `difference` and `shrinking` may be imported before
`compat.interpreter.require_interpreter` has been called. The rest is slow to import, too.
"""

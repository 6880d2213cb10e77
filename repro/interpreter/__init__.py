"""Runs a module's functions on xDSL's interpreter, and compares results. Knows nothing of passes.

Start reading at `comparison`. Only `data` and `stops` may be imported before
`compat.interpreter.require_interpreter` has been called: the rest fails to import on an older xDSL,
and is slow to import on any.
"""

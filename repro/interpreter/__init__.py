"""Runs a module's functions on xDSL's interpreter, and compares results. Knows nothing of passes.

Start reading at `comparison`. All but `data` and `values` are slow to import, so other rooms import
them only when results are to be compared.
"""

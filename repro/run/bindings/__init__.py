"""MLIR's standard Python bindings: capture their pass manager, and run them as a tool.

This folder is used in programs that have no xDSL, so nothing in it imports that.
"""

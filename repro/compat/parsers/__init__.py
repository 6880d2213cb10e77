"""Subclasses of xDSL's parser, each adding one job to the one before.

`FileParser` < `ExactParser` < `ShapeParser` < `NotesParser`. `OpaqueParser` also extends
`ExactParser`. Import any but the first only once `what_is_missing` has found nothing.
"""

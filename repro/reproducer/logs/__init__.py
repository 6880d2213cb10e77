"""Take reproducers out of logs, where they may be prefixed, interleaved, wrapped or cut short.

A landmark is a line that shows a reproducer to be there: the start of a trailer, or the comment
with which old MLIR headed the IR. A writer is one of the processes or threads that share the log.
"""

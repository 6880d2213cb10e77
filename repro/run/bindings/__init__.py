"""MLIR's standard Python bindings: capture their pass manager, and run them as a tool.

This folder is used in programs that have no xDSL, so nothing in it imports that.
"""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from repro.artifacts.dumper import ArtifactDumper, Transaction
    from repro.system.files import Destination


class Wanted(NamedTuple):
    """A place for reproducers, and which runs are kept there."""

    place: "Destination | ArtifactDumper | Transaction"
    always: bool
    write_ahead: bool
    slower_than: float | None

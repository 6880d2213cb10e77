"""Find the reproducers in a folder."""

from collections.abc import Iterator
from pathlib import Path

from repro.artifacts.transaction_folder import MARKER
from repro.errors import ReproError
from repro.reproducer.reading import read_bytes

_MARKS = (b"mlir_reproducer", b"// configuration:")


def reproducers_in(folder: Path) -> Iterator[Path]:
    """Every file that holds a pipeline, and outside a dumper's transactions, every `.mlir` file."""
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not any(part[0] == "." for part in path.relative_to(folder).parts):
            in_transaction = path.with_name(MARKER).exists()
            if (path.suffix in (".mlir", ".mlirbc") and not in_transaction) or _has_pipeline(path):
                yield path


def _has_pipeline(path: Path) -> bool:
    try:
        data, _ = read_bytes(path)
    except (OSError, ReproError):
        return False
    return any(mark in data for mark in _MARKS)

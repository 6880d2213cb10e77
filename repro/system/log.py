"""Warnings on our logger, for the modules that every captured run imports.

Most runs have nothing to say, and so need not pay for importing `logging`.
"""

from collections.abc import Callable

from repro.system.late_import import import_late

diversions: list[Callable[[str, tuple[object, ...]], bool]] = []
"""Each is shown a warning's format and arguments, and returns True to keep it from the logger."""


def warn(message: str, *args: object) -> None:
    if not any(divert(message, args) for divert in diversions):
        import_late("logging")
        import logging

        logging.getLogger("repro").warning(message, *args, stacklevel=2)

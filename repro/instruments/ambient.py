"""Destinations that every pass manager in the process uses without being asked."""

import functools
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from repro.artifacts.dumper import ArtifactDumper
from repro.artifacts.transaction import innermost_open
from repro.instruments.capture import Mode

_log = logging.getLogger("repro")

destination_makers: list[Callable[[], Path]] = []
"""The pytest plug-in puts a function here that names a file after the running test."""


def ambient_destinations(own: list[tuple[Any, Mode]]) -> list[tuple[Any, Mode]]:
    found: list[tuple[Any, Mode]] = [(make(), Mode()) for make in destination_makers]
    if folder := os.environ.get("XDSL_REPRO_DIR"):
        retain = os.environ.get("XDSL_REPRO_RETAIN") or "errors"
        dumper = _dumper(folder, retain.strip().lower())

        def shares_folder(other: object) -> bool:
            return (
                isinstance(other, ArtifactDumper)
                and other._fixed_folder() == dumper._fixed_folder()
            )

        if dumper.enabled and not any(shares_folder(destination) for destination, _ in own):
            found.append((innermost_open(shares_folder) or dumper, Mode()))
    return found


@functools.lru_cache(maxsize=8)
def _dumper(folder: str, retain: Any) -> ArtifactDumper:
    try:
        return ArtifactDumper(os.path.expanduser(folder), retain=retain)
    except ValueError as error:
        _log.warning("XDSL_REPRO_RETAIN: %s; using 'errors'", error)
        return _dumper(folder, "errors")

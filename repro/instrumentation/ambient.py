"""Destinations that every pass manager in the process uses without being asked."""

import functools
import logging
import os
from typing import Any

from repro.instrumentation.capture import Mode
from repro.storage.dumper import ArtifactDumper

_log = logging.getLogger("repro")

added_destinations: list[tuple[Any, Mode]] = []
"""The pytest plug-in puts the running test's file here."""


def ambient_destinations() -> list[tuple[Any, Mode]]:
    if not (folder := os.environ.get("XDSL_REPRO_DIR")):
        return list(added_destinations)
    retain = os.environ.get("XDSL_REPRO_RETAIN") or "errors"
    return [*added_destinations, (_dumper(folder, retain.strip().lower()), Mode())]


@functools.lru_cache(maxsize=8)
def _dumper(folder: str, retain: Any) -> ArtifactDumper:
    try:
        return ArtifactDumper(os.path.expanduser(folder), retain=retain)
    except ValueError as error:
        _log.warning("XDSL_REPRO_RETAIN: %s; using 'errors'", error)
        return _dumper(folder, "errors")

"""A folder's reproducers, grouped by signature."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from repro.failure.model import Failure


@dataclass(frozen=True, kw_only=True)
class Group:
    signature: str
    files: tuple[Path, ...]
    """The smallest first."""
    smallest_ops: int | None
    failure: Failure
    """That of the smallest file, as replayed."""
    reduced: Path | None = None
    reduce_error: str | None = None


@dataclass(frozen=True, kw_only=True)
class Triage:
    groups: tuple[Group, ...]
    """The largest first."""
    succeeding: tuple[Path, ...]
    unreadable: dict[Path, str]
    """Files that could not be read or run here, and why."""

    def to_json(self) -> str:
        groups = [
            {"count": len(group.files), "smallest": group.files[0], **asdict(group)}
            for group in self.groups
        ]
        unreadable = [{"file": path, "error": why} for path, why in self.unreadable.items()]
        report = {"groups": groups, "succeeding": self.succeeding, "unreadable": unreadable}
        return json.dumps(report, indent=2, default=os.fspath)

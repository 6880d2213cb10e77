"""What `repro triage` found: as values, as JSON, as text and as a job's summary."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from repro.display import ShownAsMessage, labelled, one_line, plural, shorten
from repro.reproducer.failure.model import Failure, cause_of, way_through
from repro.system.files import PathLike
from repro.triage.summary import Bug, append_summary, made_by_rows


@dataclass(frozen=True, kw_only=True)
class Group:
    """The files that fail with one signature."""

    signature: str
    files: tuple[Path, ...]
    """The smallest first."""
    smallest_ops: int | None
    failure: Failure
    """That of the smallest file, as replayed."""
    reduced: Path | None = None
    reduce_error: str | None = None
    made_by: tuple[str, ...] = ()
    command: str = ""
    """Reduces the smallest file."""


@dataclass(frozen=True, kw_only=True)
class SlowGroup:
    """The files that are still slow, and whose slowest pass is the same."""

    pass_name: str
    files: tuple[Path, ...]
    """The slowest first."""
    seconds: float
    """Of that pass in the slowest file, now."""
    recorded_seconds: float | None
    reduced: Path | None = None
    reduce_error: str | None = None
    made_by: tuple[str, ...] = ()
    command: str = ""
    """Profiles the slowest file."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Triage(ShownAsMessage):
    """Each file of a folder is in one of `groups`, `slow`, `succeeding` and `unreadable`."""

    groups: tuple[Group, ...]
    """The largest first."""
    succeeding: tuple[Path, ...]
    unreadable: dict[Path, str]
    """Files that could not be read or run here, and why."""
    slow: tuple[SlowGroup, ...] = ()
    """The slowest first."""
    _no_longer_slow: dict[Path, float] = field(default_factory=dict)
    """Those of `succeeding` that were kept for being slow, with their seconds now."""
    _advice: str = ""
    """How to give triage the flags that some files lack."""

    def to_json(self) -> str:
        groups = [
            {"count": len(group.files), "smallest": group.files[0], **asdict(group)}
            for group in self.groups
        ]
        slow = [{"count": len(group.files), **asdict(group)} for group in self.slow]
        unreadable = [{"file": path, "error": why} for path, why in self.unreadable.items()]
        report = {"groups": groups, "succeeding": self.succeeding, "unreadable": unreadable}
        return json.dumps({**report, "slow": slow}, indent=2, default=os.fspath)

    def __str__(self) -> str:
        parts = []
        for count, bug in _bugs(self):
            rows = [("cause", bug.cause), *made_by_rows(bug.made_by), *bug.rows]
            title = f"{plural(count, 'file')}: {one_line(bug.signature)}"
            parts.append(f"{title}\n{labelled([*rows, ('next', bug.command)])}")
        fixed = [str(path) for path in self.succeeding if path not in self._no_longer_slow]
        faster = [f"{path} ({seconds:.3g} s)" for path, seconds in self._no_longer_slow.items()]
        parts += [_listed("No longer failing", fixed), _listed("No longer slow", faster)]
        return "\n\n".join(filter(None, [*parts, _unreadable(self), self._advice, _totals(self)]))


def is_clean(triage: Triage) -> bool:
    """For `--exit-code`. A file that succeeded without its driver may still fail with it."""
    return not (triage.groups or triage.unreadable or triage._advice)


def summarise(triage: Triage, path: PathLike) -> None:
    details = "\n\n".join(filter(None, [triage._advice, _unreadable(triage)]))
    bugs = [bug._replace(rows=[("files", f"{n:,}"), *bug.rows]) for n, bug in _bugs(triage)]
    append_summary(path, f"`repro triage`: {_totals(triage)}", bugs, details)


def _bugs(triage: Triage) -> list[tuple[int, Bug]]:
    """Each group, after the number of its files."""
    bugs = []
    groups: list[Group | SlowGroup] = [*triage.groups, *triage.slow]
    for group in groups:
        if isinstance(group, Group):
            signature, cause = group.signature, shorten(cause_of(group.failure), lines=1)
            size = f" ({plural(group.smallest_ops, 'op')})" if group.smallest_ops else ""
            rows = [("smallest", one_line(f"{group.files[0]}{size}"))]
            if inner := group.failure.inner_passes:
                way = way_through((str(group.failure.pass_name), *inner))
                rows.insert(0, ("pass", one_line(way)))
        else:
            signature = f"{group.pass_name}:slow"
            cause = f"pass '{one_line(group.pass_name)}' takes {group.seconds:.3g} s"
            if group.recorded_seconds is not None:
                cause += f" now, and took {group.recorded_seconds:.3g} s when recorded"
            rows = [("slowest", one_line(str(group.files[0])))]
        if group.reduced or group.reduce_error:
            rows.append(("reduced", one_line(str(group.reduced or f"no: {group.reduce_error}"))))
        bugs.append((len(group.files), Bug(signature, cause, group.made_by, group.command, rows)))
    return bugs


def _unreadable(triage: Triage) -> str:
    lines = []
    for path, text in triage.unreadable.items():
        why = text.partition("\n")[0]
        lines.append(why if why.startswith(str(path)) else f"{path}: {why}")
    return _listed("Cannot be read or run", lines)


def _listed(title: str, lines: list[str]) -> str:
    return "\n  ".join([f"{title}:", *map(one_line, lines)]) if lines else ""


def _totals(triage: Triage) -> str:
    failing = sum(len(group.files) for group in triage.groups)
    faster = len(triage._no_longer_slow)
    totals = [f"{failing} failing in {plural(len(triage.groups), 'group')}"]
    if triage.slow or faster:
        slow = sum(len(group.files) for group in triage.slow)
        totals += [
            f"{slow} slow in {plural(len(triage.slow), 'group')}",
            f"{faster} no longer slow",
        ]
    totals.append(f"{len(triage.succeeding) - faster} no longer failing")
    return ", ".join([*totals, f"{len(triage.unreadable)} unreadable"])

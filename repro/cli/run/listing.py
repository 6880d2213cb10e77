"""How `repro run` ends: the files that were left, by signature, with the command to run next."""

import os
from collections.abc import Sequence
from pathlib import Path

from repro.cli.run.spool import SavedFile
from repro.display import labelled, one_line, plural, shell_command, shorten
from repro.errors import ReproError
from repro.reproducer.advice import as_argument, needs_unsaved_code, replay_advice
from repro.reproducer.failure.model import cause_of, headline
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import read_file

_MOST_NAMES = 5


def listing(files: Sequence[SavedFile], folder: str) -> str:
    """Reads only the smallest file of each group, and those whose signature was not reported."""
    groups: dict[str, list[SavedFile]] = {}
    unread = []

    def read(saved: SavedFile) -> ReproducerFile | None:
        try:
            return read_file(_name(saved))
        except (ReproError, OSError) as error:
            unread.append(f"{one_line(_name(saved))} cannot be read: {error}")
            return None

    for saved in sorted(files, key=lambda saved: os.path.getsize(saved.path)):
        if saved.signature is not None:
            groups.setdefault(saved.signature, []).append(saved)
        elif file := read(saved):
            groups.setdefault(file.failure.signature if file.failure else "", []).append(saved)
    parts = [f"{plural(len(files), 'reproducer')} in {one_line(folder)}"]
    for signature, group in sorted(groups.items(), key=lambda item: -len(item[1])):
        parts.append(f"{plural(len(group), 'file')}: {one_line(signature or 'no failure')}")
        if file := read(group[0]):
            parts[-1] += "\n" + labelled(_rows(file, group))
    return "\n\n".join(parts + unread)


def _name(saved: SavedFile) -> str:
    path = Path(saved.path)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _rows(file: ReproducerFile, group: list[SavedFile]) -> list[tuple[str, str]]:
    rows = []
    if file.failure is not None:
        rows.append(("failure", one_line(headline(file.failure, file.pipeline))))
        rows.append(("cause", shorten(cause_of(file.failure), lines=1)))
    names = [one_line(_name(saved)) for saved in group[:_MOST_NAMES]]
    if len(group) > _MOST_NAMES:
        names.append(f"and {len(group) - _MOST_NAMES:,} more")
    rows.append(("files", "\n".join(names)))
    rows += [("not stored", phrase) for phrase in file.missing]
    if needs_unsaved_code(file):
        return [*rows, ("next", replay_advice(file, file.name))]
    action = ["reduce", "-o", "reduced.mlir"] if file.failure else ["profile"]
    command = ["repro", action[0], as_argument(file.name), *action[1:], *file.load_flags()]
    if group[0].needs_trust:
        command.append("--trust")
    return [*rows, ("next", shell_command(command))]

"""How `repro run` ends: the files that were left, by signature, with the command to run next."""

import os
from collections.abc import Mapping
from pathlib import Path

from repro.display import labelled, one_line, plural, shell_command, shorten
from repro.errors import ReproError
from repro.reproducer.advice import as_argument, needs_unsaved_code, replay_advice
from repro.reproducer.failure.model import cause_of, headline
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import read_file

_MOST_NAMES = 5


def listing(needs_trust: Mapping[Path, bool], folder: str) -> str:
    smallest: dict[str, tuple[ReproducerFile, bool]] = {}
    unread = []
    names: dict[str, list[str]] = {}
    for path in sorted(needs_trust, key=os.path.getsize):
        name = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
        try:
            file = read_file(name)
        except (ReproError, OSError) as error:
            unread.append(f"{one_line(name)} cannot be read: {error}")
            continue
        signature = file.failure.signature if file.failure else "no failure"
        smallest.setdefault(signature, (file, needs_trust[path]))
        names.setdefault(signature, []).append(name)
    groups = [
        f"{plural(len(group), 'file')}: {one_line(signature)}\n"
        + labelled(_rows(*smallest[signature], group))
        for signature, group in sorted(names.items(), key=lambda item: -len(item[1]))
    ]
    count = plural(len(needs_trust), "reproducer")
    return "\n\n".join([f"{count} in {one_line(folder)}", *groups, *unread])


def _rows(file: ReproducerFile, needs_trust: bool, names: list[str]) -> list[tuple[str, str]]:
    rows = []
    if file.failure is not None:
        rows.append(("failure", one_line(headline(file.failure, file.pipeline))))
        rows.append(("cause", shorten(cause_of(file.failure), lines=1)))
    more = [f"and {len(names) - _MOST_NAMES:,} more"] * (len(names) > _MOST_NAMES)
    rows.append(("files", "\n".join([*map(one_line, names[:_MOST_NAMES]), *more])))
    rows += [("not stored", phrase) for phrase in file.missing]
    if needs_unsaved_code(file):
        return [*rows, ("next", replay_advice(file, file.name))]
    action = ["reduce", "-o", "reduced.mlir"] if file.failure else ["profile"]
    command = ["repro", action[0], as_argument(file.name), *action[1:], *file.load_flags()]
    return [*rows, ("next", shell_command(command + ["--trust"] * needs_trust))]

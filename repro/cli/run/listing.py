"""How `repro run` ends: the files that were left, by signature, with the command to run next."""

import os
from collections.abc import Sequence
from pathlib import Path

from repro.cli.run.spool import SavedFile
from repro.display import labelled, one_line, plural, shorten
from repro.errors import ReproError
from repro.pipeline.project.config import table_advice
from repro.reproducer.advice import needed_flags, needs_unsaved_code, next_command
from repro.reproducer.failure.model import cause_of, headline
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import read_file
from repro.triage.summary import Bug, made_by_rows

_MOST_NAMES = 5


class Listing:
    """Reads only the smallest file of each group, and those whose signature was not reported."""

    def __init__(self, files: Sequence[SavedFile], working_folder: str) -> None:
        self._working_folder = working_folder
        self.paragraphs: list[str] = []
        self.bugs: list[Bug] = []
        """The same groups as `paragraphs`, for a summary."""
        self.unread: list[str] = []
        self._flags: dict[str, None] = {}
        """For the user's code, in all the commands that are printed."""
        groups: dict[str, list[SavedFile]] = {}
        for saved in sorted(files, key=lambda saved: os.path.getsize(saved.path)):
            if saved.signature is not None:
                groups.setdefault(saved.signature, []).append(saved)
            elif file := self._read(saved):
                groups.setdefault(file.failure.signature if file.failure else "", []).append(saved)
        for signature, group in sorted(groups.items(), key=lambda item: -len(item[1])):
            self._add(signature or "no failure", group)
        if advice := table_advice(list(self._flags)):
            self.paragraphs.append(advice)

    def _add(self, signature: str, group: list[SavedFile]) -> None:
        self.paragraphs.append(f"{plural(len(group), 'file')}: {one_line(signature)}")
        if (file := self._read(group[0])) is None:
            return
        if file.failure is None:
            cause = f"its passes took {sum(file.step_seconds):.3g} s"
            if file.tool and not file.step_seconds:  # MLIR's bindings do not time their passes.
                cause = f"over {file.slower_than:g} s" if file.slower_than else "not measured"
            failure, rows = [], [("time", cause)]
        else:
            cause = shorten(cause_of(file.failure), lines=1)
            failure = [("failure", one_line(headline(file.failure, file.pipeline)))]
            rows = [*failure, ("cause", cause)]
        names = [one_line(self._name(saved)) for saved in group[:_MOST_NAMES]]
        if len(group) > _MOST_NAMES:
            names.append(f"and {len(group) - _MOST_NAMES:,} more")
        more = [("files", "\n".join(names)), *(("not stored", phrase) for phrase in file.missing)]
        makers = [saved.made_by for saved in group]
        command = next_command(file, file.name, group[0].needs_trust)
        if not (file.needs_tool() or needs_unsaved_code(file)):
            self._flags |= dict.fromkeys(needed_flags(file))
        rows += [*made_by_rows(makers), *more, ("next", command)]
        self.paragraphs[-1] += "\n" + labelled(rows)
        self.bugs.append(Bug(signature, cause, makers, command, [*failure, *more]))

    def _read(self, saved: SavedFile) -> ReproducerFile | None:
        try:
            return read_file(self._name(saved))
        except (ReproError, OSError) as error:
            self.unread.append(f"{one_line(self._name(saved))} cannot be read: {error}")
            return None

    def _name(self, saved: SavedFile) -> str:
        path, here = Path(saved.path), self._working_folder
        return str(path.relative_to(here) if path.is_relative_to(here) else path)

"""Hold a dumper's folder to a count and a size, without reading all of it at each transaction.

Each transaction leaves an empty note in `uncounted/` when it starts. Once it has ended, it is added
to the running `totals` and its note is deleted. The totals only say when to prune. What to drop is
decided from the folders themselves, so wrong totals never cost an artifact.
"""

import contextlib
import os
import re
from pathlib import Path

from repro.artifacts.safeguards import FaultLog, LockFile, LockWaiter
from repro.artifacts.transaction_folder import (
    BOOKKEEPING,
    EndedFolder,
    StillLiveError,
    has_artifacts,
    read_ended,
)

# A prune reads every transaction. To prune less often, it also drops a tenth of those past this.
_EXACT_UP_TO = 100


class Caps:
    """Enforces `max_count` and `max_bytes` as transactions start and end. Never raises."""

    def __init__(self, max_count: int | None, max_bytes: int | None, faults: FaultLog) -> None:
        self._max_count = max_count or float("inf")
        self._max_bytes = max_bytes or float("inf")
        self._capped = bool(max_count or max_bytes)
        self._faults = faults
        self._waiter = LockWaiter(faults)

    def started(self, folder: Path) -> None:
        with self._faults.attempt("apply the caps to", folder.parent):
            _leave_note(folder)
            # Count here too, because a host that dies every time never reaches `kept`.
            if self._capped:
                with _open_totals(folder.parent) as totals:
                    if totals.try_lock():
                        self._count_ended(folder.parent, totals, just_kept=None)

    def kept(self, folder: Path) -> None:
        with self._faults.attempt("apply the caps to", folder.parent):
            _leave_note(folder)  # Again, in case the bookkeeping was deleted meanwhile.
            with _open_totals(folder.parent) as totals:
                if self._waiter.acquire(totals):
                    self._count_ended(folder.parent, totals, just_kept=folder)

    def removed(self, folder: Path) -> None:
        with contextlib.suppress(OSError):  # The next count clears a stray note.
            (_notes(folder.parent) / folder.name).unlink()

    def _count_ended(self, root: Path, totals: LockFile, just_kept: Path | None) -> None:
        """Add the transactions that have ended to the totals, and prune if those pass a cap."""
        noted = os.listdir(_notes(root))
        ended, live = self._survey(root, noted)
        if ended:
            if known := re.fullmatch(rb"(\d{1,20}) (\d{1,20})\n", totals.read()):
                count, size = int(known[1]) + len(ended), int(known[2]) + _total_size(ended)
            if self._capped and not (known and self._allows(count, size)):
                remaining = self._prune(root, spared=just_kept or ended[-1].path)
                totals.overwrite(b"%d %d\n" % (len(remaining), _total_size(remaining)))
            elif known:
                totals.overwrite(b"%d %d\n" % (count, size))
        # Delete the notes last. If we die before this, some transactions are counted twice,
        # which only makes the next prune come sooner.
        for name in set(noted) - live:
            self.removed(root / name)

    def _prune(self, root: Path, spared: Path) -> list[EndedFolder]:
        """Drop what the caps demand and return the rest. `spared`, the newest, always stays."""
        ended, _ = self._survey(root, os.listdir(root))
        candidates = [each for each in self._in_dropping_order(ended) if each.path != spared]
        count, size = len(ended), _total_size(ended)
        # Dropping all the others would not make room for one that is too big by itself.
        size -= sum(e.size for e in ended if e.path == spared and e.size > self._max_bytes)
        needed = 0
        while needed < len(candidates) and not self._allows(count - needed, size):
            size -= candidates[needed].size
            needed += 1
        if needed:
            needed += max(0, count - needed - _EXACT_UP_TO) // 10
        dropped = candidates[:needed]
        for each in dropped:
            with self._faults.attempt("remove", each.path):
                each.remove()
        return list(set(ended).difference(dropped))

    def _in_dropping_order(self, oldest_first: list[EndedFolder]) -> list[EndedFolder]:
        """Oversized ones first, then the oldest; last, the earliest of each kind of failure."""
        fitting = [each for each in oldest_first if each.size <= self._max_bytes]
        firsts = {each.signature: each for each in reversed(fitting) if each.signature is not None}
        precious = set(firsts.values())
        return sorted(oldest_first, key=lambda e: (e.size <= self._max_bytes, e in precious))

    def _allows(self, count: int, size: int) -> bool:
        return count <= self._max_count and size <= self._max_bytes

    def _survey(self, root: Path, names: list[str]) -> tuple[list[EndedFolder], set[str]]:
        """Our ended transactions among `names`, oldest first, and the names of the live ones."""
        ended: list[EndedFolder] = []
        live: set[str] = set()
        for name in sorted(names):
            try:
                found = read_ended(root / name)
                if found and (found.size or has_artifacts(found.path)):
                    ended.append(found)
                elif found:
                    found.remove()  # Its process died before writing anything.
            except StillLiveError:
                live.add(name)
            except OSError as error:
                self._faults.report("examine", root / name, error)
        return ended, live


def _total_size(folders: list[EndedFolder]) -> int:
    return sum(each.size for each in folders)


def _notes(root: Path) -> Path:
    return root / BOOKKEEPING / "uncounted"


def _leave_note(folder: Path) -> None:
    notes = _notes(folder.parent)
    notes.mkdir(parents=True, exist_ok=True)
    (notes / folder.name).touch()


def _open_totals(root: Path) -> "contextlib.closing[LockFile]":
    return contextlib.closing(LockFile(root / BOOKKEEPING / "totals", create=True))

"""What a dumper's folder keeps beside its transactions: a counter for names, and totals for caps.

A name starts with a stamp, the time in UTC. The counter holds the last stamp, so the order of the
names survives a clock that goes back. The clock in turn covers for a lost counter.

Each transaction leaves an empty note in `uncounted/` when it starts. Once it has ended, it is added
to the running `totals` and its note is deleted. The totals only say when to prune. What to drop is
decided from the folders themselves, so wrong totals never cost an artifact.
"""

import contextlib
import os
import re
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from repro.artifacts.transaction_folder import (
    EndedFolder,
    FaultLog,
    LockFile,
    StillLiveError,
    artifacts_in,
    read_ended,
    sanitise,
)

_COUNTER, _TOTALS, _NOTES = ".xdsl-repro/counter", ".xdsl-repro/totals", ".xdsl-repro/uncounted"
_STAMP = "%Y%m%dT%H%M%S.%fZ"
_MOST_WAIT_SECONDS = 1.0
_POLL_SECONDS = 0.002
# A prune reads every transaction. To prune less often, it also drops a tenth of those past this.
_EXACT_UP_TO = 100


class Bookkeeper:
    """Names transactions' folders, and enforces `max_count` and `max_bytes` as they start and end.

    It does so without reading the whole of the dumper's folder each time.
    """

    def __init__(self, max_count: int | None, max_bytes: int | None, faults: FaultLog) -> None:
        self._max_count = max_count or float("inf")
        self._max_bytes = max_bytes or float("inf")
        self._capped = bool(max_count or max_bytes)
        self._faults = faults
        self._stuck_locks: set[str] = set()

    def make_folder(self, root: Path, name: str | None) -> Path:
        """Create an empty folder in `root` that sorts after those made before it."""
        suffix = f"-{sanitise(name, 80)}".rstrip(".") if name else ""
        root.mkdir(parents=True, exist_ok=True)
        while True:
            folder = root / (self._next_stamp(root) + suffix)
            # It is mkdir that makes a name unique, so a stuck lock cannot cause a clash.
            with contextlib.suppress(FileExistsError):
                folder.mkdir()
                return folder

    def started(self, folder: Path) -> None:
        with self._faults.attempt("apply the caps to", folder.parent):
            _leave_note(folder)
            # Count here too, because a host that dies every time never reaches `kept`.
            if self._capped:
                with LockFile(folder.parent / _TOTALS) as totals:
                    if totals.try_lock():
                        self._count_ended(folder.parent, totals, just_kept=None)

    def kept(self, folder: Path) -> None:
        with self._faults.attempt("apply the caps to", folder.parent):
            _leave_note(folder)  # Again, in case the bookkeeping was deleted meanwhile.
            with LockFile(folder.parent / _TOTALS) as totals:
                if self._wait_for(totals):
                    self._count_ended(folder.parent, totals, just_kept=folder)

    def removed(self, folder: Path) -> None:
        with contextlib.suppress(OSError):  # The next count clears a stray note.
            (folder.parent / _NOTES / folder.name).unlink()

    def _wait_for(self, file: LockFile) -> bool:
        """Wait briefly for a lock. After a timeout, wait no more until it has been had again."""
        is_stuck = file.path.name in self._stuck_locks
        deadline = time.monotonic() + (0 if is_stuck else _MOST_WAIT_SECONDS)
        with self._faults.attempt("lock", file.path):
            while not file.try_lock() and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
            if file.locked:
                self._stuck_locks.discard(file.path.name)
            else:
                self._stuck_locks.add(file.path.name)
                self._faults.report("lock", file.path, "it is still held; going on without it")
        return file.locked

    def _next_stamp(self, root: Path) -> str:
        moment, path = datetime.now(UTC), root / _COUNTER
        with self._faults.attempt("update", path):
            path.parent.mkdir(exist_ok=True)
            with LockFile(path) as counter:
                self._wait_for(counter)
                last = counter.contents().decode("ascii", "replace")
                earliest = _just_after([last]) or _just_after(os.listdir(root))
                moment = max(moment, earliest or moment)
                counter.overwrite(f"{moment:{_STAMP}}\n".encode())
        return moment.strftime(_STAMP)

    def _count_ended(self, root: Path, totals: LockFile, just_kept: Path | None) -> None:
        """Add the transactions that have ended to the totals, and prune if those pass a cap."""
        noted = os.listdir(root / _NOTES)
        ended, live = self._survey(root, noted)
        if ended:
            if known := re.fullmatch(rb"(\d{1,20}) (\d{1,20})\n", totals.contents()):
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
                if found and (found.size or artifacts_in(found.path)):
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


def _leave_note(folder: Path) -> None:
    notes = folder.parent / _NOTES
    notes.mkdir(parents=True, exist_ok=True)
    (notes / folder.name).touch()


def _just_after(names: list[str]) -> datetime | None:
    """The moment after the latest stamp that one of `names` starts with."""
    for name in sorted(names, reverse=True):
        if stamp := re.match(r"\d{8}T\d{6}\.\d{6}Z", name):
            with contextlib.suppress(ValueError, OverflowError):
                return datetime.fromisoformat(stamp[0]) + timedelta(microseconds=1)
    return None

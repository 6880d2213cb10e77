"""The temporary folder through which the processes of a program report to `repro run`.

They may run another version of Python than we do, so nothing here is pickled.

| Entry | Holds |
|---|---|
| `order` | The `Order`, as JSON |
| `PID-BEGAN.run` | The `Progress` of a run that is under way. BEGAN is `time.monotonic_ns()` |
| `PID-BEGAN.local` | In local mode, a pending reproducer of the step that is running |
| `PID.stack` | What `faulthandler` writes. It is locked for as long as that process lives |
| `saved` | A line of JSON for each `SavedFile` |
| `problems` | A line of text for each thing that could not be captured |
| `ended`, `failed` | `TIME TEST` for each of pytest's tests that has ended, or has failed |
| `exited` | A line for each process that exited with 0 after a pass had failed in it |
"""

import fcntl
import json
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple


class Order(NamedTuple):
    """What the user asked `repro run` for. Both folders are absolute."""

    artifact_folder: str
    working_folder: str
    local: bool = False
    always: bool = False
    timeout: float | None = None
    slower_than: float | None = None
    max_count: int | None = None
    max_bytes: int | None = None
    python: str = sys.executable
    """The one that runs our commands."""
    stop_signal: int | None = None
    """What a process will be sent if a run in it passes the `timeout`."""


class SavedFile(NamedTuple):
    path: str
    needs_trust: bool
    signature: str | None
    """Empty for a run that succeeded. None if only the file itself can say."""
    process: str | None
    """As `exited` would name it. None if the process died."""
    made_by: str
    test: str | None
    """pytest's whole name for the test that was running, or that started the process."""
    began_at: float


class SpooledRun(NamedTuple):
    """A run of passes that has begun in some process of the program, and has not ended."""

    path: Path
    pid: int
    began_at: float

    @property
    def local_path(self) -> Path:
        return self.path.with_suffix(".local")

    def note(self, **fields: object) -> None:
        """Set fields of the run's `Progress`. A list is added to what the field holds."""
        _append(self.path, json.dumps(fields))

    def notes(self) -> list[dict[str, Any]]:
        return list(map(json.loads, _lines(self.path)))


class Spool:
    """The folder, as both `repro run` and the program's processes use it."""

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)

    def write_order(self, order: Order) -> None:
        (self.folder / "order").write_text(json.dumps(order), "ascii")

    def order(self) -> Order:
        return Order(*json.loads((self.folder / "order").read_bytes()))

    def new_run(self) -> SpooledRun:
        return _run_at(self.folder / f"{os.getpid()}-{time.monotonic_ns()}.run")

    def runs(self) -> list[SpooledRun]:
        return list(map(_run_at, self.folder.glob("*.run")))

    def stack_path(self, pid: int) -> Path:
        return self.folder / f"{pid}.stack"

    def is_alive(self, pid: int) -> bool:
        """Goes by the lock on its stack file, since a new process may have been given `pid`."""
        try:
            with self.stack_path(pid).open("ab") as stack:
                fcntl.lockf(stack, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return True
        return False

    def add_saved(self, file: SavedFile) -> None:
        _append(self.folder / "saved", json.dumps(file))

    def saved(self) -> list[SavedFile]:
        """Each path once, and only those that the program has not removed since."""
        files = (SavedFile(*json.loads(line)) for line in _lines(self.folder / "saved"))
        return list({file.path: file for file in files if os.path.exists(file.path)}.values())

    def add_clean_exit(self, process: str) -> None:
        _append(self.folder / "exited", process)

    def expected(self, files: Sequence[SavedFile]) -> set[SavedFile]:
        """Those of `files` that come from a test that passed or a process that exited with 0."""
        ended, failed = self._tests("ended"), self._tests("failed")
        exited = set(_lines(self.folder / "exited"))

        def is_expected(file: SavedFile) -> bool:
            if file.test in failed:
                return False
            if file.test in ended:
                # A server that this test started may have failed later, for another test.
                return file.began_at < ended[file.test]
            return file.process in exited

        return set(filter(is_expected, files))

    def _tests(self, entry: str) -> dict[str, float]:
        lines = (line.partition(" ") for line in _lines(self.folder / entry))
        return {test: float(when) for when, _, test in lines}

    def clear(self) -> None:
        """Forget the files that were saved, and the runs of processes that have died."""
        (self.folder / "saved").unlink(missing_ok=True)
        for run in self.runs():
            if not self.is_alive(run.pid):
                run.path.unlink()

    def add_problem(self, line: str) -> None:
        _append(self.folder / "problems", line)

    def problems(self) -> list[str]:
        return list(dict.fromkeys(_lines(self.folder / "problems")))


def _run_at(path: Path) -> SpooledRun:
    pid, nanoseconds = map(int, path.stem.split("-"))
    return SpooledRun(path, pid, nanoseconds / 1e9)


def _append(path: Path, line: str) -> None:
    with path.open("ab") as stream:
        stream.write(f"{line}\n".encode(errors="replace"))


def _lines(path: Path) -> list[str]:
    """Without a last line that a death has cut short."""
    return path.read_text("utf-8", "replace").split("\n")[:-1] if path.exists() else []

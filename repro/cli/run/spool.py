"""The temporary folder through which the processes of a program report to `repro run`.

| Entry | Holds |
|---|---|
| `order` | The pickled `Order` |
| `PID-BEGAN.run` | The pickled events of a run that is under way. BEGAN is `time.monotonic_ns()` |
| `PID.stack` | What `faulthandler` writes. It is locked for as long as that process lives |
| `saved` | For each reproducer: 1 if it needs `--trust` or else 0, its path, and a zero byte |
| `problems` | A line for each thing that could not be captured |
"""

import contextlib
import fcntl
import os
import pickle
import signal
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

TIME_IS_UP = signal.SIGVTALRM
"""Hardly any program has a use for it, and it ends a process with no core dump."""


class Order(NamedTuple):
    folder: Path
    """The artifact folder, absolute."""
    working_folder: Path
    local: bool
    always: bool
    timeout: float | None


class SpooledRun(NamedTuple):
    path: Path
    pid: int
    began_at: float

    def messages(self) -> Iterator[object]:
        """Up to one that the death has cut short."""
        with (
            contextlib.suppress(FileNotFoundError, EOFError, pickle.UnpicklingError),
            self.path.open("rb") as stream,
        ):
            while True:
                yield pickle.load(stream)


class Spool:
    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)

    def write_order(self, order: Order) -> None:
        (self.folder / "order").write_bytes(pickle.dumps(order))

    def order(self) -> Order:
        order: Order = pickle.loads((self.folder / "order").read_bytes())
        return order

    def new_run_path(self) -> Path:
        return self.folder / f"{os.getpid()}-{time.monotonic_ns()}.run"

    def runs(self) -> list[SpooledRun]:
        named = {path: path.stem.split("-") for path in self.folder.glob("*.run")}
        return [SpooledRun(path, int(pid), int(ns) / 1e9) for path, (pid, ns) in named.items()]

    def stack_path(self, pid: int) -> Path:
        return self.folder / f"{pid}.stack"

    def is_alive(self, pid: int) -> bool:
        """By the lock, since another process may have been given that number."""
        try:
            with self.stack_path(pid).open("ab") as stack:
                fcntl.lockf(stack, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return True
        return False

    def add_saved(self, path: Path, needs_trust: bool) -> None:
        _append(self.folder / "saved", b"%d%b\0" % (needs_trust, os.fsencode(path.absolute())))

    def saved(self) -> dict[Path, bool]:
        entries = self._read("saved").split(b"\0")[:-1]
        return {Path(os.fsdecode(entry[1:])): entry[:1] == b"1" for entry in entries}

    def add_problem(self, line: str) -> None:
        _append(self.folder / "problems", f"{line}\n".encode(errors="replace"))

    def problems(self) -> list[str]:
        return list(dict.fromkeys(self._read("problems").decode(errors="replace").splitlines()))

    def _read(self, name: str) -> bytes:
        return (self.folder / name).read_bytes() if (self.folder / name).exists() else b""


def _append(path: Path, data: bytes) -> None:
    with path.open("ab") as stream:
        stream.write(data)

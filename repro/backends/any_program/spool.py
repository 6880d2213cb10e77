"""The temporary folder through which the processes of a program report to `repro run`.

| Entry | Holds |
|---|---|
| `order` | The pickled `Order` |
| `PID-BEGAN.run` | The pickled events of a run that is under way. BEGAN is `time.monotonic_ns()` |
| `PID.stack` | What `faulthandler` writes. It is locked for as long as that process lives |
| `saved` | The path of each reproducer, and a zero byte after each |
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

    def add_saved(self, path: Path) -> None:
        _append(self.folder / "saved", os.fsencode(path.absolute()) + b"\0")

    def saved(self) -> list[Path]:
        return [Path(os.fsdecode(name)) for name in self._read("saved").split(b"\0")[:-1]]

    def add_problem(self, line: str) -> None:
        _append(self.folder / "problems", f"{line}\n".encode(errors="replace"))

    def problems(self) -> list[str]:
        return list(dict.fromkeys(self._read("problems").decode(errors="replace").splitlines()))

    def _read(self, name: str) -> bytes:
        return (self.folder / name).read_bytes() if (self.folder / name).exists() else b""


def _append(path: Path, data: bytes) -> None:
    with path.open("ab") as stream:
        stream.write(data)

"""Related artifacts, kept or removed together.

Each is on disk as soon as it is written, so a process that dies keeps them. A transaction is
settled once, and only by the process that started it. Faults are logged and never raised.
"""

from __future__ import annotations

import atexit
import os
import sys
import threading
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from repro.artifacts.caps import Caps
from repro.artifacts.safeguards import FaultLog
from repro.artifacts.transaction_folder import LiveFolder, artifact_name, has_artifacts
from repro.system.files import write_atomically

_entered: ContextVar[tuple[Transaction, ...]] = ContextVar("repro_transactions", default=())
_existing: weakref.WeakValueDictionary[int, Transaction] = weakref.WeakValueDictionary()


class Transaction:
    """Made by `ArtifactDumper.transaction`. Use it in a `with` block, or settle it later.

    Threads may share one. If it is dropped, or is still open at exit, it is closed.
    """

    def __init__(
        self, dumper: object, folder: LiveFolder | None, policy: str, caps: Caps, faults: FaultLog
    ) -> None:
        self._dumper = dumper
        self._folder = folder
        self._policy = policy
        self._caps = caps
        self._faults = faults
        self._mutex = threading.RLock()
        self._artifact_count = 0
        self._open_blocks = 0
        self._failed = False
        self._wanted = policy == "all"
        self._settled = False
        self._pid = os.getpid()
        _existing[id(self)] = self

    @property
    def path(self) -> Path | None:
        """The folder; None if nothing is being kept, or once settling has removed it."""
        folder = self._folder
        return folder.path if folder else None

    def write_artifact(
        self, label: str, extension: str, contents: str | bytes, index: int | None = None
    ) -> Path | None:
        """Write a new file, whole or not at all. Returns its path, or None if there is none."""
        with self._mutex:
            if path := self.allocate_path(label, extension, index):
                with self._faults.attempt("write", path):
                    if isinstance(contents, str):
                        contents = contents.encode("utf-8", "backslashreplace")
                    elif not isinstance(contents, bytes):
                        contents = memoryview(contents).tobytes()
                    write_atomically(path, contents)
                    return path
        return None

    def allocate_path(self, label: str, extension: str, index: int | None = None) -> Path | None:
        """A new path for another program to write, or None if nothing is being kept."""
        with self._mutex:
            folder = self.path
            if folder is None:
                return None
            if self._settled:
                self._faults.report("add to", folder, "the transaction is already settled")
                return None
            with self._faults.attempt("add to", folder):
                folder.stat()  # Somebody may have deleted it.
                self._artifact_count += 1
                pid = os.getpid() if self._inherited else None
                return folder / artifact_name(self._artifact_count, label, extension, index, pid)
        return None

    def retain(self) -> None:
        """Keep the artifacts. Inside a `with` block, those written later are kept as well."""
        with self._mutex:
            self._mark_kept()
            if not self._open_blocks:
                self.close()

    def cancel(self) -> None:
        """Remove the artifacts now, unless the transaction is already settled."""
        with self._mutex:
            self._settle(keep=False)

    def close(self) -> None:
        """Settle by the dumper's policy, as a `with` block that ended without an exception."""
        with self._mutex:
            self._settle(keep=self._wanted)

    def __enter__(self) -> Transaction:
        with self._mutex:
            self._open_blocks += 1
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._mutex:
            self._open_blocks -= 1
            if error_type is not None:
                self._mark_failed(error_type.__name__)
            if not self._open_blocks:
                self.close()
        # `ContextVar.reset` will not do: generators end blocks out of order, or in another context.
        entered = list(_entered.get())
        if self in entered:
            del entered[-1 - entered[::-1].index(self)]
        _entered.set(tuple(each for each in entered if not each._settled))

    def __del__(self) -> None:
        self.close()

    def _mark_failed(self, signature: str) -> bool:
        """Count as an error when settled. Returns whether the artifacts will be kept."""
        with self._mutex:
            if self._folder is None or not self._is_open_here():
                return False
            self._wanted |= self._policy == "errors"
            if not self._failed:
                self._failed = True
                with self._faults.attempt("record the failure in", self._folder.path):
                    self._folder.record_failure(signature)
            return self._wanted

    def _mark_kept(self) -> None:
        """Keep the artifacts when settled."""
        with self._mutex:
            self._wanted = True

    @property
    def _inherited(self) -> bool:
        """Whether we are in a forked child of the process that started the transaction."""
        return os.getpid() != self._pid

    def _is_open_here(self) -> bool:
        return not (self._settled or self._inherited)

    def _settle(self, *, keep: bool) -> None:
        if not self._is_open_here():
            return
        self._settled = True
        folder = self._folder
        if folder is None:
            return
        with self._faults.attempt("examine", folder.path):
            keep = keep and has_artifacts(folder.path)
        if keep:
            with self._faults.attempt("mark as settled", folder.path):
                folder.keep()
            self._caps.kept(folder.path)
        else:
            self._folder = None
            with self._faults.attempt("remove", folder.path):
                folder.remove()
                self._caps.removed(folder.path)


def innermost_open(is_wanted: Callable[[Any], bool]) -> Transaction | None:
    """The innermost open transaction in this thread or task whose dumper `is_wanted`."""
    for transaction in reversed(_entered.get()):
        if is_wanted(transaction._dumper) and transaction._is_open_here():
            return transaction
    return None


def _all_transactions() -> list[Transaction]:
    # `valuerefs` copies in one step, so other threads may go on making transactions.
    return [each for reference in _existing.valuerefs() if (each := reference())]


@atexit.register
def _close_at_exit() -> None:
    uncaught = getattr(sys, "last_value", None)
    for transaction in _all_transactions():
        if uncaught is not None:
            transaction._mark_failed(type(uncaught).__name__)
        transaction.close()


def _renew_mutexes() -> None:
    for transaction in _all_transactions():
        transaction._mutex = threading.RLock()  # The thread that held it is gone after a fork.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_mutexes)

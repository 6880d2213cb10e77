"""A folder where a long-running program leaves artifacts, a transaction at a time.

`retain` says which transactions stay. Threads and processes may share the folder. This is a
debugging aid: bad arguments to the constructor raise, and every later fault is only logged.
"""

import atexit
import os
import sys
import threading
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path

from repro.artifacts.bookkeeping import Bookkeeper
from repro.artifacts.transaction_folder import FaultLog, LiveFolder, artifact_name, artifacts_in
from repro.errors import ReproError
from repro.system.descriptors import after_fork
from repro.system.files import write_atomically

_POLICIES = ("never", "crashes", "errors", "all")
_Folder = str | os.PathLike[str] | None

_entered: ContextVar[tuple["Transaction", ...]] = ContextVar("repro_transactions", default=())
_existing: weakref.WeakValueDictionary[int, "Transaction"] = weakref.WeakValueDictionary()


class ArtifactDumper:
    """Starts transactions in `folder`: a path, None, or a function asked for one each time.

    `retain` is "never", "crashes" (what a dead process left), "errors" (exceptions too) or "all".
    Past `max_count` transactions or `max_bytes` of artifacts, the oldest are dropped.
    """

    def __init__(
        self,
        folder: _Folder | Callable[[], _Folder],
        *,
        retain: str = "errors",
        max_count: int | None = None,
        max_bytes: int | None = None,
    ) -> None:
        if retain not in _POLICIES:
            choices = ", ".join(map(repr, _POLICIES))
            raise ReproError(f"retain must be one of {choices}, not {retain!r}")
        self._limits = {"max_count": max_count, "max_bytes": max_bytes}
        for name, cap in self._limits.items():
            if cap is not None and (type(cap) is not int or cap < 1):
                raise ReproError(f"{name} must be a positive integer or None, not {cap!r}")
        self._retain = retain
        self._faults = FaultLog()
        self._bookkeeper = Bookkeeper(max_count, max_bytes, self._faults)
        self._folder = folder if callable(folder) else self._absolute(folder)

    @property
    def retain(self) -> str:
        return self._retain

    @property
    def enabled(self) -> bool:
        """False if nothing can ever be kept. A folder function is not asked."""
        return self._retain != "never" and self._folder is not None

    def transaction(self, name: str | None = None) -> "Transaction":
        """Start a transaction. `name` becomes part of its folder's name."""
        folder = None
        if self.enabled and (root := self._root()):
            with self._faults.attempt("start a transaction in", root):
                folder = LiveFolder(self._bookkeeper.make_folder(root, name), self._faults)
        transaction = Transaction(self, folder)
        if folder:
            self._bookkeeper.started(folder.path)
        return transaction

    def __str__(self) -> str:
        if not self.enabled:
            return f"artifacts are off ({'retain=never' if self._folder else 'no folder'})"
        caps = "".join(f", {name}={cap}" for name, cap in self._limits.items() if cap)
        return f"artifacts go to {self._describe_folder()} (retain={self._retain}{caps})"

    def _open_transaction(self) -> "Transaction | None":
        """The innermost transaction entered by `with` in this thread or task, if not settled."""
        return _innermost_open(lambda dumper: dumper is self)

    def _fixed_folder(self) -> Path | None:
        """The folder; None if the dumper is off, or a function chooses the folder each time."""
        return self._folder if self.enabled and not callable(self._folder) else None

    def _root(self) -> Path | None:
        if not callable(self._folder):
            return self._folder
        with self._faults.attempt("find", self._describe_folder()):
            return self._absolute(self._folder())
        return None

    def _absolute(self, folder: _Folder) -> Path | None:
        # An empty environment variable does not mean the working directory.
        if folder is None or folder == "":
            return None
        path = Path(folder)
        with self._faults.attempt("find", path):  # The working directory may be gone.
            return path.absolute()
        return None

    def _describe_folder(self) -> str:
        if callable(self._folder):
            name = getattr(self._folder, "__name__", type(self._folder).__name__)
            return f"the folder chosen by {name}()"
        return repr(str(self._folder))


class Transaction:
    """Related artifacts, kept or removed together. Made by `ArtifactDumper.transaction`.

    Use it in a `with` block, or settle it later. It is settled once, and only by the process that
    started it. Threads may share one. If it is dropped, or is still open at exit, it is closed.
    Each artifact is on disk as soon as it is written, so a process that dies keeps them.
    """

    def __init__(self, dumper: ArtifactDumper, folder: LiveFolder | None) -> None:
        self._dumper = dumper
        self._folder = folder
        self._faults = dumper._faults
        self._mutex = threading.RLock()
        self._artifact_count = 0
        self._open_blocks = 0
        self._failed = False
        self._wanted = dumper.retain == "all"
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
                pid = None if os.getpid() == self._pid else os.getpid()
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

    def __enter__(self) -> "Transaction":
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
            self._wanted |= self._dumper.retain == "errors"
            if not self._failed:
                self._failed = True
                with self._faults.attempt("record the failure in", self._folder.path):
                    self._folder.record(signature=signature)
            return self._wanted

    def _mark_kept(self) -> None:
        """Keep the artifacts when settled."""
        with self._mutex:
            self._wanted = True

    def _is_open_here(self) -> bool:
        """False in a forked child of the process that started the transaction."""
        return not self._settled and os.getpid() == self._pid

    def _settle(self, *, keep: bool) -> None:
        if not self._is_open_here():
            return
        self._settled = True
        folder = self._folder
        if folder is None:
            return
        with self._faults.attempt("examine", folder.path):
            keep = keep and bool(artifacts_in(folder.path))
        if keep:
            with self._faults.attempt("mark as settled", folder.path):
                folder.keep()
            self._dumper._bookkeeper.kept(folder.path)
        else:
            self._folder = None
            with self._faults.attempt("remove", folder.path):
                folder.remove()
                self._dumper._bookkeeper.removed(folder.path)


class Slot:
    """The place for one run's reproducer in a transaction.

    It joins the host's transaction if one is given or open. Otherwise it starts and closes its own.
    """

    def __init__(self, destination: ArtifactDumper | Transaction, name: str | None) -> None:
        """`name` is for the folder of a transaction of its own."""
        self._dumper = destination if isinstance(destination, ArtifactDumper) else None
        if isinstance(destination, Transaction):
            self._transaction, self._is_own = destination, False
        else:
            hosts = destination._open_transaction()
            self._transaction, self._is_own = hosts or destination.transaction(name), hosts is None
        self.path = self._transaction.allocate_path("reproducer", "mlir")
        """None if nothing is being kept, or the folder cannot be written."""

    @property
    def folder_for_errors(self) -> Path | None:
        """The dumper's folder, if it keeps failed runs and is known ahead of time."""
        if self._dumper is not None and self._dumper.retain in ("errors", "all"):
            return self._dumper._fixed_folder()
        return None

    @property
    def may_stay(self) -> bool:
        """Whether a successful run's file may be kept, as when the host's transaction fails."""
        return not self._is_own or (self._dumper is not None and self._dumper.retain == "all")

    def keep(self) -> None:
        self._transaction._mark_kept()

    def mark_failed(self, signature: str) -> bool:
        """Record the failure in the transaction, and return whether the file will be kept."""
        return self._transaction._mark_failed(signature)

    def close(self) -> None:
        if self._is_own:
            self._transaction.close()


def shares_folder(dumper: ArtifactDumper, other: object) -> bool:
    folder = dumper._fixed_folder()
    return bool(folder) and isinstance(other, ArtifactDumper) and other._fixed_folder() == folder


def open_transaction_in_folder_of(dumper: ArtifactDumper) -> Transaction | None:
    return _innermost_open(lambda other: shares_folder(dumper, other))


def _innermost_open(is_wanted: Callable[[ArtifactDumper], bool]) -> Transaction | None:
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


after_fork(_renew_mutexes)

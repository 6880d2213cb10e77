"""A folder where a long-running program leaves artifacts, a transaction at a time.

`retain` says which transactions stay. Threads and processes may share the folder. This is a
debugging aid: bad arguments to the constructor raise, and every later fault is only logged.
"""

import os
from collections.abc import Callable
from pathlib import Path

from repro.artifacts.caps import Caps
from repro.artifacts.safeguards import FaultLog
from repro.artifacts.transaction import Transaction, innermost_open
from repro.artifacts.transaction_folder import FolderNamer, LiveFolder
from repro.errors import ReproError

_POLICIES = ("never", "crashes", "errors", "all")
_Folder = str | os.PathLike[str] | None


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
        self._namer = FolderNamer(self._faults)
        self._caps = Caps(max_count, max_bytes, self._faults)
        self._folder = folder if callable(folder) else self._absolute(folder)

    @property
    def retain(self) -> str:
        return self._retain

    @property
    def enabled(self) -> bool:
        """False if nothing can ever be kept. A folder function is not asked."""
        return self._retain != "never" and self._folder is not None

    def transaction(self, name: str | None = None) -> Transaction:
        """Start a transaction. `name` becomes part of its folder's name."""
        folder = None
        if self.enabled and (root := self._root()):
            with self._faults.attempt("start a transaction in", root):
                folder = LiveFolder(self._namer.make_folder(root, name), self._faults)
        transaction = Transaction(self, folder, self._retain, self._caps, self._faults)
        if folder:
            self._caps.started(folder.path)
        return transaction

    def __str__(self) -> str:
        if not self.enabled:
            return f"artifacts are off ({'retain=never' if self._folder else 'no folder'})"
        caps = "".join(f", {name}={cap}" for name, cap in self._limits.items() if cap)
        return f"artifacts go to {self._describe_folder()} (retain={self._retain}{caps})"

    def _open_transaction(self) -> Transaction | None:
        """The innermost transaction entered by `with` in this thread or task, if not settled."""
        return innermost_open(lambda dumper: dumper is self)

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
    return innermost_open(lambda other: shares_folder(dumper, other))

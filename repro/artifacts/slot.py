"""The place of one run's reproducer in a dumper: its own transaction, or the host's open one."""

from pathlib import Path

from repro.artifacts.dumper import ArtifactDumper
from repro.artifacts.transaction import Transaction, innermost_open


class Slot:
    def __init__(self, destination: ArtifactDumper | Transaction) -> None:
        self._dumper = destination if isinstance(destination, ArtifactDumper) else None
        if isinstance(destination, Transaction):
            self._transaction, self._is_own = destination, False
        else:
            hosts = destination._open_transaction()
            self._transaction, self._is_own = hosts or destination.transaction(), hosts is None
        self.path = self._transaction.allocate_path("reproducer", "mlir")
        """None if nothing is being kept, or the folder cannot be written."""

    @property
    def folder_for_errors(self) -> Path | None:
        """Where the host expects to find a failed run."""
        if self._dumper is not None and self._dumper.retain in ("errors", "all"):
            return self._dumper._fixed_folder()
        return None

    @property
    def may_stay(self) -> bool:
        """Though this run does not ask for it: a later stage of the host's transaction may fail."""
        return not self._is_own or (self._dumper is not None and self._dumper.retain == "all")

    def keep(self) -> None:
        self._transaction._mark_kept()

    def mark_failed(self, signature: str) -> bool:
        """Returns whether the file will be kept."""
        return self._transaction._mark_failed(signature)

    def close(self) -> None:
        if self._is_own:
            self._transaction.close()


def shares_folder(dumper: ArtifactDumper, other: object) -> bool:
    folder = dumper._fixed_folder()
    return bool(folder) and isinstance(other, ArtifactDumper) and other._fixed_folder() == folder


def open_transaction_in_folder_of(dumper: ArtifactDumper) -> Transaction | None:
    return innermost_open(lambda other: shares_folder(dumper, other))

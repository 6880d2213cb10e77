"""Remember the modules that were not interesting, so that none is run twice."""

from mmap import mmap

from repro.reduce.order import DIGEST_BYTES, digest


class Answers:
    """Only the child that edits a module sees the result, and that child may then crash.

    So it first leaves the module's digest in memory that it shares with the parent.
    """

    def __init__(self) -> None:
        self._refused: set[bytes] = set()
        self._digests: dict[int, mmap] = {}

    def expect(self, candidate: int) -> None:
        """In the parent, just before it forks the child for the candidate with this number."""
        self._digests[candidate] = self._latest = mmap(-1, DIGEST_BYTES)

    def is_new(self, module_text: str) -> bool:
        """In that child."""
        self._latest[:] = digest(module_text)
        return self._latest[:] not in self._refused

    def refuse(self, candidate: int) -> None:
        self._refused.add(self._digests.pop(candidate)[:])

    def forget(self) -> None:
        """For when the pipeline changes, as the answers may change with it."""
        self._refused.clear()

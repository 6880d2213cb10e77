"""Finds iterations of a parallel loop that touch one element of memory, where that is a race."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

READ, WRITE, ATOMIC = 1, 2, 4
MAX_WATCHED = 100_000
"""A loop is watched on only the first so many elements that it touches, to bound our memory."""

Element = tuple[int, int]
"""The number of an allocation, and a position in it."""


class ParallelLoop:
    """One run of a parallel loop. Set `iteration` before each iteration begins."""

    def __init__(self) -> None:
        self.iteration: object = ()
        self.has_race = False
        self._touched: dict[Element, tuple[object, int]] = {}
        """The iteration that touched each element, or None if several did, and how, as bits."""

    def note(self, element: Element, access: int) -> None:
        if len(self._touched) == MAX_WATCHED and element not in self._touched:
            return
        owner, accesses = self._touched.get(element, (self.iteration, 0))
        accesses |= access
        if owner != self.iteration:
            # Iterations may share an element only if all just read it, or all update it atomically.
            owner = None
            self.has_race |= accesses not in (READ, ATOMIC)
        self._touched[element] = owner, accesses


_running: ContextVar[tuple[ParallelLoop, ...]] = ContextVar("parallel loops", default=())
_is_atomic = ContextVar("is atomic", default=False)


def note_access(element: Element, access: int) -> None:
    for loop in _running.get():
        loop.note(element, ATOMIC if _is_atomic.get() else access)


@contextmanager
def watching() -> Iterator[ParallelLoop]:
    """Accesses made inside count for a new loop, and for the loops around it."""
    loop = ParallelLoop()
    token = _running.set((*_running.get(), loop))
    try:
        yield loop
    finally:
        _running.reset(token)


@contextmanager
def atomically() -> Iterator[None]:
    token = _is_atomic.set(True)
    try:
        yield
    finally:
        _is_atomic.reset(token)

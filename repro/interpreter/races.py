"""Finds iterations of a parallel loop that touch one element of memory, where that is a race."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

READ, WRITE, ATOMIC = 1, 2, 4

Accesses = dict[tuple[int, int], int]
"""By the number of an allocation and a position in it: the kinds of access, as bits."""

_current: ContextVar[Accesses | None] = ContextVar("accesses", default=None)


def note_access(place: tuple[int, int], kind: int) -> None:
    if (accesses := _current.get()) is not None:
        accesses[place] = accesses.get(place, 0) | kind


@contextmanager
def recording(accesses: Accesses, as_kind: int | None = None) -> Iterator[None]:
    """Add to `accesses` those made inside. They count for an enclosing loop's iteration too."""
    inner: Accesses = {}
    token = _current.set(inner)
    try:
        yield
    finally:
        _current.reset(token)
    for place, kind in inner.items():
        accesses[place] = accesses.get(place, 0) | kind
        note_access(place, as_kind or kind)


def have_race(iterations: Iterable[Accesses]) -> bool:
    """Iterations may share an element only if all just read it, or all update it atomically."""
    earlier: Accesses = {}
    for accesses in iterations:
        for place, kind in accesses.items():
            if place in earlier and earlier[place] | kind not in (READ, ATOMIC):
                return True
            earlier[place] = kind
    return False

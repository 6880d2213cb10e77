"""What changed between two states of a `Listing`."""

from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

_CONTEXT = 2


class Splice(NamedTuple):
    start: int
    """An index into the lines as they were before any splice of the same diff."""
    removed: int
    added: tuple[str, ...]


def splices(old: list[str], new: list[str]) -> tuple[Splice, ...]:
    if old == new:
        return ()
    shortest, ends = min(len(old), len(new)), (len(old), len(new))
    first = _common_length(shortest, lambda a, b: old[a:b] == new[a:b])
    tail = _common_length(
        shortest - first,
        lambda a, b: old[ends[0] - b : ends[0] - a] == new[ends[1] - b : ends[1] - a],
    )
    old, new = old[first : len(old) - tail], new[first : len(new) - tail]
    # Matching by identity first is quick, and is not misled by the lines that functions share.
    return tuple(
        Splice(first + a + i, j - i, tuple(new[c + k : c + m]))
        for a, b, c, d in _differences(list(map(id, old)), list(map(id, new)))
        for i, j, k, m in _differences(old[a:b], new[c:d])
    )


def _common_length(most: int, are_equal: Callable[[int, int], bool]) -> int:
    """Comparing slices is many times quicker than comparing line by line."""
    length = 0
    for stride in (256, 16, 1):
        while length + stride <= most and are_equal(length, length + stride):
            length += stride
    return length


def _differences(old: Sequence[Any], new: Sequence[Any]) -> Iterator[tuple[int, ...]]:
    if not old or not new:
        yield from [(0, len(old), 0, len(new))] * bool(old or new)
        return
    for tag, *bounds in SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            yield tuple(map(int, bounds))


def unified(old: Sequence[str], changes: Sequence[Splice]) -> str:
    """As `diff -u` shows it, without the file names."""
    groups: list[list[Splice]] = []
    for splice in changes:
        if groups and splice.start - groups[-1][-1].start - groups[-1][-1].removed <= 2 * _CONTEXT:
            groups[-1].append(splice)
        else:
            groups.append([splice])
    text, shift = [], 0
    for group in groups:
        start = at = max(0, group[0].start - _CONTEXT)
        body: list[str] = []
        for splice in group:
            body += (f" {line}" for line in old[at : splice.start])
            at = splice.start + splice.removed
            body += (f"-{line}" for line in old[splice.start : at])
            body += (f"+{line}" for line in splice.added)
        end = min(len(old), at + _CONTEXT)
        body += (f" {line}" for line in old[at:end])
        growth = sum(len(splice.added) - splice.removed for splice in group)
        size = end - start
        text += [f"@@ -{start + 1},{size} +{start + shift + 1},{size + growth} @@", *body]
        shift += growth
    return "\n".join(text)

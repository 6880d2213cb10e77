"""Notice a case that meets the criterion only by chance, and find the last one that did not.

The search runs each candidate once. When a deletion leaves a program that reads garbage, a test may
still hold on it now and then, and from there the search can delete the bug itself.
"""

from bisect import bisect_left
from collections.abc import Callable

from repro.reduce.criteria import MANY_RUNS, Criterion
from repro.reduce.search import Best, Search

_MOST_REMEMBERED = 16


class UnsteadyError(Exception):
    """The best case did not hold when it was run again. The message says how that run went."""


def lapse(search: Search, criterion: Criterion, runs: int, *, is_input: bool = False) -> str | None:
    """None if the search's case holds in each of `runs` runs, or else how one of them went.

    Only the input may teach the criterion another form of its failure.
    """
    for _ in range(runs):
        tried = search.run_unchanged()
        if not (
            criterion.holds(tried) or (is_input and criterion.widen(tried, search.run_unchanged))
        ):
            return criterion.describe(tried)
    return None


class Trail:
    """Some of the cases that were once the best, from the input on."""

    def __init__(self, criterion: Criterion) -> None:
        self._criterion = criterion
        self._cases: list[Best] = []

    def add(self, best: Best | None) -> None:
        cases = self._cases
        if best and self._criterion.confirmations and not (cases and cases[-1] is best):
            cases.append(best)
            if len(cases) > _MOST_REMEMBERED:
                del cases[1:-1:2]

    def back_to_steady(self, reopen: Callable[[Best], Search]) -> Best | None:
        """Bisect for the last case that always holds. None if not even the input does."""
        criterion, cases = self._criterion, self._cases
        if lapse(reopen(cases[0]), criterion, MANY_RUNS, is_input=True):
            return None
        first_unsteady = bisect_left(
            cases, True, lo=1, key=lambda best: bool(lapse(reopen(best), criterion, MANY_RUNS))
        )
        del cases[first_unsteady:]
        return cases[-1]

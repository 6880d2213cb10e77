"""Call a function in a quiet child with limits on time and memory, and say how it went."""

import contextlib
import gc
import importlib
import linecache
import math
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, Self, TypeVar

from repro.backends.watcher import Watcher
from repro.errors import ReproError
from repro.reproducer.failure.model import Failure
from repro.run.record import Record
from repro.system.child import Returned, fork_lock
from repro.system.death import stop_ignoring_sigchld

T = TypeVar("T", covariant=True)
_Report = TypeVar("_Report")

_SPARE_BYTES = 2 << 30
_LEAST_SECONDS_BETWEEN_RUNS = 60.0


@dataclass(frozen=True)
class Attempt(Generic[T]):
    """How a call in a child ended: with a value, a death in a pass, or a problem."""

    value: T | None = None
    record: Record | None = None
    """Of the run that the child died in, or the value itself if that is a record."""
    problem: ReproError | None = None
    """What the function raised, or a death for which no pass is to blame."""
    reports: Sequence[object] = ()
    """What the child reported on the way, however it ended."""

    @property
    def failure(self) -> Failure | None:
        return self.record.failure if self.record else None

    def reported(self, cls: type[_Report]) -> list[_Report]:
        return [report for report in self.reports if isinstance(report, cls)]

    def checked(self) -> Self:
        """Raises the problem, if there was one."""
        if self.problem is not None:
            raise self.problem
        return self


class Trial(Generic[T]):
    """An attempt that is under way. Several may be, while the parent waits for the first."""

    def __init__(
        self, function: Callable[[], T], timeout: float | None, memory: int | None = None
    ) -> None:
        """`timeout` is for each run. `memory` is in bytes, and at most half of the machine's."""
        self._reports: list[object] = []
        self._watcher = Watcher(
            lambda: _call_quietly(function, memory),
            self._reports.append,
            timeout=timeout,
            idle_timeout=timeout and max(10 * timeout, _LEAST_SECONDS_BETWEEN_RUNS),
        )

    def wait(self, give_up_at: float = math.inf) -> Attempt[T]:
        """Raises `TimeoutError` at `give_up_at`, by `time.monotonic`."""
        with self._watcher as watcher:
            watcher.give_up_at = give_up_at
            ending = watcher.follow()
        if isinstance(ending, Returned):
            value, problem, modules, sources = ending.value
            _load_for_later_children(modules, sources)
            record = value if isinstance(value, Record) else None
            return Attempt(value, record, problem, self._reports)
        if isinstance(finished := watcher.finish_run(ending), str):
            return Attempt(problem=ReproError(finished), reports=self._reports)
        return Attempt(record=finished, reports=self._reports)

    def has_ended(self, within: float = 0) -> bool:
        """Whether `wait` would return at once. This waits for at most `within` seconds."""
        if has_ended := self._watcher.has_ended(within):
            self._watcher.close()  # Many may end before their turn, and each holds descriptors.
        return has_ended

    def abandon(self) -> None:
        self._watcher.close()


def attempt(function: Callable[[], T], timeout: float | None = None) -> Attempt[T]:
    return Trial(function, timeout).wait()


def ample_memory() -> int:
    """Well above what this process and its children have needed so far."""
    import resource

    whose = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    peak = max(resource.getrusage(who).ru_maxrss for who in whose)
    return _SPARE_BYTES + 4 * peak * (1 if sys.platform == "darwin" else 1024)


def _call_quietly(function: Callable[[], object], memory: int | None) -> tuple[object, ...]:
    """In the child. Returns the value, the problem, and the modules and sources that it read."""
    # A collection would touch, and so copy, every page that is shared with the parent.
    gc.freeze()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    sys.stdout = sys.stderr = open(nowhere, "w")  # noqa: SIM115
    _limit_resources(memory)
    stop_ignoring_sigchld()
    modules, sources = len(sys.modules), len(linecache.cache)
    value = problem = None
    try:
        value = function()
    except ReproError as error:
        problem = error
    except Exception as error:
        problem = ReproError(f"{type(error).__name__}: {error}")
    return value, problem, _keys_after(modules, sys.modules), _keys_after(sources, linecache.cache)


def _keys_after(count: int, table: dict[str, Any]) -> list[str]:
    """Touches no earlier key, which in a child would copy the page that the key is on."""
    return list(islice(reversed(table), max(0, len(table) - count)))[::-1]


def _limit_resources(memory: int | None) -> None:
    import resource

    limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    limit = min(limit, memory or limit)
    for kind, most in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_DATA, limit)):
        soft, hard = resource.getrlimit(kind)
        if soft == resource.RLIM_INFINITY or soft > most:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(kind, (most, hard))


def _load_for_later_children(modules: list[str], sources: list[str]) -> None:
    """What one child had to import or read, every other would have to as well."""
    with fork_lock, contextlib.suppress(ImportError):
        for source in sources:
            linecache.getlines(source)
        for name in modules:
            if name.startswith(("xdsl.", "repro.")):
                importlib.import_module(name)

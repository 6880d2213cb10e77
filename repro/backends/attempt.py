"""Run a pipeline in a quiet child with limits on time and memory, and say how it went."""

import contextlib
import gc
import importlib
import linecache
import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, Self, cast

from repro.backends.watcher import PARSE_TIMED_OUT, ParseLimit, Watcher
from repro.errors import ReproError
from repro.limits import parse_seconds
from repro.reproducer.failure.model import Failure
from repro.reproducer.model import ReproducerFile
from repro.run.record import Record
from repro.system.child import Returned, Send, fork_lock, stop_ignoring_sigchld

_SPARE_BYTES = 2 << 30
_LEAST_SECONDS_TO_PREPARE = 60.0
_LEAST_DEFAULT_TIMEOUT = 60.0


class Outcome(NamedTuple):
    record: Record | None = None
    """None if no pipeline ran to an end, good or bad."""
    value: Any = None
    problem: ReproError | None = None

    @property
    def failure(self) -> Failure | None:
        return self.record.failure if self.record else None

    def checked(self) -> Self:
        if self.problem is not None:
            raise self.problem
        return self


Work = Callable[[Send], Outcome]
"""Runs in the child. It sends the events of its runs."""


class Trial:
    """`timeout` counts from the start of the pipeline, so a long parse does not use it up."""

    def __init__(
        self,
        work: Work,
        timeout: float | None,
        *,
        memory: int | None = None,
        on_message: Send = lambda message: None,
    ) -> None:
        """`memory` is in bytes. No child gets more than half of the machine's."""
        self._watcher = Watcher(
            lambda send: _quietly(work, send, memory),
            timeout=timeout,
            idle_timeout=timeout and max(10 * timeout, _LEAST_SECONDS_TO_PREPARE),
            on_message=on_message,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._watcher.close()

    def wait(self, give_up_at: float = float("inf")) -> Outcome:
        ending = self._watcher.wait(give_up_at)
        if isinstance(ending, Returned):
            outcome, modules, sources = ending.value
            _load_for_later_children(modules, sources)
            return cast(Outcome, outcome)
        if (record := self._watcher.finish_run(ending)) is not None:
            return Outcome(record)
        if ending.timed_out and self._watcher.is_parsing:
            return Outcome(problem=ReproError(PARSE_TIMED_OUT))
        how = "ran out of time" if ending.timed_out else f"ended by {ending}"
        return Outcome(problem=ReproError(f"the process {how} while no pass was running"))


def default_timeout(file: ReproducerFile) -> float:
    # The time of a step that was interrupted says nothing about how long it needs.
    finished = file.step_seconds[:-1] if file.failure else file.step_seconds
    return file.timeout or max(_LEAST_DEFAULT_TIMEOUT, 10 * sum(finished))


def parse_limit(asked: float | None, default: float = 0.0) -> ParseLimit:
    """`asked` is the user's time limit for a run, and `default` is the one that holds without."""
    return ParseLimit(parse_seconds(asked or max(default, _LEAST_SECONDS_TO_PREPARE)))


def check_parse_time(
    parse: Callable[[], object], asked: float | None, give_up_at: float = float("inf")
) -> None:
    """Try `parse` in a child, before it is done in this process, where no limit can stop it.

    That doubles its cost, so it is done only if the user has set a limit.
    """

    def work(send: Send) -> Outcome:
        if asked is not None:
            send(parse_limit(asked))
        parse()
        return Outcome()

    if asked is not None or give_up_at < float("inf"):
        with Trial(work, None) as trial:
            trial.wait(give_up_at).checked()


def run_trial(
    work: Work, timeout: float | None, *, on_message: Send = lambda message: None
) -> Outcome:
    with Trial(work, timeout, on_message=on_message) as trial:
        return trial.wait()


def ample_memory() -> int:
    """Well above what this process and its children have needed so far."""
    import resource

    whose = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    peak = max(resource.getrusage(who).ru_maxrss for who in whose)
    return _SPARE_BYTES + 4 * peak * (1 if sys.platform == "darwin" else 1024)


def _quietly(work: Work, send: Send, memory: int | None) -> tuple[Outcome, list[str], list[str]]:
    # A collection would touch, and so copy, every page that is shared with the parent.
    gc.freeze()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    sys.stdout = sys.stderr = open(nowhere, "w")  # noqa: SIM115
    _limit_resources(memory)
    stop_ignoring_sigchld()
    modules, sources = len(sys.modules), len(linecache.cache)
    try:
        outcome = work(send)
    except ReproError as error:
        outcome = Outcome(problem=error)
    except Exception as error:
        outcome = Outcome(problem=ReproError(f"{type(error).__name__}: {error}"))
    return outcome, list(sys.modules)[modules:], list(linecache.cache)[sources:]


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

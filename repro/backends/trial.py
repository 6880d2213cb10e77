"""Run a pipeline in a quiet child with limits on time and memory, and say how it went."""

import contextlib
import gc
import importlib
import linecache
import os
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn, Self, cast

from xdsl.utils.diagnostic import Diagnostic

from repro.errors import ReproError
from repro.failure.diagnose import signal_name
from repro.failure.model import Failure
from repro.instruments.progress import Progress
from repro.run.record import Evidence
from repro.system.child import Child, Send, fork_lock

_SPARE_BYTES = 2 << 30
_LEAST_SECONDS_TO_PREPARE = 60.0


class Outcome(NamedTuple):
    evidence: Evidence | None = None
    """None if no pipeline ran to an end, good or bad."""
    value: Any = None
    problem: ReproError | None = None

    @property
    def failure(self) -> Failure | None:
        diagnosis = self.evidence and self.evidence.diagnosis
        return diagnosis.failure if diagnosis else None

    def checked(self) -> Self:
        if self.problem is not None:
            raise self.problem
        return self


Work = Callable[[Send], Outcome]
"""Runs in the child. What it sends is for a `Progress`."""


class Trial:
    """`timeout` counts from the start of the pipeline, so a long parse does not use it up."""

    def __init__(self, work: Work, timeout: float | None, *, memory: int | None = None) -> None:
        """`memory` is in bytes. No child gets more than half of the machine's."""
        self._timeout, self._progress = timeout, Progress()
        self._child = Child(lambda send: _quietly(work, send, memory))
        self._allow_time_to_prepare()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._child.close()

    def wait(self, give_up_at: float = float("inf")) -> Outcome:
        self._child.give_up_at = give_up_at
        ending = self._child.wait(self._receive)
        if ending.finished:
            outcome, modules, sources = ending.result
            _load_for_later_children(modules, sources)
            return cast(Outcome, outcome)
        if self._progress.evidence is not None:
            self._progress.diagnose(ending, self._timeout)
            return Outcome(self._progress.evidence)
        how = (
            "ran out of time"
            if ending.timed_out
            else f"died of {signal_name(ending.signal_number)}"
            if ending.signal_number
            else f"exited with status {ending.exit_code}"
        )
        return Outcome(problem=ReproError(f"the process {how} while no pass was running"))

    def _receive(self, message: tuple[Any, ...]) -> None:
        self._progress.receive(message)
        if self._progress.evidence is None:
            self._allow_time_to_prepare()
        else:
            self._child.deadline = self._timeout and self._progress.began_at + self._timeout

    def _allow_time_to_prepare(self) -> None:
        seconds = self._timeout and max(10 * self._timeout, _LEAST_SECONDS_TO_PREPARE)
        self._child.deadline = seconds and time.monotonic() + seconds


def run_trial(work: Work, timeout: float | None) -> Outcome:
    with Trial(work, timeout) as trial:
        return trial.wait()


def ample_memory() -> int:
    """Well above what this process and its children have needed so far."""
    import resource

    whose = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    peak = max(resource.getrusage(who).ru_maxrss for who in whose)
    return _SPARE_BYTES + 4 * peak * (1 if sys.platform == "darwin" else 1024)


def skip_diagnostic_dumps() -> None:
    """For a child only. xDSL prints the whole module into each error, and nobody will read it."""

    def raise_exception(self: Diagnostic, ir: object, underlying_error: Exception) -> NoReturn:
        raise underlying_error

    Diagnostic.raise_exception = raise_exception  # type: ignore[method-assign]


def _quietly(work: Work, send: Send, memory: int | None) -> tuple[Outcome, list[str], list[str]]:
    # A collection would touch, and so copy, every page that is shared with the parent.
    gc.freeze()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    sys.stdout = sys.stderr = open(nowhere, "w")  # noqa: SIM115
    _limit_resources(memory)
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

"""The workers of `repro triage`. A result that is a string says why there is none.

Workers get the contents of files, never their paths, so they need no shared disk.
A worker starts up once and then forks for each file, so nothing in a file can bring it down.
A worker in another process may outlive the command, so only its children import the user's code.
"""

import functools
import os
import platform
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from repro.backends.attempt import Outcome, default_timeout, run_trial
from repro.backends.backend import Backend
from repro.backends.case import Setup
from repro.errors import ReproError
from repro.limits import MAX_TRIAGE_SECONDS
from repro.reduce.criteria import SameFailure, failure_oracle
from repro.reduce.reducer import Reducer
from repro.reproducer.failure.model import Failure
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import parse_reproducer, read_long_text
from repro.system.child import fork_lock
from repro.system.long_text import LongText
from repro.system.watchdog import reusing_watchdogs, scratch_folder

_MOST_IN_FLIGHT = 256

_Result = TypeVar("_Result")


class Job(NamedTuple):
    setup: Setup
    sources: tuple[tuple[str, bytes], ...]
    """The contents of the files among `setup.load`."""
    timeout: float | None
    caller: tuple[str, int]
    name: str = ""
    text: LongText = LongText("")

    @staticmethod
    def template(setup: Setup, timeout: float | None) -> "Job":
        files = (source for source in setup.load if os.path.isfile(source))
        sources = tuple((file, Path(file).read_bytes()) for file in files)
        return Job(setup, sources, timeout, _this_process())


class Examined(NamedTuple):
    failure: Failure | None
    ops: int | None
    bytes: int


def distribute(
    function: Callable[[Job], Any], paths: list[Path], template: Job, executor: Executor
) -> dict[Path, Any]:
    """Each result, or a string that says why there is none."""
    results: dict[Path, Any] = {}
    running: dict[Future[Any], Path] = {}
    sizes: dict[Path, int] = {}
    # Threads share this machine's memory. A cluster's workers have their own.
    most_bytes = 32 << 20 if isinstance(executor, ThreadPoolExecutor) else 1 << 30

    def collect() -> None:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            path = running.pop(future)
            try:
                results[path] = future.result()
            except Exception as error:
                results[path] = f"its worker failed: {type(error).__name__}: {error}"

    def submit(path: Path) -> Future[Any]:
        job = template._replace(name=str(path), text=read_long_text(path)[0])
        return executor.submit(function, job)

    for path in paths:
        try:
            sizes[path] = path.stat().st_size
            while running and sum(sizes[held] for held in (path, *running.values())) > most_bytes:
                collect()
            running[submit(path)] = path
        except (OSError, ReproError, RuntimeError) as error:
            results[path] = str(error)
        if len(running) >= _MOST_IN_FLIGHT:
            collect()
    while running:
        collect()
    return results


def examine(job: Job) -> Examined | str:
    if job.caller != _this_process() and (job.setup.load or job.setup.driver):
        return _in_child(lambda: _examine(job, _with_sources(job)))
    return _examine(job, job.setup)


def _examine(job: Job, setup: Setup) -> Examined | str:
    try:
        file = parse_reproducer(job.text, job.name)
        with fork_lock:
            backend = _backend(setup)
        timeout = _time_limit(job, file)
        outcome = SameFailure().try_in_child(backend, file, timeout, is_asked=bool(job.timeout))
        return Examined(outcome.failure, file.ir.ops, job.text.size)
    except ReproError as error:
        return str(error)


def shrink(job: Job) -> bytes | str:
    file = parse_reproducer(job.text, job.name)
    # The group is of how the file fails now, whatever it records. Only the record of a
    # miscompile says that results are to be compared.
    recorded = file.failure if file.is_miscompile else None
    file = replace(file, timeout=_time_limit(job, file), failure=recorded)

    def work() -> bytes:
        output = scratch_folder() / "reduced.mlir"
        with reusing_watchdogs():
            Reducer(file, _with_sources(job), failure_oracle(file), output, None).run()
        return output.read_bytes()

    return _in_child(work)


def _time_limit(job: Job, file: ReproducerFile) -> float:
    return job.timeout or min(default_timeout(file), MAX_TRIAGE_SECONDS)


def _this_process() -> tuple[str, int]:
    return platform.node(), os.getpid()


def _in_child(work: Callable[[], _Result]) -> _Result | str:
    outcome = run_trial(lambda _: Outcome(value=work()), None)
    return outcome.value or str(outcome.problem)


@functools.lru_cache(maxsize=4)
def _backend(setup: Setup) -> Backend:
    return setup.backend()


def _with_sources(job: Job) -> Setup:
    """In a child. Loads a copy of each file that this machine lacks, or has in another version."""
    copies = {}
    for name, data in job.sources:
        if not os.path.isfile(name) or Path(name).read_bytes() != data:
            copy = scratch_folder() / os.path.basename(name)
            copy.write_bytes(data)
            copies[name] = str(copy)
    return job.setup._replace(load=tuple(copies.get(name, name) for name in job.setup.load))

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

from repro.backends.attempt import attempt
from repro.backends.backend import Backend
from repro.backends.case import Case, Setup, default_timeout, parse_source
from repro.backends.inner_passes import with_same_failure
from repro.errors import MissingCodeError, ReproError, UntrustedError
from repro.limits import MAX_TRIAGE_SECONDS
from repro.reduce.criteria import StaysSlow, Tried, failure_criterion
from repro.reduce.reducer import Reducer
from repro.reproducer.advice import tool_flags, trust_for_tool
from repro.reproducer.failure.model import Failure
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import Source, read_file, read_source
from repro.reproducer.writing import format_reproducer
from repro.run.record import Record
from repro.system.origins import CLASSES_ONLY
from repro.system.watchdog import scratch_folder

_MOST_IN_FLIGHT = 256
_LEAST_SECONDS_OF_AN_OLD_FILE = 0.5

_Result = TypeVar("_Result")


class Job(NamedTuple):
    """One file for a worker, with all that it takes to run it on another machine."""

    setup: Setup
    code: tuple[tuple[str, bytes], ...]
    """Each of `setup.load` that names a file, with that file's contents."""
    timeout: float | None
    caller: tuple[str, int]
    source: Source = Source(b"", "")

    @staticmethod
    def template(setup: Setup, timeout: float | None) -> "Job":
        files = (os.path.expanduser(each.removesuffix(CLASSES_ONLY)) for each in setup.load)
        code = tuple(
            (given, Path(file).read_bytes())
            for given, file in zip(setup.load, files, strict=True)
            if os.path.isfile(file)
        )
        return Job(setup, code, timeout, _this_process())


class Timing(NamedTuple):
    """How long a slow file takes, in its slowest pass and in all its passes."""

    pass_name: str
    seconds: float
    recorded_seconds: float | None
    total_seconds: float
    limit: float
    """The file is still slow if `total_seconds` is above this."""


class Examined(NamedTuple):
    """What became of a file."""

    ops: int | None = None
    size: int = 0
    made_by: str | None = None
    records_failure: bool = False
    failure: Failure | None = None
    timing: Timing | None = None
    """If it was kept for being slow, and does not fail."""
    problem: str | None = None
    """Why it could not be read or run."""
    lacks: tuple[str, ...] = ()
    """The flags that it needs and was not given. A `--driver` or `--tool` is first."""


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

    for path in paths:
        try:
            sizes[path] = path.stat().st_size
            while running and sum(sizes[held] for held in (path, *running.values())) > most_bytes:
                collect()
            running[executor.submit(function, template._replace(source=read_source(path)))] = path
        except (OSError, ReproError, RuntimeError) as error:
            results[path] = str(error)
        if len(running) >= _MOST_IN_FLIGHT:
            collect()
    while running:
        collect()
    return results


def examine(job: Job) -> Examined | str:
    if job.caller != _this_process() and (job.setup.load or job.setup.driver):
        return _in_child(lambda: _examine(job, _with_code(job)))
    try:
        return _examine(job, job.setup)
    except ReproError as error:
        return str(error)


def _examine(job: Job, setup: Setup) -> Examined:
    backend, content = _backend(setup), job.source.content
    file = _with_time_limit(job, parse_source(job.source, backend))
    size = len(content) if isinstance(content, bytes) else content.size
    examined = Examined(file.ir.ops, size, file.made_by, file.failure is not None)
    project = file.ir.project
    if (project.driver or project.context_class) and not (setup.tool or setup.driver):
        # It may well run without its driver, but not as it was recorded.
        given = code_flags(job.setup)
        examined = examined._replace(lacks=tuple(f for f in file.load_flags() if f not in given))
    try:
        case = Case.of(file, backend, job.timeout)
        if (limit := _slow_limit(file)) is not None and (timing := _time_passes(case, limit)):
            return examined._replace(timing=timing)
        failure = case.replay().failure
        if failure is None and file.is_test and file.remarks:
            # What was left out of its RUN lines may be what fails.
            return examined._replace(problem=f"it ran only in part: {'; '.join(file.remarks)}")
        return examined._replace(failure=failure)
    except ReproError as error:
        lacks = examined.lacks
        if not setup.tool and (file.needs_tool() or file.pipeline.from_mlir):
            lacks = (*tool_flags(file)[0], *trust_for_tool(file))
        elif isinstance(error, MissingCodeError):
            lacks = tuple(error.flags)
        elif isinstance(error, UntrustedError):
            lacks = (*lacks, "--trust")
        return examined._replace(problem=str(error), lacks=lacks)


def _slow_limit(file: ReproducerFile) -> float | None:
    """The seconds above which the file's passes are still slow. None if it is no slow run."""
    then = sum(file.step_seconds)
    if file.failure is not None or not file.pipeline.steps:
        return None
    if file.slower_than is not None:
        # Passes that barely exceeded `slower_than` may fall below it by chance. It also counts
        # verification, so the passes alone may never have exceeded it.
        return then / 2 if 0 < then < 1.25 * file.slower_than else file.slower_than
    # Before format 3, a file does not say whether `slower_than` or `always` kept it.
    if file.format_version in (1, 2) and then >= _LEAST_SECONDS_OF_AN_OLD_FILE:
        return then / 2
    return None


def _time_passes(case: Case, limit: float) -> Timing | None:
    """None if the pipeline fails. Unlike a replay, this watches no pattern, which costs time."""
    if (record := case.survey(None).record) is None or record.failure is not None:
        return None
    step, then = _slowest_step(record), case.file.step_seconds
    return Timing(
        pass_name=record.pipeline.steps[step].name,
        seconds=record.seconds[step],
        recorded_seconds=then[step] if len(then) == len(record.seconds) else None,
        total_seconds=sum(record.seconds),
        limit=limit,
    )


def code_flags(setup: Setup) -> list[str]:
    driver = [f"--driver={setup.driver}"] if setup.driver else []
    return [*driver, *(f"--load={source}" for source in setup.load)]


def shrink(job: Job, timing: Timing | None = None) -> bytes | str:
    """The reduced file. With `timing`, it is kept slow; without, failing."""

    def reduce() -> bytes:
        setup, output = _with_code(job), scratch_folder() / "reduced.mlir"
        backend = setup.backend()
        file = _with_time_limit(job, parse_source(job.source, backend))
        # The group is of how the file fails now, whatever it records. Only the record of a
        # miscompile says that results are to be compared.
        file = replace(file, failure=file.failure if file.is_miscompile else None)
        case = Case.of(file, backend, None).with_known_failure()
        criterion = _SamePassStaysSlow(timing) if timing else failure_criterion(case.file)
        Reducer(case if timing else with_same_failure(case), setup, criterion, output).run()
        if timing:
            # So that a later triage takes it for a slow run too.
            return format_reproducer(replace(read_file(output), slower_than=timing.limit)).encode()
        return output.read_bytes()

    return _in_child(reduce)


class _SamePassStaysSlow(StaysSlow):
    """The passes still take longer than the limit, and the slowest is still the same pass."""

    def __init__(self, timing: Timing) -> None:
        super().__init__(timing.limit)
        self._pass_name = timing.pass_name

    def holds_safely(self, tried: Tried) -> bool:
        if tried.record is None or not super().holds_safely(tried):
            return False
        return tried.record.pipeline.steps[_slowest_step(tried.record)].name == self._pass_name


def _slowest_step(record: Record) -> int:
    return max(range(len(record.seconds)), key=record.seconds.__getitem__, default=0)


def _with_time_limit(job: Job, file: ReproducerFile) -> ReproducerFile:
    return replace(file, timeout=job.timeout or min(default_timeout(file), MAX_TRIAGE_SECONDS))


def _this_process() -> tuple[str, int]:
    return platform.node(), os.getpid()


def _in_child(function: Callable[[], _Result]) -> _Result | str:
    tried = attempt(function)
    return tried.value or str(tried.problem)


@functools.lru_cache(maxsize=4)
def _backend(setup: Setup) -> Backend[Any]:
    return setup.backend()


def _with_code(job: Job) -> Setup:
    """In a child. Loads a copy of each file that this machine lacks, or has in another version."""
    copies = {}
    for given, data in job.code:
        file = Path(given.removesuffix(CLASSES_ONLY)).expanduser()
        if not file.is_file() or file.read_bytes() != data:
            copy = scratch_folder() / file.name
            copy.write_bytes(data)
            copies[given] = str(copy) + (CLASSES_ONLY if given.endswith(CLASSES_ONLY) else "")
    return job.setup._replace(load=tuple(copies.get(given, given) for given in job.setup.load))

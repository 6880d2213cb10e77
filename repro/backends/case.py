"""A case: a reproducer with its backend, its passes and its limits. Commands start from one."""

import math
import os
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

from repro.backends.attempt import Attempt, Trial, attempt
from repro.backends.backend import Backend, EditableIR, Probe, Stage
from repro.backends.watcher import PARSING, deadline, report
from repro.backends.xdsl.backend import XdslBackend
from repro.errors import ReproError
from repro.limits import parse_seconds
from repro.pipeline.model import Pipeline
from repro.pipeline.project.config import read_config
from repro.reproducer.bytecode import trailer_in
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import Source, parse_reproducer, read_source
from repro.run.bindings.tool_name import package_of
from repro.run.blame import Blame
from repro.run.record import Record
from repro.run.rewrites.tracker import Listener
from repro.system.child import fork_lock
from repro.system.files import PathLike

T = TypeVar("T")

_LEAST_DEFAULT_TIMEOUT = 60.0


class Setup(NamedTuple):
    """The user's choice of backend, as a value that can be sent to another process."""

    tool: str | None = None
    load: tuple[str, ...] = ()
    trust: bool = False
    driver: str | None = None
    runner: str | None = None

    @staticmethod
    def of(
        tool: PathLike | None,
        load: Iterable[PathLike],
        trust: bool,
        driver: str | None,
        runner: str | None = None,
    ) -> "Setup":
        """From a command's arguments and, unless they name a tool, `[tool.repro]`."""
        if tool and driver:
            if not package_of(os.fspath(tool).partition(" -")[0]):
                raise ReproError("give a tool or a driver, not both: only one can run the passes")
            tool, driver = f"{os.fspath(tool)} {shlex.quote(f'--driver={driver}')}", None
        if runner and not tool:
            raise ReproError("--runner runs the output of an MLIR tool, so it needs --tool")
        sources = [load] if isinstance(load, str | os.PathLike) else load
        names = [os.fspath(source) for source in sources]
        if not tool:
            driver, names = read_config().with_flags(driver, names)
        return Setup(os.fspath(tool) if tool else None, tuple(names), trust, driver, runner)

    def backend(self) -> Backend[Any]:
        if not self.tool:
            return XdslBackend.start(self.driver, self.load, self.trust)
        with fork_lock:  # Only now, as a command on xDSL's passes would start later for these.
            from repro.backends.tool.backend import ToolBackend
            from repro.backends.tool.program import Program
        return ToolBackend(Program.of(self.tool, trust=self.trust), self.runner)


class StageSummary(NamedTuple):
    """What `Case.survey` reports of each step that succeeds."""

    ops: int
    changed: bool


@dataclass(frozen=True)
class Case:
    """Runs one file in watched children, so that no crash or hang in it reaches the command."""

    file: ReproducerFile
    backend: Backend[Any]
    pipeline: Pipeline
    """The file's, with its passes built and checked for trust."""
    asked_timeout: float | None
    """The user's own limit for a run."""

    @staticmethod
    def open(
        path: PathLike,
        setup: Setup,
        timeout: float | None,
        *,
        needs_pipeline: bool = True,
        will_replay: bool = False,
        on_read: Callable[[ReproducerFile], None] = lambda file: None,
    ) -> "Case":
        """Read a file as text or bytecode, and warn of anything that it lacks.

        `on_read` is called before the file's passes are imported, which takes most of the time.
        """
        source, backend = read_source(path), setup.backend()
        file = parse_source(source, backend, needs_pipeline=needs_pipeline)
        file.warn_of_gaps(will_replay=will_replay)
        on_read(file)
        return Case.of(file, backend, timeout)

    @staticmethod
    def of(file: ReproducerFile, backend: Backend[Any], timeout: float | None) -> "Case":
        return Case(file, backend, backend.prepare(file), timeout)

    def with_file(self, file: ReproducerFile) -> "Case":
        return Case.of(file, self.backend, self.asked_timeout)

    def with_known_failure(self) -> "Case":
        """A test that compares results may yet fail in another way. This replays it to find out."""
        if not self.file.verifies_results:
            return self
        return self.with_file(replace(self.file, failure=self.replay().failure))

    def first_steps(self, count: int) -> "Case":
        return replace(self, pipeline=self.pipeline.with_steps(*self.pipeline.steps[:count]))

    @property
    def timeout(self) -> float:
        """How long one run may take before it counts as a hang."""
        return self.asked_timeout or default_timeout(self.file)

    def attempt(self, function: Callable[[], T], patience: float = 1) -> Attempt[T]:
        """Call `function` in a child, where a run may take `patience` times the usual limit.

        A pass that dies leaves the attempt's record. Any other trouble raises `ReproError`.
        """
        return attempt(function, patience * self.timeout).checked()

    def replay(self) -> Record:
        record = self.attempt(self.replay_here).record
        assert record is not None
        return record

    def blame(self, record: Record) -> Blame | None:
        """What inside the pass is behind the failure. That may take more runs."""
        failure = record.failure
        if record.blame or failure is None or failure.step is None:
            return record.blame
        if failure.kind not in self.backend.probed_kinds:
            return None
        return self.probe(failure.step, lambda probe: probe.blame_failure(failure), self.timeout)

    def probe(
        self, step: int, ask: Callable[[Probe], Blame | None], timeout: float | None
    ) -> Blame | None:
        """Call `ask` in a child that has run the steps before `step`. None if that goes wrong."""

        def run_and_ask() -> Blame | None:
            ir = self.load_here()
            if any(stage.failure for stage in self.first_steps(step).stages(ir, verify=False)):
                return None
            alone = self.pipeline.with_steps(self.pipeline.steps[step])
            # A probe makes any number of runs, and limits each of them itself.
            with deadline("the pass had been probed", math.inf):
                return ask(self.backend.probe(ir, alone, timeout))

        return attempt(run_and_ask, timeout).value

    def load(self, give_up_at: float = math.inf) -> EditableIR:
        """Parse the IR in this process, once for all the attempts that are then forked.

        No limit can stop that. So if the user has set one, a child tries it first.
        """

        def parse_only() -> None:
            with deadline(PARSING, self._parse_seconds if self.asked_timeout else math.inf):
                self.backend.open(self.file)

        if self.asked_timeout is not None or give_up_at < math.inf:
            Trial(parse_only, None).wait(give_up_at).checked()
        ir: EditableIR = self.backend.open(self.file)
        return ir

    def survey(
        self, ir: EditableIR | None, *listeners: Listener, verify: bool = True, patience: float = 1
    ) -> Attempt[Record]:
        """Go through the stages in a child, which parses the IR itself if it is given none.

        It reports a `StageSummary` for each stage.
        """

        def go_through() -> Record:
            loaded = ir or self.load_here()
            record = Record(self.pipeline.without_passes(), self.file.verify_each)
            for stage in self.stages(loaded, listeners, verify=verify):
                record = stage.record
                if stage.failure is None:
                    report(StageSummary(loaded.count_ops(), stage.changed))
            return record

        return self.attempt(go_through, patience)

    # The methods from here on are for the function of an attempt to call.

    def load_here(self) -> EditableIR:
        with deadline(PARSING, self._parse_seconds):
            ir: EditableIR = self.backend.open(self.file)
        return ir

    def replay_here(self, *listeners: Listener) -> Record:
        return self.backend.replay(self.file, self.pipeline, self._parse_seconds, *listeners)

    def stages(
        self, ir: EditableIR, listeners: Sequence[Listener] = (), *, verify: bool = True
    ) -> Iterator[Stage]:
        return self.backend.stages(ir, self.pipeline, verify and self.file.verify_each, listeners)

    @property
    def _parse_seconds(self) -> float:
        return parse_seconds(self.asked_timeout or max(self.timeout, _LEAST_DEFAULT_TIMEOUT))


def parse_source(
    source: Source, backend: Backend[Any], *, needs_pipeline: bool = True
) -> ReproducerFile:
    content, name = source
    if isinstance(content, bytes):
        text = backend.text_of_bytecode(content, name) + trailer_in(content)
        return parse_reproducer(text, name, needs_pipeline=needs_pipeline)
    return parse_reproducer(content, name, needs_pipeline=needs_pipeline)


def default_timeout(file: ReproducerFile) -> float:
    # The time of a step that was interrupted says nothing about how long it needs.
    finished = file.step_seconds[:-1] if file.failure else file.step_seconds
    return file.timeout or max(_LEAST_DEFAULT_TIMEOUT, 10 * sum(finished))

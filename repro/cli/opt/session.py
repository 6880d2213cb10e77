"""One invocation of `repro-opt`: its chunks, its output and its exit status.

xDSL's loop over the chunks ends at the first error. We enter it again after the failed chunk, in a
new child if the last one died, so that every chunk gets its run and its reproducer.
"""

import contextlib
import io
import logging
import math
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple, NoReturn, cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import PassPipeline
from xdsl.xdsl_opt_main import xDSLOptMain

from repro.backends.watcher import PARSING, deadline, out_of_time
from repro.cli.opt.chunk_runs import ChunkRuns
from repro.cli.opt.watched import ForwardingStream, run_as_program
from repro.cli.process import say
from repro.compat.driver import attribute_checks_skipped
from repro.compat.frames import shows_the_module
from repro.compat.snapshot import Snapshot
from repro.errors import ReproError
from repro.limits import parse_seconds
from repro.pipeline.model import Pipeline
from repro.pipeline.project.driver import Driver
from repro.reproducer.failure.comparison import is_same_failure
from repro.reproducer.failure.model import HARD_KINDS
from repro.reproducer.missing_flags import refuse_without_tool
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import decode_long, parse_reproducer
from repro.run.pipeline_failure import PipelineFailure, failure_message
from repro.run.record import Record
from repro.run.runner import Runner
from repro.system.child import Send
from repro.system.death import Death, can_fork
from repro.system.files import cannot_write, numbered, write_atomically
from repro.system.literals import escape_controls
from repro.system.long_text import LongText

_log = logging.getLogger("repro")


class _ChunkFailedError(Exception):
    """The failure has been reported."""


class _ChunksTaken(NamedTuple):
    number: int


class _Output(NamedTuple):
    text: str


class _Status(NamedTuple):
    code: Any
    output_is_whole: bool


class Session:
    def __init__(
        self, tool: xDSLOptMain, program: str, chunks: list[tuple[bytes, int]], extension: str
    ) -> None:
        self._tool, self._args, self._program = tool, tool.args, program
        self._chunks, self.extension = chunks, extension
        self._files: dict[int, ReproducerFile] = {}
        self._done = 0
        """How many chunks have been taken up."""
        self._skip_one = self._has_failed = False
        self._record = Record(Pipeline(()), verify_each=False)
        """Of the latest run."""
        self._send: Send | None = None
        self._output: list[str] = []
        self._status: Any = 0
        self._output_is_whole = True
        self._log_path: str | None = None
        self._cleanup = contextlib.ExitStack()
        self._for_this_chunk = self._cleanup.enter_context(contextlib.ExitStack())
        self._runs = ChunkRuns(self._args, program, None, None)
        self.driver: Driver | None = None

    def run(self, xdsl_loop: Callable[[], None]) -> Any:
        """Returns the exit status."""
        # A pass may change the working directory.
        output = Path(self._args.output_file or "").absolute()
        if self._wants_watching() and can_fork():
            self._run_watched(xdsl_loop)
        else:
            if self._args.timeout:
                _log.warning("--timeout has no effect, as this system cannot fork")
            self._run_chunks(xdsl_loop)
        if self._output_is_whole and self._args.output_file not in (None, "-"):
            try:
                write_atomically(output, "".join(self._output).encode())
            except OSError as error:
                raise cannot_write(self._args.output_file, error) from error
        return self._status

    def remaining_chunks(self) -> list[tuple[IO[bytes], int]]:
        # Starting one early, at a chunk that is skipped, makes xDSL print the separator.
        self._skip_one = self._done > 0
        chunks = self._chunks[self._done - self._skip_one :]
        return [(io.BytesIO(data), offset) for data, offset in chunks]

    def take_next_chunk(self) -> bool:
        if self._skip_one:
            self._skip_one = False
            return False
        self._for_this_chunk.close()
        self._done += 1
        number = self._done if len(self._chunks) > 1 else None
        self._runs = ChunkRuns(self._args, self._program, number, self._send)
        self._tell(_ChunksTaken(self._done))
        return True

    def output_stream(self) -> IO[str]:
        is_stdout = self._args.output_file in (None, "-")
        if is_stdout and not self._args.run_reproducer:
            return sys.stdout

        def write(text: str) -> None:
            # xDSL prints some names as they are, and those in a reproducer are a stranger's.
            text = escape_controls(text) if self._args.run_reproducer else text
            if is_stdout:
                sys.stdout.write(text)
            else:
                self._tell(_Output(text))

        return cast(IO[str], ForwardingStream(write))

    def load_reproducer(self) -> ModuleOp:
        from repro.backends.xdsl.backend import XdslBackend

        timeout = self._args.timeout
        with deadline(PARSING, parse_seconds(timeout) if timeout else math.inf):
            file = self._file(self._done - 1)
            if file.tool:
                refuse_without_tool(file)
            file.warn_of_gaps(will_replay=True)
            self._for_this_chunk.callback(self._warn_unless_reproduced, file)
            assert self.driver is not None
            self._for_this_chunk.enter_context(
                attribute_checks_skipped(file.ir.project.skips_attribute_checks)
            )
            backend = XdslBackend(self.driver, self._args.trust)
            self._runs.replay(file, backend.build_passes(file))
            return backend.open(file).module

    def _warn_unless_reproduced(self, file: ReproducerFile) -> None:
        now = self._record.failure
        if not (file.failure and now and is_same_failure(file.failure, now)):
            file.warn_of_missing()

    def apply(self, declared: PassPipeline, ctx: Context, module: ModuleOp) -> None:
        runner = self._runs.of_passes(declared, self._tool.available_passes, ctx, module)
        self._open_decision_log()
        self._run(runner)
        if (results := self._runs.results) is not None:
            results.report(lambda text: self._say(text, "note"))

    def emit(
        self, ctx: Context, module: ModuleOp, emit: Callable[[], None], *, continues: bool
    ) -> None:
        """Call `emit` as a step, so that it is captured."""
        assert self.driver is not None
        self.driver.on_emit = emit
        self._for_this_chunk.callback(setattr, self.driver, "on_emit", None)
        self._run(self._runs.of_emitter(ctx, module, continues=continues))

    def _run(self, runner: Runner) -> None:
        try:
            runner.run()
        except (KeyboardInterrupt, SystemExit):
            if (record := runner.record()) is not None and record.failure is not None:
                self._say(failure_message(record))
            raise
        finally:
            self._record = runner.record() or self._record
        if any(saved.problem for saved in self._record.saved):
            self._tell(_Status(1, output_is_whole=True))

    def fail(self, error: BaseException, message: str) -> NoReturn:
        if self._args.traceback:
            traceback.print_exception(error)
        self._say(message)
        self._has_failed = True
        raise _ChunkFailedError

    def fail_in_pipeline(self, failure: PipelineFailure, module: ModuleOp) -> NoReturn:
        cause = failure.__cause__ or failure
        if self._args.traceback and not shows_the_module(cause):
            from repro.ir.text.writer import write_ir

            with contextlib.suppress(Exception):
                cause.add_note(
                    f"\nThe IR after the failure:\n{write_ir(Snapshot(module), {}).text}"
                )
        self.fail(cause, self._message(self._record))

    def mention_reproducers(self) -> None:
        for saved in self._record.saved:
            if saved.problem is None:
                say(self._program, "note", f"wrote a reproducer to {saved.name}")
            else:
                _log.warning("could not write the reproducer to %s: %s", saved.name, saved.problem)
                self._tell(_Status(int(bool(self._args.generate_reproducer)), output_is_whole=True))

    def _run_chunks(self, xdsl_loop: Callable[[], None]) -> None:
        self._log_path = self._args.decision_log
        if self._log_path and self._done:
            # The child that died has written the first log.
            self._log_path = numbered(self._log_path, self._done + 1)
        pid = os.getpid()

        def report(status: Any) -> None:
            if os.getpid() != pid:
                sys.exit(status)  # This is a helper that a pass forked, and it ends alone.
            self._tell(_Status(status, output_is_whole=False))

        try:
            while self._done < len(self._chunks):
                try:
                    xdsl_loop()
                    return
                except _ChunkFailedError:
                    report(1)
        except SystemExit as stop:
            report(stop.code)
        finally:
            # After a failure, a log that never began leaves the older one as it was.
            error = _ChunkFailedError() if self._has_failed else None
            self._cleanup.__exit__(type(error) if error else None, error, None)

    def _open_decision_log(self) -> None:
        """Only once there is a run to log, so that bad input leaves an older log as it was."""
        if (path := self._log_path) is not None:
            from repro.decisions import logging_to

            try:
                self._cleanup.enter_context(logging_to(path))
            except OSError as error:
                raise cannot_write(path, error) from error
            self._log_path = None

    def _run_watched(self, xdsl_loop: Callable[[], None]) -> None:
        def work(send: Send) -> None:
            self._send = send
            self._run_chunks(xdsl_loop)

        while (ending := run_as_program(work, self._receive)) is not None:
            death, record = ending
            self._report(death, record)
            if death.was_asked_to_stop or record is None or self._done == len(self._chunks):
                return

    def _report(self, death: Death, record: Record | None) -> None:
        self._status, self._output_is_whole = death.status or self._status, False
        if record is None or record.failure is None:
            ended = f"ended by {death} while no pass was running"
            self._say(out_of_time(PARSING) if death.timed_out else ended)
            return
        if self._args.traceback:
            sys.stderr.write(record.failure.traceback + "\n")
        self._say(self._message(record))

    def _tell(self, message: object) -> None:
        """To the process that will exit: this one, or the watcher."""
        (self._send or self._receive)(message)

    def _receive(self, message: object) -> None:
        match message:
            case _ChunksTaken(done):
                self._done = done
            case _Output(text):
                self._output.append(text)
            case _Status(status, output_is_whole):
                self._status = self._status or status
                self._output_is_whole &= output_is_whole

    def _wants_watching(self) -> bool:
        args = self._args
        if args.crash_reproducer or args.generate_reproducer or args.timeout:
            return True
        for index in range(len(self._chunks) if args.run_reproducer else 0):
            with contextlib.suppress(ReproError):
                if (failure := self._file(index).failure) and failure.kind in HARD_KINDS:
                    return True
        return False

    def _file(self, index: int) -> ReproducerFile:
        if index not in self._files:
            (data, offset), name = self._chunks[index], self._tool.get_input_name()
            text = LongText.join(["\n" * offset, decode_long(data, name)])
            self._files[index] = parse_reproducer(text, name)
        return self._files[index]

    def _message(self, record: Record) -> str:
        if record.saved or self._args.run_reproducer:
            return failure_message(record)
        hint = "none; --crash-reproducer=FILE would write one"
        return failure_message(record, ("reproducer", hint))

    def _say(self, message: str, level: str = "error") -> None:
        chunk = f"chunk {self._done}: " if len(self._chunks) > 1 else ""
        say(self._program, level, chunk + message)

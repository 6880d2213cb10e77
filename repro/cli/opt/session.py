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

from repro.backends.watcher import PARSING, Deadline, Relay, deadline, report
from repro.cli.opt.dumps import hooks_for, instruments_for
from repro.cli.opt.watched import ForwardingStream, run_as_program
from repro.cli.process import say
from repro.compat.driver import attribute_checks_skipped, is_stock
from repro.compat.frames import shows_the_module
from repro.compat.snapshot import Snapshot
from repro.errors import ReproError
from repro.ir.text.writer import write_ir
from repro.limits import parse_seconds
from repro.pipeline.binding import as_pipeline, bind
from repro.pipeline.model import Pipeline
from repro.pipeline.project.driver import Driver, EmitPass
from repro.reproducer.failure.comparison import is_same_failure
from repro.reproducer.failure.model import HARD_KINDS
from repro.reproducer.missing_flags import refuse_without_tool
from repro.reproducer.model import ReproducerFile
from repro.reproducer.reading import decode_long, parse_reproducer
from repro.run.capture.capture import captures_for
from repro.run.capture.destinations import Mode, Request
from repro.run.pipeline_failure import PipelineFailure, failure_message
from repro.run.record import Record
from repro.run.recording import Instrument
from repro.run.results import ResultComparer, lead_of
from repro.run.rewrites.loops import LoopWatch
from repro.run.rewrites.tracker import Tracker
from repro.run.runner import Runner, Settings
from repro.system.death import can_fork
from repro.system.files import cannot_write, numbered, write_atomically
from repro.system.literals import escape_controls
from repro.system.long_text import LongText

_log = logging.getLogger("repro")


class _ChunkFailedError(Exception):
    """The failure has been reported."""


class _News(NamedTuple):
    """What the process that runs the chunks tells the one that will exit, which may be itself."""

    chunks_taken: int = 0
    output: str = ""
    status: Any = 0
    output_is_whole: bool = True


class Session:
    """Runs each chunk as the flags and any stored file ask, and reports how that went."""

    def __init__(
        self, tool: xDSLOptMain, program: str, chunks: list[tuple[bytes, int]], extension: str
    ) -> None:
        self._tool, self._args, self._program = tool, tool.args, program
        self._chunks, self.extension = chunks, extension
        self._files: dict[int, ReproducerFile] = {}
        self._done = 0
        """How many chunks have been taken up."""
        self._skip_one = self._has_failed = self._is_watched = False
        self._record = Record(Pipeline(()), verify_each=False)
        """Of the latest run."""
        self._replayed: tuple[ReproducerFile, Pipeline] | None = None
        """For `--run-reproducer`: this chunk's file, and its pipeline with the passes built."""
        self._runner: Runner | None = None
        """Of this chunk's passes."""
        self._output: list[str] = []
        self._status: Any = 0
        self._output_is_whole = True
        self._log_path: str | None = None
        self._cleanup = contextlib.ExitStack()
        self._for_this_chunk = self._cleanup.enter_context(contextlib.ExitStack())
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
        self._replayed = self._runner = None
        self._tell(_News(chunks_taken=self._done))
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
                self._tell(_News(output=text))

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
            self._replayed = file, backend.build_passes(file)
            return backend.open(file).module

    def _warn_unless_reproduced(self, file: ReproducerFile) -> None:
        now = self._record.failure
        if not (file.failure and now and is_same_failure(file.failure, now)):
            file.warn_of_missing()

    def apply(self, declared: PassPipeline, ctx: Context, module: ModuleOp) -> None:
        args = self._args
        file, pipeline = self._replayed or (None, bind(as_pipeline(declared), trust=args.trust))
        # xdsl-opt's callback only verifies and prints, and we do both ourselves.
        callback = None if is_stock(declared.callback) or file else declared.callback
        verify_each = not args.disable_verify and (file is None or file.verify_each)
        hooks = hooks_for(args, self._tool.available_passes, has_callback=bool(callback))
        instruments = instruments_for(args, has_callback=bool(callback))
        instruments += self._capturing(keeps_success=True)
        results = None
        if args.verify_results or (file and file.is_miscompile):
            results = ResultComparer(pipeline, lead_of(file.failure if file else None))
        settings = Settings(pipeline, verify_each, args.trust, callback)
        self._runner = Runner(settings, ctx, module, hooks, instruments, results)
        self._open_decision_log()
        self._run(self._runner)
        if results is not None:
            results.report(lambda text: self._say(text, "note"))

    def emit(
        self, ctx: Context, module: ModuleOp, emit: Callable[[], None], *, continues: bool
    ) -> None:
        """Capture `emit` as one more step: of the latest run if it `continues` that, or alone."""
        assert self.driver is not None
        self.driver.on_emit = emit
        self._for_this_chunk.callback(setattr, self.driver, "on_emit", None)
        [step] = as_pipeline(EmitPass(self._args.target)).steps
        # What --generate-reproducer has written stays, unless there is a failure to add to it.
        instruments = self._capturing(keeps_success=False)
        if continues and self._runner is not None:
            self._run(self._runner.followed_by(step, ctx, instruments))
        else:
            settings = Settings(Pipeline((step,)), verify_each=False, trust=True)
            self._run(Runner(settings, ctx, module, (), instruments))

    def _capturing(self, *, keeps_success: bool) -> list[Instrument]:
        args = self._args
        tool = ("python", sys.argv[0]) if self._program.endswith(".py") else (self._program,)
        command = (*tool, *args.words_for_replay)
        always = {args.crash_reproducer: False, args.generate_reproducer: keeps_success}
        requests: list[Request] = [
            (
                numbered(path, self._done) if len(self._chunks) > 1 else path,
                Mode(args.local_reproducer, always[path], command=command),
            )
            for path in filter(None, always)
        ]
        if not self._is_watched:
            return captures_for(requests)
        limit = args.timeout or (self._replayed[0].timeout if self._replayed else None)
        report(Deadline(limit))
        trackers = [Tracker([LoopWatch(patience=math.inf)], report)] if limit else []
        return [*captures_for(requests), *trackers, Relay()]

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
            self._tell(_News(status=1))

    def fail(self, error: BaseException, message: str) -> NoReturn:
        if self._args.traceback:
            traceback.print_exception(error)
        self._say(message)
        self._has_failed = True
        raise _ChunkFailedError

    def fail_in_pipeline(self, failure: PipelineFailure, module: ModuleOp) -> NoReturn:
        cause = failure.__cause__ or failure
        if self._args.traceback and not shows_the_module(cause):
            with contextlib.suppress(Exception):
                text = write_ir(Snapshot(module), {}).text
                cause.add_note(f"\nThe IR after the failure:\n{text}")
        self.fail(cause, self._message(self._record))

    def mention_reproducers(self) -> None:
        for saved in self._record.saved:
            if saved.problem is None:
                say(self._program, "note", f"wrote a reproducer to {saved.name}")
            else:
                _log.warning("could not write the reproducer to %s: %s", saved.name, saved.problem)
                self._tell(_News(status=1 if self._args.generate_reproducer else 0))

    def _run_chunks(self, xdsl_loop: Callable[[], None]) -> None:
        self._log_path = self._args.decision_log
        if self._log_path and self._done:
            # The child that died has written the first log.
            self._log_path = numbered(self._log_path, self._done + 1)
        pid = os.getpid()

        def end_with(status: Any) -> None:
            if os.getpid() != pid:
                sys.exit(status)  # This is a helper that a pass forked, and it ends alone.
            self._tell(_News(status=status, output_is_whole=False))

        try:
            while self._done < len(self._chunks):
                try:
                    xdsl_loop()
                    return
                except _ChunkFailedError:
                    end_with(1)
        except SystemExit as stop:
            end_with(stop.code)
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
        def work() -> None:
            self._is_watched = True
            self._run_chunks(xdsl_loop)

        while (ending := run_as_program(work, self._receive)) is not None:
            death, finished = ending
            self._status, self._output_is_whole = death.status or self._status, False
            if isinstance(finished, str):
                self._say(finished)
                return
            if self._args.traceback and finished.failure is not None:
                sys.stderr.write(finished.failure.traceback + "\n")
            self._say(self._message(finished))
            if death.was_asked_to_stop or self._done == len(self._chunks):
                return

    def _tell(self, news: _News) -> None:
        (report if self._is_watched else self._receive)(news)

    def _receive(self, news: object) -> None:
        if isinstance(news, _News):
            self._done = max(self._done, news.chunks_taken)
            self._output.append(news.output)
            self._status = self._status or news.status
            self._output_is_whole &= news.output_is_whole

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

"""`ReproducerMixin`: the reproducer flags, for any subclass of `xDSLOptMain`."""

import argparse
import contextlib
import functools
import io
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any, cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import PassPipeline
from xdsl.utils.exceptions import (
    DiagnosticException,
    ParseError,
    ShrinkException,
)
from xdsl.xdsl_opt_main import xDSLOptMain

from repro.cli.messages import (
    INTERRUPTED,
    cause_of_bad_input,
    say,
    silence_closed_pipe,
    warnings_as_messages,
)
from repro.cli.opt import arguments
from repro.cli.opt.frontend import parse_input
from repro.cli.opt.session import Session
from repro.compat import driver
from repro.compat.parse_errors import describe_parse_error
from repro.compat.passes import PipelineTextError
from repro.display import shorten
from repro.errors import ReproError
from repro.limits import room_to_print
from repro.pipeline.binding import as_pipeline, bind
from repro.reproducer.reading import decode, read_stream
from repro.run.anchors import StepAsPass
from repro.run.pipeline_failure import PipelineFailure


class ReproducerMixin(xDSLOptMain):
    """Put it first: `class MyOpt(ReproducerMixin, xDSLOptMain)`.

    A failure is reported on standard error, and ends in `SystemExit` with the command's status.
    """

    _has_loaded = _reads_text = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        with warnings_as_messages(self._program), self._reporting_errors():
            super().__init__(*args, **kwargs)

    @functools.cached_property
    def _program(self) -> str:
        return os.path.basename(sys.argv[0])

    @property
    def _choices(self) -> arguments.Choices:
        return {"target": self.available_targets, "frontend": self.available_frontends}

    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        super().register_all_arguments(arg_parser)
        driver.default_missing_flags(arg_parser)
        arguments.add_arguments(arg_parser, self._choices)

    def _load_user_code(self) -> None:
        """In the process that runs the passes: threads that it starts would not survive a fork."""
        from repro.pipeline.user_code import load_user_code

        for source in self.args.load:
            module = load_user_code(source, self.ctx, self.available_passes)
            driver.add_targets_and_frontends(self, module)
        arguments.restore_held_back(self.args, self._choices)
        self._has_loaded = True
        self.setup_pipeline()

    def setup_pipeline(self) -> None:
        if self.args.load and not self._has_loaded:
            self.pipeline = PassPipeline(())
            return
        inherited: Callable[[], None] = super().setup_pipeline
        if not driver.is_stock(inherited):
            inherited()
            return
        # A subclass's own `__init__` calls this outside ours.
        with warnings_as_messages(self._program), self._reporting_errors():
            steps = bind(as_pipeline(self.args.passes), self.available_passes, trust=True).steps
        passes = [StepAsPass(s) if s.anchor or s.pass_ is None else s.pass_ for s in steps]
        self.pipeline = PassPipeline(tuple(passes))

    def run(self) -> None:
        xdsl_loop: Callable[[], None] = super().run

        def load_and_run() -> None:
            with self._reporting_errors():
                if self.args.load and not self._has_loaded:
                    self._load_user_code()
                xdsl_loop()

        with warnings_as_messages(self._program), self._reporting_errors():
            status = self._session.run(load_and_run)
        if status:
            sys.exit(status)

    @functools.cached_property
    def _session(self) -> Session:
        chunks, extension = super().prepare_input()
        driver.replace_mlir_frontend(self, parse_input)
        self._reads_text = any(driver.is_text(chunk) for chunk, _ in chunks)
        contents = [(driver.read_chunk(chunk), offset) for chunk, offset in chunks]
        return Session(self, self._program, contents, extension)

    def get_input_stream(self) -> tuple[IO[Any], str]:
        if self.args.input_file == "-":
            self.args.input_file = None
        stream, extension = super().get_input_stream()
        name = self.args.input_file or "stdin"
        if extension not in self.available_frontends:
            extension = "mlir"
        with stream:
            data = read_stream(driver.bytes_under(stream), name)
        if not driver.is_text(stream):
            return io.BytesIO(data), extension
        text = decode(data, name)
        # Python translates the line ends of a file, but not those of standard input.
        return io.StringIO(text if self.args.input_file else data.decode("utf-8-sig")), extension

    def prepare_input(self) -> tuple[list[tuple[IO[Any], int]], str]:
        chunks: list[tuple[IO[Any], int]] = self._session.remaining_chunks()
        if self._reads_text:
            chunks = [(io.StringIO(chunk.read().decode()), offset) for chunk, offset in chunks]
        return chunks, self._session.extension

    def prepare_output(self) -> IO[str]:
        return self._session.output_stream()

    def parse_chunk(
        self, chunk: IO[bytes], file_extension: str, start_offset: int = 0
    ) -> ModuleOp | None:
        if not self._session.take_next_chunk():
            return None
        try:
            if self.args.run_reproducer:
                return self._session.load_reproducer()
            suffix = os.path.splitext(self.args.input_file or "")[1][1:]
            if self._has_loaded and suffix in self.available_frontends and not self.args.frontend:
                file_extension = suffix
            return super().parse_chunk(chunk, file_extension, start_offset)
        except ReproError as error:
            self._session.fail(error, str(error))
        except Exception as error:
            if self._is_for_xdsl(error):
                raise
            self._session.fail(
                error, describe_parse_error(error, self.args.input_file or "stdin", start_offset)
            )

    def apply_passes(self, prog: ModuleOp) -> Any:
        declared = self.pipeline
        self.pipeline = _ManagedPipeline(declared.passes, declared.callback, self._session)
        try:
            return driver.apply_pipeline(self, super().apply_passes, prog)
        except PipelineFailure as failure:
            if self._is_for_xdsl(failure.__cause__):
                self._session.mention_reproducers()
                raise cast(Exception, failure.__cause__) from None
            self._session.fail_in_pipeline(failure, prog)
        except ReproError as error:
            self._session.fail(error, str(error))
        finally:
            self.pipeline = declared

    def output_resulting_program(self, prog: ModuleOp) -> str:
        try:
            with room_to_print():
                return super().output_resulting_program(prog)
        except Exception as error:
            if self._is_for_xdsl(error):
                raise
            cause = shorten(f"{type(error).__name__}: {error}", lines=4)
            self._session.fail(error, f"the target '{self.args.target}' failed: {cause}")

    def _is_for_xdsl(self, error: BaseException | None) -> bool:
        """Whether one of xDSL's own flags turns this error into output."""
        return bool(
            (self.args.verify_diagnostics and isinstance(error, DiagnosticException))
            or (self.args.parsing_diagnostics and isinstance(error, ParseError))
            or (self.args.shrink and isinstance(error, ShrinkException))
        )

    @contextlib.contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            silence_closed_pipe()
            sys.exit(1)
        except (ReproError, OSError, PipelineTextError) as error:
            if hasattr(self, "args") and self.args.traceback:
                traceback.print_exc()
            say(self._program, "error", cause_of_bad_input(error))
            sys.exit(1)
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)


@dataclass(frozen=True)
class _ManagedPipeline(PassPipeline):
    """Stands in for the tool's pipeline, so that a subclass's `apply_passes` is captured too."""

    session: Session | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        assert self.session is not None
        self.session.apply(self, ctx, op)

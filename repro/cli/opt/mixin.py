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

from repro.cli.opt import arguments
from repro.cli.opt.session import Session
from repro.cli.process import (
    INTERRUPTED,
    cause_of_bad_input,
    say,
    silence_closed_pipe,
    warnings_as_messages,
)
from repro.compat import driver
from repro.compat.parsers import describe_parse_error, parse_as_xdsl_opt
from repro.compat.passes import PipelineTextError
from repro.errors import ReproError
from repro.limits import room_to_print
from repro.pipeline.anchors import StepAsPass
from repro.pipeline.binding import as_pipeline, bind
from repro.pipeline.model import current_journal
from repro.pipeline.project.config import Config, read_config
from repro.pipeline.project.driver import Driver, load_driver
from repro.pipeline.project.running import name_of
from repro.reproducer.reading import decode, has_external_resources, parse_ir_alone, read_stream
from repro.run.pipeline_failure import PipelineFailure
from repro.system.guard import context_manager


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
        xDSLOptMain.register_all_arguments(self, stock := argparse.ArgumentParser())
        # A subclass is a project's own driver already, so only `repro-opt` reads [tool.repro].
        config = read_config() if type(self) is ReproducerMixin else Config()
        arguments.add_arguments(arg_parser, self._choices, stock._option_string_actions, config)

    @property
    def _has_code_to_load(self) -> bool:
        return bool(self.args.load or self.args.repro_driver) and not self._has_loaded

    def _take_up_driver(self) -> Driver:
        """Load the user's code. Call it after the fork, as threads do not survive a fork."""
        if self.args.repro_driver is None:
            taken = Driver(self.ctx, self.available_passes, name_of(self), self)
        else:
            taken = load_driver(self.args.repro_driver)
            taken.ctx.allow_unregistered |= self.ctx.allow_unregistered
            self.ctx, self.available_passes = taken.ctx, taken.passes
            if (opt_main := taken.opt_main) is not None:
                # The driver's targets and frontends may read flags from the driver's `args`.
                vars(opt_main.args).update(vars(self.args))
                self.available_targets = opt_main.available_targets
                self.available_frontends = opt_main.available_frontends
                driver.replace_mlir_frontend(self, parse_input)
        if self._has_code_to_load:
            taken.load(self.args.load)
            for module in taken.modules:
                driver.add_targets_and_frontends(self, module)
            arguments.restore_held_back(self.args, self._choices)
            self._has_loaded = True
            self.setup_pipeline()
        return taken

    def setup_pipeline(self) -> None:
        if self._has_code_to_load:
            self.pipeline = PassPipeline(())
            return
        inherited: Callable[[], None] = super().setup_pipeline
        if not driver.is_stock(inherited):
            inherited()
            return
        # A subclass may call this from its own `__init__`, where nothing of ours reports errors.
        with warnings_as_messages(self._program), self._reporting_errors():
            steps = bind(as_pipeline(self.args.passes), self.available_passes, trust=True).steps
        passes = [StepAsPass(s) if s.anchor or s.pass_ is None else s.pass_ for s in steps]
        self.pipeline = PassPipeline(tuple(passes))

    def run(self) -> None:
        xdsl_loop: Callable[[], None] = super().run

        def load_and_run() -> None:
            with self._reporting_errors():
                self._session.driver = self._session.driver or self._take_up_driver()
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
            self._session.fail(error, cause_of_bad_input(error))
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
            with self._reporting_failures(prog):
                return driver.apply_pipeline(self, super().apply_passes, prog)
        finally:
            self.pipeline = declared

    def output_resulting_program(self, prog: ModuleOp) -> str:
        inherited: Callable[[ModuleOp], str] = super().output_resulting_program
        outputs: list[str] = []

        def emit() -> None:
            with room_to_print():
                outputs.append(inherited(prog))

        if current_journal.get() is not None:
            # We are another command's `--driver`, and that command already records this step.
            emit()
        elif self.args.target == "mlir":
            # Capture is not worth its cost for plain printing, until that has failed once.
            with contextlib.suppress(Exception):
                emit()
        if not outputs:
            # A subclass that applies the passes itself may have done more to the IR than they did.
            is_plain = type(self).apply_passes is ReproducerMixin.apply_passes
            continues = is_plain and driver.is_stock(super().apply_passes)
            with self._reporting_failures(prog):
                self._session.emit(self.ctx, prog, emit, continues=continues)
        return outputs[0]

    @context_manager
    def _reporting_failures(self, prog: ModuleOp) -> Iterator[None]:
        try:
            yield
        except PipelineFailure as failure:
            if self._is_for_xdsl(failure.__cause__):
                self._session.mention_reproducers()
                raise cast(Exception, failure.__cause__) from None
            self._session.fail_in_pipeline(failure, prog)
        except ReproError as error:
            self._session.fail(error, cause_of_bad_input(error))

    def _is_for_xdsl(self, error: BaseException | None) -> bool:
        """Whether one of xDSL's own flags turns this error into output."""
        return bool(
            (self.args.verify_diagnostics and isinstance(error, DiagnosticException))
            or (self.args.parsing_diagnostics and isinstance(error, ParseError))
            or (self.args.shrink and isinstance(error, ShrinkException))
        )

    @context_manager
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


def parse_input(ctx: Context, data: bytes, name: str, implicit_module: bool) -> ModuleOp:
    text = decode(data, name)
    if has_external_resources(text):
        from repro.ir.text.loader import load_ir

        return load_ir(ctx, parse_ir_alone(text, name), name)
    # Not `text`: xDSL's lexer does not take a lone carriage return for the end of a line.
    return parse_as_xdsl_opt(ctx, data.decode("utf-8-sig"), name, implicit_module)

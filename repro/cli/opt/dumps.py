"""The instrumentations that `repro-opt`'s printing and timing flags ask for."""

import argparse
import contextlib
import io
import sys
import time
from collections.abc import Callable, Collection

from xdsl.printer import Printer

from repro.compat.snapshot import Snapshot
from repro.display import one_line, suggestion
from repro.errors import ReproError
from repro.ir.text.writer import write_ir
from repro.limits import room_to_print
from repro.pipeline.model import hyphenated
from repro.run.events import Event, StepEnded
from repro.run.hooks import PassEvent, PassInstrumentation, PipelineEvent
from repro.run.recording import Instrument, RunView
from repro.system.literals import escape_controls


class IRPrinting(PassInstrumentation):
    """The `--mlir-print-ir-*` flags, printed as mlir-opt prints them."""

    def __init__(self, args: argparse.Namespace, known: Collection[str]) -> None:
        self._args = args
        self._only_changes = args.mlir_print_ir_after_change
        self._only_failures = args.mlir_print_ir_after_failure
        implies_all = (self._only_changes or self._only_failures) and not args.mlir_print_ir_after
        after_all = args.mlir_print_ir_after_all or implies_all
        self._before = _chooser(args.mlir_print_ir_before, args.mlir_print_ir_before_all, known)
        self._after = _chooser(args.mlir_print_ir_after, after_all, known)

    def before_pass(self, event: PassEvent) -> None:
        if self._before(_name(event)):
            self._dump("Before", event)

    def after_pass(self, event: PassEvent) -> None:
        is_wanted = not self._only_failures and (event.changed or not self._only_changes)
        if is_wanted and self._after(_name(event)):
            self._dump("After", event)

    def after_pass_failed(self, event: PassEvent) -> None:
        if self._after(_name(event)):
            self._dump("After", event)

    def _dump(self, when: str, event: PassEvent) -> None:
        text = None
        if event.error is None:
            # Custom printers assume valid IR, which --disable-verify does not promise.
            with contextlib.suppress(Exception), room_to_print():
                stream, generic = io.StringIO(), self._args.print_op_generic
                printer = Printer(stream, generic, print_debuginfo=self._args.print_debuginfo)
                printer.print_op(event.module)
                text = stream.getvalue()
        text = text or write_ir(Snapshot(event.module), {}).text
        title = f"{when} {type(event.pass_).__name__}"
        if event.error is not None:
            title += " Failed"
        header = f"// -----// IR Dump {title} ({_name(event)}) //----- //"
        print(escape_controls(f"{header}\n{text.rstrip()}\n"), file=sys.stderr)


def _name(event: PassEvent) -> str:
    return event.pipeline.steps[event.step].name


class Timing(PassInstrumentation):
    """`--mlir-timing`, printed as mlir-opt prints it."""

    def before_pipeline(self, event: PipelineEvent) -> None:
        self._rows: list[tuple[str, float]] = []
        self._began = time.perf_counter()

    def before_pass(self, event: PassEvent) -> None:
        self._step_began = time.perf_counter()

    def after_pass(self, event: PassEvent) -> None:
        label = event.pipeline.steps[event.step].anchored()
        self._rows.append((label, time.perf_counter() - self._step_began))

    after_pass_failed = after_pass

    def after_pipeline(self, event: PipelineEvent) -> None:
        total = time.perf_counter() - self._began
        rest = total - sum(seconds for _, seconds in self._rows)
        rule = f"==={'-' * 73}==="
        lines = [rule, "... Execution time report ...".center(len(rule)).rstrip(), rule]
        lines += [f"  Total Execution Time: {total:.4f} seconds", ""]
        lines.append("  ----Wall Time----  ----Name----")
        for label, seconds in (*self._rows, ("Rest", rest), ("Total", total)):
            lines.append(f"  {seconds:8.4f} ({100 * seconds / total:5.1f}%)  {one_line(label)}")
        print("\n".join(lines), file=sys.stderr)


class _TimePasses:
    """`--time-passes`, printed as xdsl-opt prints it."""

    def observe(self, event: Event, run: RunView) -> None:
        if isinstance(event, StepEnded):
            record = run.record()
            print(f"Pass {record.pass_name} took {record.seconds[-1]} seconds")


class _PrintBetweenPasses(PassInstrumentation):
    """`--print-between-passes`, printed as xdsl-opt prints it."""

    def after_pass(self, event: PassEvent) -> None:
        if event.step + 1 < len(event.pipeline):
            print(f"IR after {event.pass_.name}:")
            with room_to_print():
                Printer().print_op(event.module)
            print("\n\n\n")


def instruments_for(args: argparse.Namespace, *, has_callback: bool) -> list[Instrument]:
    """A project's own callback is left to deal with xDSL's flags."""
    return [_TimePasses()] if args.time_passes and not has_callback else []


def hooks_for(
    args: argparse.Namespace, known: Collection[str], *, has_callback: bool
) -> list[PassInstrumentation]:
    found: list[PassInstrumentation] = []
    if args.print_between_passes and not has_callback:
        found.append(_PrintBetweenPasses())
    if any(value for flag, value in vars(args).items() if flag.startswith("mlir_print_ir_")):
        found.append(IRPrinting(args, known))
    if args.mlir_timing:
        found.append(Timing())
    return found


def _chooser(names: list[str], everything: bool, known: Collection[str]) -> Callable[[str], bool]:
    for name in names:
        if hyphenated(name) not in map(hyphenated, known):
            raise ReproError(
                f"cannot print IR for the unknown pass '{name}'{suggestion(name, known)}"
            )
    return lambda name: everything or hyphenated(name) in map(hyphenated, names)

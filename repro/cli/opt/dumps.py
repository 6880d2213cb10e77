"""The instrumentations that `repro-opt`'s printing and timing flags ask for."""

import argparse
import io
from collections.abc import Callable, Collection

from xdsl.dialects.builtin import ModuleOp
from xdsl.printer import Printer

from repro.display import suggestion
from repro.errors import ReproError
from repro.limits import room_to_print
from repro.pipeline.fields import hyphenated
from repro.run.events import Event, StepEnded
from repro.run.hooks import PassEvent, PassInstrumentation
from repro.run.instrument import Instrument, RunView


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
    modified = args.mlir_print_ir_after_change or args.mlir_print_ir_after_failure
    after_all = args.mlir_print_ir_after_all or (modified and not args.mlir_print_ir_after)
    before_all = args.mlir_print_ir_before_all
    if after_all or before_all or args.mlir_print_ir_before or args.mlir_print_ir_after:
        from repro.instruments.ir_printing import IRPrinting

        printing = IRPrinting(
            before=_chooser(args.mlir_print_ir_before, before_all, known),
            after=_chooser(args.mlir_print_ir_after, after_all, known),
            only_changes=args.mlir_print_ir_after_change,
            only_failures=args.mlir_print_ir_after_failure,
            show=lambda module: _show(module, args),
        )
        found.append(printing)
    if args.mlir_timing:
        from repro.instruments.timing import Timing

        found.append(Timing())
    return found


def _chooser(names: list[str], everything: bool, known: Collection[str]) -> Callable[[str], bool]:
    for name in names:
        if hyphenated(name) not in map(hyphenated, known):
            raise ReproError(
                f"cannot print IR for the unknown pass '{name}'{suggestion(name, known)}"
            )
    return lambda name: everything or hyphenated(name) in map(hyphenated, names)


def _show(module: ModuleOp, args: argparse.Namespace) -> str:
    text = io.StringIO()
    printer = Printer(text, args.print_op_generic, print_debuginfo=args.print_debuginfo)
    with room_to_print():
        printer.print_op(module)
    return text.getvalue()

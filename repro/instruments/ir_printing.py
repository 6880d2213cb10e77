"""`--mlir-print-ir-*`: dump the module to standard error around steps, as MLIR does."""

import contextlib
import sys
from collections.abc import Callable

from xdsl.dialects.builtin import ModuleOp

from repro.compat.snapshot import Snapshot
from repro.ir.text.writer import write_ir
from repro.literals import escape_controls
from repro.run.hooks import PassEvent, PassInstrumentation


class IRPrinting(PassInstrumentation):
    def __init__(
        self,
        *,
        before: Callable[[str], bool],
        after: Callable[[str], bool],
        only_changes: bool,
        only_failures: bool,
        show: Callable[[ModuleOp], str],
    ) -> None:
        """`before` and `after` choose by pass name. `show` gives the text of valid IR."""
        self._before, self._after, self._show = before, after, show
        self._only_changes, self._only_failures = only_changes, only_failures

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
            with contextlib.suppress(Exception):
                text = self._show(event.module)
        text = text or write_ir(Snapshot(event.module), {}).text
        title = f"{when} {type(event.pass_).__name__}{' Failed' * (event.error is not None)}"
        header = f"// -----// IR Dump {title} ({_name(event)}) //----- //"
        print(escape_controls(f"{header}\n{text.rstrip()}\n"), file=sys.stderr)


def _name(event: PassEvent) -> str:
    return event.pipeline.steps[event.step].name

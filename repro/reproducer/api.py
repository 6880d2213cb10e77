"""The public `make_reproducer` and `read_reproducer`, which need no pass manager."""

import logging
import os
from dataclasses import replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from repro.compat.contexts import current_blobs, namesake, new_context
from repro.compat.snapshot import Snapshot
from repro.errors import ReproError
from repro.ir.symbols import (
    declarations_for,
    describe_op,
    enclosing_symbol_table,
    first_outside_value,
    op_name,
)
from repro.pipeline.binding import Passes, as_pipeline, bind
from repro.pipeline.describe import models_named
from repro.pipeline.model import Pipeline
from repro.pipeline.project.running import project_of
from repro.reproducer.assembly import assemble
from repro.reproducer.failure.model import Failure
from repro.reproducer.model import ReproducerFile
from repro.reproducer.writing import reproducer_text
from repro.system.files import Destination, deliver, name_of
from repro.system.made_by import made_by

_log = logging.getLogger("repro")


class Reproducer:
    """A reproducer file, as `read_reproducer` gives it."""

    def __init__(self, file: ReproducerFile) -> None:
        self._file = file

    @property
    def pipeline(self) -> Pipeline:
        return self._file.pipeline

    @property
    def failure(self) -> Failure | None:
        return self._file.failure

    @property
    def verify_each(self) -> bool:
        return self._file.verify_each

    def load(self, ctx: Context | None = None) -> tuple[Context, ModuleOp]:
        """Parse the IR anew, in `ctx` or else in a context with all installed dialects."""
        ctx = new_context() if ctx is None else ctx
        if namesake(ctx, ModuleOp) is None:
            raise ReproError(
                "the context lacks the builtin dialect: give it the dialects that the IR uses, "
                "or call load() with no context to get every installed one"
            )
        return ctx, self._file.load(ctx)

    def __repr__(self) -> str:
        return f"<Reproducer {self._file.name!r}: {self.pipeline}>"


def read_reproducer(path: str | os.PathLike[str]) -> Reproducer:
    """Read a reproducer of ours or of MLIR's. Runs and imports nothing that the file names."""
    from repro.reproducer.reading import read_file

    return Reproducer(read_file(path))


def make_reproducer(
    passes: Passes, op: Operation, path: Destination, *, verify_each: bool = True
) -> None:
    """Write a file that runs `passes` on `op`. Runs nothing, and leaves the IR as it was.

    Any op but a module is wrapped in one, with declarations of the symbols that it uses.
    """
    from repro.ir.text.writer import write_ir

    pipeline = as_pipeline(passes)
    if not pipeline.is_stored:
        pipeline = bind(pipeline, trust=True)
    roots = [op]
    if not isinstance(op, ModuleOp):
        _require_self_contained(op)
        roots += declarations_for(op, enclosing_symbol_table(op))
    ir = write_ir(Snapshot(*roots), current_blobs(None))
    ir.project = project_of(None)
    models = [phrase for step in pipeline.steps for phrase in models_named(step)]
    file = assemble(ir, pipeline, verify_each=verify_each, also_missing=models)
    deliver(reproducer_text(replace(file, made_by=made_by())), path)
    for phrase in file.missing:
        _log.warning("the reproducer at %s lacks %s", name_of(path), phrase)


def _require_self_contained(op: Operation) -> None:
    if found := first_outside_value(op):
        user, value = found
        name = f"%{value.name_hint}" if value.name_hint else f"a value of type {value.type}"
        reason = f"{op_name(user)} uses {name}, which is defined outside it"
    elif op.successors:
        reason = "it branches to a block outside it"
    else:
        return
    raise ReproError(
        f"cannot make a reproducer of {describe_op(op)} alone: {reason}. "
        "Give the enclosing function or module instead."
    )

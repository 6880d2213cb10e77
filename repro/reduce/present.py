"""Write a reduced case in the most readable form that still reproduces."""

from collections.abc import Iterator
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp

from repro.backends.backend import Backend
from repro.backends.trial import Outcome, run_trial
from repro.compat.snapshot import Snapshot
from repro.display import shell_command
from repro.errors import ReproError
from repro.ir.symbols import walk
from repro.ir.text.model import IRText
from repro.ir.text.readable import for_stock_xdsl
from repro.reduce.confirm import Confirmer
from repro.reproducer.model import ReproducerFile
from repro.reproducer.writing import file_text, format_ir
from repro.system.outputs import PathLike, write_output

_PRINT_SECONDS = 60


def present(
    file: ReproducerFile, backend: Backend, confirmer: Confirmer, output: PathLike, *, as_test: bool
) -> ReproducerFile:
    whole, run_line = file, ""
    if as_test:
        # A RUN line has no room for decisions, so the test must fail without them.
        steps = (replace(step, decisions=None) for step in file.pipeline.steps)
        file = replace(file, pipeline=file.pipeline.with_steps(*steps))
        run_line = _run_line(backend.test_command(file))
    problem = None
    for ir in _forms(file, backend):
        candidate = replace(file, ir=ir)
        text = run_line + for_stock_xdsl(format_ir(ir)) if as_test else file_text(candidate)
        if (problem := confirmer.in_child(text, candidate, backend)) is None:
            write_output(text, output)
            if (problem := confirmer.in_new_process(text, candidate, output)) is None:
                return candidate
    write_output(file_text(whole), output)
    form = "as a test with no trailer" if as_test else "from that file"
    raise ReproError(f"the reduced reproducer is in '{output}', but when run {form}, {problem}")


def _run_line(command: list[str]) -> str:
    """lit expands `%s` to the test's path, and `%%` to `%`."""
    words = (word if word == "%s" else word.replace("%", "%%") for word in command)
    return f"// RUN: {shell_command(words)}\n\n"


def _forms(file: ReproducerFile, backend: Backend) -> Iterator[IRText]:
    module = backend.load(file)
    _tidy_names(module)
    # A custom printer may not cope with what is left.
    custom = run_trial(lambda _: Outcome(value=backend.write_for_people(module)), _PRINT_SECONDS)
    if custom.value is not None:
        yield custom.value
    yield backend.write(Snapshot(module))
    yield file.ir


def _tidy_names(module: ModuleOp) -> None:
    arguments = 0
    for op in walk(module):
        for result in op.results:
            result.name_hint = None
        for block in (block for region in op.regions for block in region.blocks):
            block.name_hint = None
            for arg in block.args:
                arg.name_hint = f"arg{arguments}"
                arguments += 1

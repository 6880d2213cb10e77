"""`--as-test`: leave the loads and the driver out of the RUN line, if the bug needs neither."""

import tempfile
from dataclasses import replace
from pathlib import Path

from repro.backends.case import Case, Setup
from repro.errors import ReproError
from repro.ir.text.model import Project
from repro.reduce.confirm import Confirmer, present
from repro.reduce.criteria import Criterion, UsersTest
from repro.reproducer.model import ReproducerFile
from repro.system.files import PathLike, write_output


def present_as_plain_test(
    case: Case, setup: Setup, criterion: Criterion, output: PathLike
) -> ReproducerFile | None:
    """Write a test for `xdsl-opt`, or else for the driver's own tool, if either is enough.

    A pass may be installed through an entry point, and `[tool.repro]` may give code that this bug
    does not need. Returns None, with nothing written, if the test needs all of `setup`.
    """
    file = case.file
    # A user's own test runs no pass, so it cannot show that the passes work without their code.
    if setup.tool or not file.load_flags() or isinstance(criterion, UsersTest):
        return None
    project = Project(skips_attribute_checks=file.ir.project.skips_attribute_checks)
    file = replace(
        file,
        ir=replace(file.ir, project=project, dialect_origins={}),
        inner_origins=[],
        pipeline=file.pipeline.with_steps(*(replace(s, origin=None) for s in file.pipeline.steps)),
    )
    lesser = [Setup(trust=setup.trust)]
    if setup.driver and setup.load:
        lesser.append(setup._replace(load=()))
    for each in lesser:
        with tempfile.TemporaryDirectory() as folder:
            try:
                bare = Case.of(file, each.backend(), case.asked_timeout)
                with Confirmer(bare, each, criterion) as confirmer:
                    shown = present(bare, confirmer, test := Path(folder, "t.mlir"), as_test=True)
            except ReproError:
                continue
            write_output(test.read_bytes().decode(), output)
            return shown
    return None

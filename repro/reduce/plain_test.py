"""`--as-test` with no driver and no loads, where a new process shows that it needs neither."""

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
    """Write a test that needs only what is installed. None, with nothing written, if none will do.

    A pass may be installed through an entry point, and `[tool.repro]` may give code that this bug
    does not need.
    """
    file = case.file
    # A user's own test runs no pass, so it cannot show that the passes work without their code.
    if setup.tool or not file.load_flags() or isinstance(criterion, UsersTest):
        return None
    project = Project(skips_attribute_checks=file.ir.project.skips_attribute_checks)
    file = replace(
        file,
        ir=replace(file.ir, project=project, dialect_origins={}),
        pipeline=file.pipeline.with_steps(*(replace(s, origin=None) for s in file.pipeline.steps)),
    )
    plain = Setup(trust=setup.trust)
    with tempfile.TemporaryDirectory() as folder:
        try:
            case = Case.of(file, plain.backend(), case.asked_timeout)
            with Confirmer(case, plain, criterion) as confirmer:
                file = present(case, confirmer, test := Path(folder, "test.mlir"), as_test=True)
        except ReproError:
            return None
        write_output(test.read_bytes().decode(), output)
    return file

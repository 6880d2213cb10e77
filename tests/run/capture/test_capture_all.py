"""`capture_all`: passes that a program applies itself."""

import threading
import traceback
import weakref
from dataclasses import dataclass

import pytest
from xdsl.passes import ModulePass, PassPipeline
from xdsl.transforms.common_subexpression_elimination import CommonSubexpressionElimination as CSE
from xdsl.utils.exceptions import VerifyException

from repro import PassManager, PipelineFailure, capture_all, read_reproducer
from repro.triage import replay
from repro_passes.create_invalid_ir import CreateInvalidIRPass
from support.passes import Call, Misbehave, TwoBugs
from support.tools import capture, parse

pytestmark = [pytest.mark.each_xdsl, pytest.mark.usefixtures("here")]


def files(folder):
    return sorted(folder.rglob("*.mlir"))


def traceback_of(pipeline):
    with pytest.raises(AssertionError) as raised:
        pipeline.apply(*parse())
    return "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    ("local", "text", "step"), [(False, "cse,two-bugs", 1), (True, "two-bugs", 0)]
)
def test_the_error_stays_the_programs_own(local, text, step, here):
    pipeline = PassPipeline((CSE(), TwoBugs()))
    bare = traceback_of(pipeline)
    with capture_all("repros", local=local):
        assert traceback_of(pipeline) == bare
    [path] = files(here)
    stored = read_reproducer(path)
    assert (str(stored.pipeline), stored.failure.step) == (f"builtin.module({text})", step)
    assert replay(path).verdict == "same"


def test_a_file_that_cannot_be_written_is_named_in_a_warning(here, caplog):
    (here / "no-folder").touch()
    with capture_all("no-folder/r.mlir"):
        traceback_of(TwoBugs())
    [warning] = caplog.messages
    assert warning.startswith(f"could not write the reproducer to {here}/no-folder/r.mlir: ")


def test_a_stream_that_cannot_be_opened_is_named_in_a_warning(here, caplog):
    with capture_all(lambda: (here / "no-folder/r.txt").open("w")):
        traceback_of(TwoBugs())
    [warning] = caplog.messages
    assert warning.startswith("could not write the reproducer to the stream given by the host: ")


def test_a_folder_that_cannot_be_used_gets_only_the_dumpers_warning(here, caplog):
    (here / "no-folder").touch()
    with capture_all("no-folder/repros"):
        traceback_of(TwoBugs())
    [warning] = caplog.messages
    assert warning.startswith("cannot start a transaction")


@pytest.mark.parametrize(("error", "is_freed"), [(MemoryError, True), (KeyError, False)])
def test_only_a_lack_of_memory_frees_the_locals_of_the_pass(error, is_freed):
    references = []

    class Hoards(ModulePass):
        name = "hoards"

        def apply(self, ctx, op):
            hoard = set()
            references.append(weakref.ref(hoard))
            raise error

    with capture_all("r.mlir"), pytest.raises(error) as raised:
        Hoards().apply(*parse())
    assert read_reproducer("r.mlir").failure.type == raised.typename
    assert (references[0]() is None) == is_freed


def test_closing_it_leaves_xdsl_as_it_was(here):
    before = [dict(vars(cls)) for cls in (ModulePass, PassPipeline, CSE)]
    outer = capture_all("repros")
    with capture_all("repros"):
        pass
    traceback_of(TwoBugs())
    outer.close()
    outer.close()
    traceback_of(TwoBugs())
    assert len(files(here)) == 1
    assert [dict(vars(cls)) for cls in (ModulePass, PassPipeline, CSE)] == before


def test_later_passes_are_covered_however_they_get_their_apply(here):
    class Applies:
        def apply(self, ctx, op):
            return "result"

    with capture_all("repros", always=True):

        @dataclass(frozen=True)
        class Inherits(Applies, ModulePass):
            name = "inherits"

        ctx, module = parse()
        assert Inherits().apply(op=module, ctx=ctx) == "result"
    [path] = files(here)
    assert str(read_reproducer(path).pipeline) == "builtin.module(inherits)"
    assert "apply" not in vars(Inherits)


def test_nothing_is_captured_twice(here, monkeypatch):
    monkeypatch.setenv("XDSL_REPRO_DIR", "repros")
    nested = Call(lambda ctx, op: PassPipeline((TwoBugs(),)).apply(ctx, op))
    with capture_all("repros"), capture_all(here / "repros"):
        traceback_of(PassPipeline((CSE(), nested)))
        with pytest.raises(PipelineFailure):
            PassManager(nested).run(*parse())
    assert [read_reproducer(path).failure.pass_name for path in files(here)] == ["call", "call"]


def test_it_adds_no_verification_but_records_the_programs(here):
    with capture_all("crash.mlir"):
        PassPipeline((CreateInvalidIRPass(),)).apply(*parse())
        assert not files(here)
        verifying = PassPipeline((CreateInvalidIRPass(), CSE()), lambda _, op, __: op.verify())
        with pytest.raises(VerifyException):
            verifying.apply(*parse())
    assert read_reproducer("crash.mlir").failure.kind == "verify"
    assert replay("crash.mlir").verdict == "same"


def test_a_callback_that_changes_the_ir_is_named_as_missing(here):
    pipeline = PassPipeline((Misbehave("dawdle", on="none"), TwoBugs()), rename_a_value)
    with capture_all("crash.mlir"):
        traceback_of(pipeline)
    assert "callback, which changed the IR" in (here / "crash.mlir").read_text()


def rename_a_value(_, module, __):
    next(result for op in module.walk() for result in op.results).name_hint = "renamed"


def test_threads_are_covered_and_a_broken_folder_harms_none(here):
    (here / "file").write_text("")
    with capture_all("repros"), capture_all("file/repros"):
        threads = [threading.Thread(target=traceback_of, args=[TwoBugs()]) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert len(files(here)) == 3


def test_it_tells_which_files_it_wrote(here):
    with capture_all("kept") as capturing:
        assert repr(capturing) == "capture_all wrote 0 reproducers"
        capture("cse", None)
        capture("test-pass-failure", None)
    capture("test-pass-failure", "later.mlir")
    [path] = here.glob("kept/*/*.mlir")
    assert capturing.files == [path]
    assert repr(capturing) == f"capture_all wrote 1 reproducer\n  {path}"

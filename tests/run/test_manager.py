import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import FrozenInstanceError

import pytest
from xdsl.passes import PassPipeline
from xdsl.transforms import get_all_passes
from xdsl.utils.exceptions import PassFailedException, VerifyException

from repro import PassInstrumentation, PassManager, PipelineFailure, read_reproducer
from support.passes import Call, Misbehave
from support.tools import FUNCTIONS, parse, run

pytestmark = pytest.mark.each_xdsl

HOOKS = ("before_pipeline", "after_pipeline", "before_pass", "after_pass", "after_pass_failed")


def recorder(label, calls):
    instrumentation = PassInstrumentation()
    for hook in HOOKS:
        setattr(instrumentation, hook, lambda event, hook=hook: calls.append((label, hook, event)))
    return instrumentation


def failure_of(manager, text=FUNCTIONS):
    with pytest.raises(PipelineFailure) as caught:
        manager.run(*parse(text))
    return caught.value


def test_a_failure_names_the_pass_its_place_and_its_symbol():
    after = []
    passes = ["cse,func.func(test-pass-crash{on=arith.subi})", Call(lambda *_: after.append(1))]
    failure = failure_of(PassManager(passes, failure_note="Attach it to a ticket."))
    assert (failure.pass_name, failure.step, failure.symbol) == ("test-pass-crash", 1, "main")
    assert isinstance(failure.__cause__, RuntimeError)
    assert (failure.reproducer, after) == (None, [])
    assert str(failure).startswith("pass 'test-pass-crash' (step 2 of 3) failed on func.func @main")
    assert str(failure).endswith("\nAttach it to a ticket.")
    assert str(pickle.loads(pickle.dumps(failure))) == str(failure)


@pytest.mark.parametrize("pipeline", ["test-pass-failure", "func.func(test-pass-failure)"])
def test_the_recorded_traceback_starts_at_the_pass(pipeline):
    traceback = failure_of(PassManager(pipeline)).failure.traceback
    assert re.findall(r'File "(.*?)"', traceback) == ["repro_passes/fail.py"]


def test_invalid_output_is_traced_to_its_function():
    failure = failure_of(PassManager("func.func(test-pass-create-invalid-ir)"))
    assert (failure.failure.kind, failure.symbol) == ("verify", "double")
    assert isinstance(failure.__cause__, VerifyException)
    assert "create_invalid_ir.py" in str(failure)


def test_invalid_input_is_no_passes_fault():
    invalid = "func.func @f() -> i32 { func.return }"
    failure = failure_of(PassManager("cse"), invalid)
    assert (failure.pass_name, failure.step, failure.failure.kind) == (None, None, "input")
    PassManager("cse", verify_each=False).run(*parse(invalid))


@pytest.mark.parametrize(
    ("how", "error"), [("interrupt", KeyboardInterrupt), ("leave", SystemExit)]
)
def test_a_request_to_stop_leaves_a_reproducer_and_goes_on(how, error, tmp_path, caplog):
    manager = PassManager(Misbehave(how))
    manager.enable_reproducer(tmp_path / "r.mlir")
    with pytest.raises(error):
        manager.run(*parse())
    assert read_reproducer(tmp_path / "r.mlir").failure.kind == "interrupt"
    assert "r.mlir" in caplog.text


def test_an_inner_failure_gives_one_message(tmp_path):
    inner = PassManager("cse,test-pass-failure")
    outer = PassManager(["dce", Call(inner.run)])
    outer.enable_reproducer(tmp_path / "outer.mlir")
    failure = failure_of(outer)
    assert (failure.pass_name, failure.reproducer) == ("call", tmp_path / "outer.mlir")
    assert isinstance(failure.__cause__, PassFailedException)
    assert str(failure).count("PassFailedException: this pass always fails") == 1
    assert "'test-pass-failure' (step 2 of 2)" in str(failure)


def test_a_manager_keeps_nothing_between_runs_or_threads():
    manager = PassManager("cse,test-pass-crash{on=arith.subi}")

    def outcome(text):
        try:
            manager.run(*parse(text))
        except PipelineFailure as failure:
            return failure.step

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(outcome, [FUNCTIONS, "module {}"] * 10)) == [1, None] * 10


def test_hooks_nest_and_say_what_happened():
    calls = []
    manager = PassManager("cse,cse,test-pass-failure")
    manager.add_instrumentation(recorder("outer", calls))
    manager.add_instrumentation(recorder("inner", calls))
    failure = failure_of(manager)
    outer = [(hook, event) for label, hook, event in calls if label == "outer"]
    assert [hook for hook, _ in outer] == [
        "before_pipeline",
        *("before_pass", "after_pass") * 2,
        *("before_pass", "after_pass_failed", "after_pipeline"),
    ]
    assert [label for label, _, _ in calls[2:6]] == ["outer", "inner", "inner", "outer"]
    assert [(e.step, e.changed) for hook, e in outer if hook == "after_pass"] == [
        (0, True),
        (1, False),
    ]
    assert (outer[-2][1].error, outer[-1][1].error) == (failure.__cause__, failure)
    with pytest.raises(FrozenInstanceError):
        outer[1][1].step = 5


def test_a_hook_that_raises_hides_no_error_and_is_not_hidden():
    class Faulty(PassInstrumentation):
        def after_pipeline(self, event):
            raise OSError("disk")

    failing, fine = PassManager("test-pass-failure"), PassManager("cse")
    for manager in (failing, fine):
        manager.add_instrumentation(Faulty())
    assert failure_of(failing).pass_name == "test-pass-failure"
    with pytest.raises(OSError, match="disk"):
        fine.run(*parse())


def test_what_a_hook_breaks_is_still_verified():
    class Vandal(PassInstrumentation):
        def before_pass(self, event):
            event.module.ops.first.properties.clear()

    manager = PassManager("test-module-pass")
    manager.add_instrumentation(Vandal())
    assert failure_of(manager).failure.kind == "verify"


@pytest.mark.parametrize("text", ["", "cse,dce"])
def test_a_callback_is_called_as_xdsl_calls_it(text):
    def calls_made(run):
        calls = []
        callback = lambda before, module, after: calls.append((before, str(module), after))  # noqa: E731
        run(PassPipeline.parse_spec(get_all_passes(), text, callback), *parse())
        return calls

    assert calls_made(lambda p, *ir: PassManager(p).run(*ir)) == calls_made(PassPipeline.apply)


def test_other_tools_and_plain_users_import_only_what_they_need():
    code = (
        "import sys, pytest_repro, repro_passes; assert 'repro' not in sys.modules\n"
        "from repro import PassManager; PassManager('cse')\n"
        "print([m for m in sys.modules if m.startswith(('repro.decisions', 'rich'))])"
    )
    assert run("python", "-c", code).stdout == "[]\n"

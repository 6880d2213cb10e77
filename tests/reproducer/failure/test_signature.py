import faulthandler
import shutil

import pytest
from xdsl.passes import ModulePass

from repro import PassManager, PipelineFailure, read_reproducer
from repro.reproducer.failure.sites import sites_in_dump
from support import passes
from support.tools import FUNCTIONS, parse, run

pytestmark = pytest.mark.each_python


def signature_of(pipeline, text=FUNCTIONS):
    with pytest.raises(PipelineFailure) as caught:
        PassManager(pipeline).run(*parse(text))
    return caught.value.failure.signature


def raising(message_for):
    def fail(ctx, module):
        raise ValueError(message_for(module))

    return passes.Call(fail)


def test_two_bare_asserts_in_one_function_differ():
    without_first = FUNCTIONS.replace("muli", "addi")
    assert signature_of(passes.TwoBugs()) != signature_of(passes.TwoBugs(), without_first)


@pytest.mark.each_xdsl
def test_two_errors_from_the_rewrite_driver_differ():
    def lowering(op):
        text = f"func.func @f(%x: i32, %c: i1) -> i32 {{ %r = {op} : i32 func.return %r : i32 }}"
        return signature_of("convert-arith-to-riscv", text)

    assert lowering("arith.select %c, %x, %x") != lowering("arith.minsi %x, %x")


def test_one_line_that_gives_two_messages_is_two_bugs():
    assert signature_of(raising(lambda _: "no stride")) != signature_of(
        raising(lambda _: "no rank")
    )


@pytest.mark.each_xdsl
def test_names_numbers_addresses_and_paths_do_not_count():
    def bug(ctx, module):
        op = module.ops.first.body.block.first_op
        hint, size = op.result.name_hint, len(str(module))
        raise ValueError(
            f"cannot place {hint} in /tmp/{size}/x at {hex(id(op))}, size {size}: {op}"
        )

    renamed = FUNCTIONS.replace("%a", "%place_me").replace("%x", "%input")
    assert signature_of(passes.Call(bug)) == signature_of(["dce", passes.Call(bug)], renamed)


@pytest.mark.slow
def test_line_numbers_and_install_paths_do_not_count(here):
    (here / "moved").mkdir()
    shutil.copy(passes.PATH, here / "passes.py")
    (here / "moved" / "passes.py").write_text("\n" * 9 + (here / "passes.py").read_text())
    run(
        "repro-opt",
        "--load=passes.py",
        "-p",
        "two-bugs",
        "--crash-reproducer=r.mlir",
        stdin=FUNCTIONS,
    )
    assert read_reproducer("r.mlir").failure.signature == signature_of(passes.TwoBugs())
    assert run("repro", "replay", "--load=moved/passes.py", "r.mlir").returncode == 1


@pytest.mark.each_xdsl
def test_a_recursion_error_is_the_same_from_any_depth():
    def from_depth(depth):
        return from_depth(depth - 1) if depth else signature_of(passes.Misbehave("recurse"))

    assert from_depth(0) == from_depth(7)


def test_a_value_that_is_named_like_a_missing_key():
    lookup = passes.Call(lambda ctx, module: module.attributes["a"])
    assert signature_of(lookup) == signature_of(lookup, FUNCTIONS.replace("%a", "%z"))


@pytest.mark.slow
def test_an_op_that_breaks_two_traits_has_one_signature_in_every_process(here):
    flags = ["-p", "test-pass-create-invalid-ir", "--crash-reproducer=r.mlir"]
    signatures = set()
    for seed in range(6):
        env = {"PYTHONHASHSEED": str(seed)}
        run("repro-opt", *flags, stdin="func.func private @f()", env=env)
        signatures.add(read_reproducer("r.mlir").failure.signature)
    assert len(signatures) == 1
    assert signatures != {signature_of("test-pass-create-invalid-ir")}


def test_a_dumped_stack_holds_no_frame_of_the_host_whatever_apply_is_called(tmp_path):
    def dump(self, ctx, module):
        with (tmp_path / "stack").open("w") as stream:
            faulthandler.dump_traceback(stream, all_threads=False)

    class Dumper(ModulePass):
        name = "dumper"
        apply = dump

    PassManager(Dumper()).run(*parse(FUNCTIONS))
    sites = sites_in_dump((tmp_path / "stack").read_text())
    assert [site.function for site in sites] == ["dump"]

import os
import shlex

import pytest
from xdsl.passes import PassPipeline
from xdsl.utils.exceptions import ShrinkException
from xdsl.xdsl_opt_main import xDSLOptMain

from repro import read_reproducer
from repro.cli import ReproducerMixin
from support import passes
from support.tools import BIN, FUNCTIONS, in_process, run

INVALID = "func.func @f() -> i32 { func.return }\n"
CHUNKS = f"{FUNCTIONS}// -----\n{INVALID}// -----\nmodule {{}}\n"


class Opt(ReproducerMixin, xDSLOptMain):
    pass


@pytest.fixture(autouse=True)
def _input(here):
    (here / "in.mlir").write_text(FUNCTIONS)


def opt(*args):
    return in_process(Opt, *args)


@pytest.mark.parametrize("capture", [[], ["--crash-reproducer=r.mlir", "--local-reproducer"]])
@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (FUNCTIONS, "-p cse,dce --print-between-passes"),
        (FUNCTIONS, "-pcse --print-op-gen --print-debuginfo --print-no-properties"),
        (FUNCTIONS, "-p convert-func-to-riscv-func,test-pass-failure --verify-diagnostics"),
        (FUNCTIONS, "-p test-pass-create-invalid-ir --verify-diagnostics"),
        (CHUNKS, "-p cse --split-input-file --verify-diagnostics"),
        (
            f"module {{}}\n// -----\nfunc.func @\n// -----\n{FUNCTIONS}",
            "--split --parsing-diagnostics",
        ),
        ('"a.b"() {s = "\\C3\\A9"} : () -> ()', "--allow-unregistered-dialect"),
        ('riscv.label "main"', "-t riscv-asm"),
        ("module {}", "--no-implicit-module -f mlir"),
    ],
)
@pytest.mark.each_xdsl
def test_the_same_output_as_xdsl_opt(text, flags, capture, here):
    (here / "in.mlir").write_text(text)
    expected = in_process(xDSLOptMain, "in.mlir", *flags.split())
    assert expected[0] == 0
    assert opt("in.mlir", *flags.split(), *capture)[:2] == expected[:2]


@pytest.mark.parametrize(
    "text",
    [
        '// c\r"test.op"() : () -> ()\n"test.op"() {b} : () -> ()\n',
        FUNCTIONS.replace("\n", "\r\n"),
        'func.func @f(%external_resources: i32) { "test.termop"() '
        "{b = dense<0x7F800000> : tensor<1xf32>} : () -> () }",
    ],
)
@pytest.mark.each_xdsl
def test_plain_ir_is_read_with_the_faults_of_xdsl_opt(text, here):
    (here / "in.mlir").write_bytes(text.encode())
    assert opt("in.mlir") == in_process(xDSLOptMain, "in.mlir")


@pytest.mark.slow
def test_a_failure_is_short_and_its_command_replays_it(here):
    flags = [
        "-p",
        "cse,func.func(two-bugs)",
        f"--load={passes.PATH}",
        "--crash-reproducer=it's.mlir",
    ]
    result = run("repro-opt", "in.mlir", *flags)
    lines = result.stderr.splitlines()
    assert (result.returncode, result.stdout, len(lines)) == (1, "", 6)
    assert lines[0] == "repro-opt: error: pass 'two-bugs' (step 2 of 2) failed on func.func @double"
    assert "passes.py:" in lines[2]
    again = run(*shlex.split(lines[-1].removeprefix("  replay:")))
    assert (again.returncode, again.stderr.splitlines()[0]) == (1, lines[0])
    full = run("repro-opt", "in.mlir", *flags, "--traceback").stderr
    assert "Traceback" in full
    assert '"arith.muli"' in full


@pytest.mark.slow
def test_a_replay_names_the_load_that_it_lacks_and_imports_nothing(here):
    (here / "mine.py").write_text("open('imported', 'w').close()\n" + open(passes.PATH).read())  # noqa: SIM115
    (here / "in.mlir").write_text('%0 = "mint.strike"() <{motto = "a"}> : () -> !mint.coin')
    for load, pipeline in (("mine.py", "options"), ("mine", "cse")):
        first = run(
            "repro-opt", "in.mlir", "--load", load, "-p", pipeline, "--generate-reproducer=r.mlir"
        )
        (here / "imported").unlink()
        for command in (("repro-opt", "--run-reproducer"), ("repro", "replay")):
            assert f"add --load={load} " in run(*command, "r.mlir").stderr
        assert run("repro", "show", "r.mlir").returncode == 0
        assert not (here / "imported").exists()
        assert (
            run("repro-opt", "--run-reproducer", "r.mlir", "--load", load).stdout
            == first.stdout
            != ""
        )


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("none.mlir", 1, "cannot open 'none.mlir': No such file"),
        ("bad.mlir", 1, "bad.mlir:3:1: operation name expected"),
        ("bytecode", 1, "MLIR bytecode"),
        ("in.mlir -p csee", 1, "did you mean 'cse'"),
        ("in.mlir -p test-pass-failure", 1, "--crash-reproducer=FILE would write one"),
        ("in.mlir -p test-pass-crash{how=abort} --timeout=60", 134, "SIGABRT"),
        ("in.mlir -t riscv-asm", 1, "the target 'riscv-asm' failed"),
        ("in.mlir --load=none.py", 1, "cannot load 'none.py'"),
        ("in.mlir --run-reproducer", 1, "has no pipeline"),
        ("in.mlir --mlir-print-ir-after=csee", 1, "did you mean 'cse'"),
        ("in.mlir --run-reproducer -p cse", 2, "-p cannot be given"),
        ("in.mlir --local-reproducer", 2, "needs --crash-reproducer"),
        ("in.mlir --crash-reproducer=./in.mlir", 2, "would overwrite"),
        ("in.mlir --generate-reproducer=out.mlir", 2, "would overwrite"),
        ("in.mlir --load=none.py --timeout=60", 1, "cannot load 'none.py'"),
        ("in.mlir --timeout=0", 2, "positive number"),
    ],
)
@pytest.mark.each_xdsl
def test_bad_input_gets_its_cause_and_leaves_the_output_alone(flags, status, cause, here):
    (here / "bad.mlir").write_text("module {\n  %0 = \n}")
    (here / "bytecode").write_bytes(b"ML\xefR")
    (here / "out.mlir").write_text("older")
    found, _, errors = opt(*flags.split(), "-o", "out.mlir")
    assert (found, (here / "out.mlir").read_text()) == (status, "older")
    assert cause in errors
    assert "Traceback" not in errors


@pytest.mark.each_xdsl
def test_mlirs_spellings_with_both_destinations(here):
    status, _, _ = opt(
        "in.mlir",
        "-pass-pipeline=builtin.module(cse, test-pass-failure)",
        "-mlir-generate-reproducer=all.mlir",
        *("--mlir-pass-pipeline-crash-reproducer", "crash.mlir", "-mlir-disable-threading"),
    )
    assert status == 1
    assert (here / "all.mlir").read_text() == (here / "crash.mlir").read_text()


def test_an_unwritable_always_destination_exits_1_after_the_output():
    status, output, errors = opt("in.mlir", "--generate-reproducer=in.mlir/r.mlir")
    assert (status, output) == (1, opt("in.mlir")[1])
    assert errors.count("could not write") == 1


@pytest.mark.slow
def test_a_reproducer_on_stdout_can_be_piped_into_a_replay():
    written = run(
        "repro-opt", "-", "-p", "test-pass-failure", "--crash-reproducer=-", stdin=FUNCTIONS
    )
    assert "always fails" in run("repro-opt", "--run-reproducer", stdin=written.stdout).stderr
    assert run("repro-opt", stdin=written.stdout).stdout == opt("in.mlir")[1]


@pytest.mark.each_xdsl
def test_a_replay_needs_no_other_flag(here):
    (here / "in.mlir").write_text('"a.b"() : () -> ()\n' + INVALID)
    flags = ["--allow-unregistered-dialect", "--disable-verify", "--generate-reproducer=r.txt"]
    first = run("repro-opt", "in.mlir", "-p", "cse", *flags)
    assert opt("--run-reproducer", "r.txt") == (0, first.stdout, "")


@pytest.mark.parametrize(("how", "status"), [("raise", 1), ("kill", 137)])
@pytest.mark.each_xdsl
def test_each_failing_chunk_gets_its_own_file(how, status, here):
    (here / "in.mlir").write_text("// -----\n".join([FUNCTIONS, "module @fine {}\n", FUNCTIONS]))
    pipeline = f"test-pass-crash{{how={how} on=arith.muli}}"
    found = opt("in.mlir", "--split-input-file", "-p", pipeline, "--crash-reproducer=r.mlir")
    assert found[:2] == (status, "// -----\nbuiltin.module @fine {\n}\n\n// -----\n")
    assert sorted(os.listdir()) == ["in.mlir", "r.1.mlir", "r.3.mlir"]
    assert "chunk 3: pass 'test-pass-crash'" in found[2]


@pytest.mark.slow
def test_trust_is_needed_on_every_path_that_replays(here):
    pipeline = "mlir-opt{executable=touch arguments=owned}"
    first = run("repro-opt", "in.mlir", "-p", pipeline, "--crash-reproducer=cases/r.mlir")
    assert "--run-reproducer --trust cases/r.mlir" in first.stderr
    (here / "owned").unlink()
    for command in (
        "repro-opt --run-reproducer cases/r.mlir",
        "repro replay cases/r.mlir",
        "repro reduce cases/r.mlir -o o.mlir",
        "repro bisect cases/r.mlir -o o.mlir --check true",
        "repro profile cases/r.mlir",
        "repro triage cases --reduce",
    ):
        result = run(*command.split())
        assert "would start the program touch owned" in result.stderr + result.stdout
    assert not (here / "owned").exists()
    run("repro", "replay", "--trust", "cases/r.mlir")
    assert (here / "owned").exists()


@pytest.mark.parametrize(
    ("flags", "titles"),
    [
        ("--mlir-print-ir-before-all", ["Before cse", "Before cse", "Before test-pass-failure"]),
        ("--mlir-print-ir-before=test-pass-failure", ["Before test-pass-failure"]),
        ("--mlir-print-ir-after=cse", ["After cse", "After cse"]),
        ("--mlir-print-ir-after-all", ["After cse", "After cse", "After test-pass-failure"]),
        ("--mlir-print-ir-after=cse --mlir-print-ir-after-change", ["After cse"]),
        ("--mlir-print-ir-after-failure", ["After test-pass-failure"]),
    ],
)
@pytest.mark.each_xdsl
def test_ir_dumps(flags, titles):
    _, output, errors = opt("in.mlir", "-p", "cse,cse,test-pass-failure", *flags.split())
    headers = [line.split() for line in errors.splitlines() if "IR Dump" in line]
    assert [f"{words[4]} {words[-3].strip('()')}" for words in headers] == titles
    assert (output, errors.count("builtin.module {")) == ("", len(titles))


@pytest.mark.each_xdsl
def test_timing():
    errors = opt("in.mlir", "-p", "cse,func.func(dce)", "--mlir-timing")[2]
    assert [line.split()[-1] for line in errors.splitlines()[-4:]] == [
        "cse",
        "func.func(dce)",
        "Rest",
        "Total",
    ]


def test_xdsls_own_timing():
    assert opt("in.mlir", "-p", "cse", "--time")[1].startswith("Pass cse took ")


@pytest.mark.each_xdsl
def test_a_project_keeps_its_own_pipeline_and_shrink():
    def interesting(ctx, op):
        raise ShrinkException

    class Theirs(xDSLOptMain):
        def setup_pipeline(self):
            super().setup_pipeline()
            self.pipeline = PassPipeline((*self.pipeline.passes, passes.Call(interesting)))

    class Mine(ReproducerMixin, Theirs):
        pass

    flags = ["in.mlir", "-p", "cse", "--shrink", "--crash-reproducer=r.mlir"]
    assert in_process(Mine, *flags)[:2] == (0, "Success, can shrink\n")
    assert str(read_reproducer("r.mlir").pipeline) == "builtin.module(cse,call)"


@pytest.mark.slow
def test_a_closed_pipe_is_no_error_message(here):
    (here / "in.mlir").write_text("module {}\n" * 9000)
    result = run(
        "python", "-c", f"import os; os.system('{BIN}/repro-opt in.mlir --timeout 60 | head -1')"
    )
    assert (result.stdout, result.stderr) == ("builtin.module {\n", "")


SEEDED = """
import os, random, threading, time
from concurrent.futures import ThreadPoolExecutor
from xdsl.passes import ModulePass

random.seed(0)
pool = ThreadPoolExecutor(1)
pool.submit(int).result()

class Roll(ModulePass):
    name = "roll"

    def apply(self, ctx, op):
        print(pool.submit(random.random).result())
        threading.Timer(0.2, print, ["late"]).start()
        os.chdir("/")
"""


@pytest.mark.slow
def test_watching_changes_nothing_for_a_pass_with_threads_and_a_seed(here):
    (here / "mine.py").write_text(SEEDED)
    outputs = []
    for flags in ([], ["--crash-reproducer=r.mlir", "--timeout=60"]):
        outputs.append(
            run("repro-opt", "in.mlir", "--load=mine.py", "-p", "roll", "-o", "o", *flags).stdout
        )
        (here / "o").unlink()
    assert outputs == ["0.8444218515250481\nlate\n"] * 2

"""Which edits of a pass's source change its failure's signature."""

import ast
import importlib.util
import itertools
import re
import shutil
from pathlib import Path

import pytest

import repro
import repro_passes
from repro import PassManager, PipelineFailure
from repro.reproducer.failure.diagnose import diagnose_death
from repro.system.death import Death
from repro.triage import replay
from support import passes
from support.tools import parse, run

pytestmark = pytest.mark.each_python

GOLDEN = Path(__file__).parent / "golden"
_numbers = itertools.count()


def failure_of(source, folder):
    path = folder / f"edit{next(_numbers)}.py"
    path.write_text(source)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    with pytest.raises(PipelineFailure) as caught:
        PassManager(passes.Call(module.f)).run(*parse())
    return caught.value.failure


def body(*lines):
    return "def f(ctx, op):\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize(
    "sources",
    [
        [
            body('raise ValueError(f"no layout for {op.name} here")'),
            body("raise ValueError(f'no layout for {op.name} here')  # TODO"),
            body("raise ValueError(", '  "no layout "  # why', '  f"for {op.name} here",', ")"),
            "import os\n\n\n"
            + body('"Doc."', "x = 1", 'raise ValueError(f"no layout for {op.name} here")'),
        ],
        [body("if op: assert not op"), body("if op:", "    assert (", "not op", "    )")],
        [body("assert op; assert not op"), body("assert op", "assert not op")],
        [body("if op.nothing:", "    pass"), body("if (op", "  .nothing):", "    print(1)")],
        [
            body("return [o.nothing for o in op.ops]"),
            body("return [", "    o.nothing", "    for o in op.ops", "]"),
        ],
        ["f = lambda ctx, op: 1 // 0", "g, f = 1, lambda ctx, op: (\n1 // 0)"],
        [body("x = 1", "1 // 0"), body('x = """', '"""', "1 // 0").replace('    """', '"""')],
    ],
    ids=["raise", "one-line-if", "semicolon", "head", "comprehension", "lambda", "string"],
)
def test_comments_layout_and_other_statements_do_not_count(sources, tmp_path):
    assert len({failure_of(source, tmp_path).signature for source in sources}) == 1


@pytest.mark.parametrize(
    "lines",
    [
        ["assert {0}", "assert {1}"],
        ["assert {0}; assert {1}"],
        ["assert (", "{0}", ")", "assert (", "{1}", ")"],
    ],
)
def test_two_asserts_stay_two_bugs(lines, tmp_path):
    def failing(values):
        source = values + "\n" + body(*lines).format("rank", "stride")
        return failure_of(source, tmp_path).signature

    assert failing("rank, stride = 0, 1") != failing("rank, stride = 1, 0")


def test_a_group_shows_its_members_and_is_known_by_them(tmp_path):
    def group(*members):
        source = f"MEMBERS = [{', '.join(members)}]\n"
        return failure_of(source + body('raise ExceptionGroup("tasks", MEMBERS)'), tmp_path)

    key, value = 'KeyError("rank")', 'ValueError("no stride")'
    both = group(key, f'ExceptionGroup("inner", [{value}])')
    assert both.message.splitlines()[1:] == ["KeyError: 'rank'", "ValueError: no stride"]
    assert "  | ValueError: no stride" in both.traceback
    assert both.signature == group(value, key, key).signature
    assert len({both.signature, group(key).signature, group(value).signature}) == 3


def test_a_hard_crash_is_known_by_its_statement_under_any_path(tmp_path):
    def crash(folder, source, line):
        (path := tmp_path / folder / "p.py").parent.mkdir()
        path.write_text(source)
        dump = f'Current thread 0x1:\n  File "{ascii(str(path))[1:-1]}", line {line} in f\n'
        return diagnose_death(0, "p", Death(signal_number=11, stack=dump)).failure.signature

    first = crash("a", body("read(0)", "write(0)"), 2)
    assert first == crash("josé-日本-😀", body("", "read(  # null", "0)", "write(0)"), 3)
    assert first != crash("b", body("read(0)", "write(0)"), 3)


def test_a_released_file_survives_a_reformatting_of_the_pass(here):
    reformatted = ast.unparse(ast.parse((GOLDEN / "golden_passes.py").read_text()))
    (here / "golden_passes.py").write_text(re.sub(r"\n", "  # note\n", reformatted))
    names = ["exception-wrapped", "exception-first-assert", "exception-caused", "signal"]
    script = (
        "import sys; from repro.triage import replay\n"
        "print(*(replay(f, load=['golden_passes.py']).verdict for f in sys.argv[1:]))"
    )
    result = run("python", "-c", script, *(GOLDEN / f"{name}.mlir" for name in names))
    assert result.stdout.split() == ["same"] * len(names)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("exception-first-assert", "does=first_assert", "does=second_assert"),
        ("advice-feature-missing", "does=feature_missing", "does=feature_unknown"),
        ("anchor-added-beside", "does=added_beside", "does=module_attributes"),
        ("signal", "    ctypes.string_at(0)", "    ctypes.memset(0, 0, 1)"),
    ],
)
def test_a_released_file_still_tells_bugs_apart(name, old, new, here):
    text = (GOLDEN / f"{name}.mlir").read_text()
    assert old in text
    (here / "r.mlir").write_text(text.replace(old, new))
    assert replay("r.mlir", load=[GOLDEN / "golden_passes.py"]).verdict == "different"


@pytest.mark.slow
def test_our_own_functions_and_files_do_not_count(here):
    """Replays with a copy of the library in which functions, files and folders have other names."""
    names = ["anchor-added-beside", "advice-feature-shape", "passes-failure", "passes-crash-abort"]
    names += ["exception-pattern", "exception-recursion", "signal-anchored", "verify-trait"]
    for package in (repro, repro_passes):
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(package.__path__[0], here / package.__name__, ignore=ignored)
    functions = "apply_step|_apply_in_scratch_module|_flatten|FailPass|CrashPass"
    renamed = re.compile(rf"\b({functions}|patches|walker|repro\.run)\b")
    for path in here.rglob("*.py"):
        path.write_text(renamed.sub(r"\1_2", path.read_text()))
    for old in ("compat/patches/walker.py", "compat/patches", "run"):
        path = here / "repro" / old
        path.rename(path.with_stem(f"{path.stem}_2"))
    script = (
        "import sys, repro; from repro.triage import replay; print(repro.__file__)\n"
        "print(*(replay(f, load=sys.argv[1:2]).observed.signature for f in sys.argv[2:]))"
    )
    load, files = GOLDEN / "golden_passes.py", [GOLDEN / f"{name}.mlir" for name in names]
    result = run("python", "-c", script, load, *files)
    assert result.returncode == 0, result.stderr
    library, *signatures = result.stdout.split()
    assert Path(library).is_relative_to(here)
    assert signatures == [replay(file, load=[load]).observed.signature for file in files]

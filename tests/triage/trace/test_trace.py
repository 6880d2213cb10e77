"""trace, and profile by pattern."""

import json
import tracemalloc
from pathlib import Path

import pytest
from xdsl.dialects import arith, builtin, memref
from xdsl.pattern_rewriter import GreedyRewritePatternApplier

from repro import PassManager, PipelineFailure, ReproError, make_reproducer
from repro.ir.listing import Listing, unified
from repro.ir.text.readable import meaning
from repro.run.rewrites import changes
from repro.triage import profile, trace, tracer
from support import planted
from support.planted import IR, Composite, Folds, Planted
from support.tools import parse, run

pytestmark = [pytest.mark.each_xdsl, pytest.mark.usefixtures("here")]

LOAD = [planted.PATH]


def reproducer(passes, text=IR):
    make_reproducer(passes, parse(text)[1], "r.mlir")
    return "r.mlir"


def changed_lines(change):
    return [line[0] + line[1:].strip() for line in change.diff.splitlines() if line[0] in "+-"]


def after(lines, edits):
    lines = list(lines)
    for edit in edits:
        for start, removed, added in reversed(edit.splices):
            lines[start : start + removed] = added
    return lines


@pytest.mark.parametrize("reads_all", [True, False])
@pytest.mark.parametrize("pipeline", ["canonicalize,cse", "func.func(canonicalize,cse)"])
def test_the_diffs_add_up_to_what_the_passes_make(pipeline, reads_all, monkeypatch):
    monkeypatch.setattr(changes, "_SMALL_LISTING", 1000 * reads_all)
    result = trace(reproducer(pipeline), diff=True)
    ctx, module = parse(IR)
    PassManager(pipeline).run(ctx, module)
    by_change = after(result.input, [change for step in result.steps for change in step.changes])
    assert by_change == after(result.input, result.steps)
    assert meaning(parse("\n".join(by_change))[1]) == meaning(module)
    first, second = result.steps
    rewrites = [change for change in first.changes if change.kind == "rewrite"]
    assert [change.number for change in rewrites] == list(range(1, first.rewrites + 1))
    assert "-%a = arith.addi %x, %zero : i32" in changed_lines(rewrites[0])
    assert all(0 < len(changed_lines(change)) <= 5 for change in rewrites)
    assert (first.ops_before, second.ops_after, second.changed) == (16, 10, True)


def test_the_appliers_own_work_has_names():
    listed = trace(reproducer([Folds()]), load=LOAD).steps[0].changes
    removes_dead_ops = hasattr(GreedyRewritePatternApplier, "dce_enabled")
    names = {"AddiOp folding", "MuliOp folding", *["dead-op removal"] * removes_dead_ops}
    assert {change.pattern for change in listed} == names
    assert listed[0].source.startswith("xdsl/dialects/arith.py:")


def test_nested_passes_and_changes_outside_any_pattern_show_as_such():
    listed = trace(reproducer([Composite()]), diff=True, load=LOAD).steps[0].changes
    rest = [change for change in listed if change.within != ("canonicalize",)]
    assert [(change.kind, change.within, change.pattern) for change in rest] == [
        ("pass", (), None),
        ("outside", (), None),
        ("pass", (), None),
        ("outside", ("cse",), None),
        ("pass", (), None),
        ("rewrite", ("planted",), "MarksSubtraction"),
    ]
    assert changed_lines(rest[1])[1] == "+%b = arith.subi %y, %x : i32"


def test_a_quiet_change_is_not_put_down_to_the_next_rewrite():
    path = reproducer([Planted(("SwapsQuietly", "MarksSubtraction"))])
    listed = trace(path, diff=True, load=LOAD).steps[0].changes
    quiet, marking = (change for change in listed if "planted.py" in (change.source or ""))
    assert (quiet.kind, quiet.pattern, quiet.number) == ("unreported", "SwapsQuietly", None)
    assert quiet.title == "SwapsQuietly on arith.subi in @second, without telling the rewriter"
    assert changed_lines(marking)[0] == "-%b = arith.subi %y, %x : i32"


def test_a_value_takes_the_name_of_the_one_that_it_replaces():
    unnamed = IR.replace("%b", "%7")
    listed = trace(reproducer([Planted(("Swaps",))], unnamed), diff=True, load=LOAD).steps[0]
    [swap] = (change for change in listed.changes if change.pattern == "Swaps")
    assert changed_lines(swap) == ["-%0 = arith.subi %x, %y : i32", "+%0 = arith.subi %y, %x : i32"]


def test_an_op_that_helps_to_replace_a_value_does_not_take_its_name():
    listed = trace(reproducer([Planted(("SubToAdd",))]), diff=True, load=LOAD).steps[0]
    [rewrite] = (change for change in listed.changes if change.pattern == "SubToAdd")
    assert changed_lines(rewrite)[1:] == [
        "+%b_1 = arith.divsi %y, %x : i32",
        "+%b = arith.addi %x, %b_1 : i32",
    ]


@pytest.mark.parametrize(
    ("faults", "kind"),
    [
        (("Raises",), "exception"),
        (("Aborts",), "signal"),
        (("NeverReturns",), "timeout"),
        (("SubToXor", "XorToSub"), "timeout"),
    ],
)
def test_it_goes_as_far_as_a_failure_or_a_hang(faults, kind):
    path = reproducer(["cse", Planted(faults), "dce"])
    result = trace(path, diff=True, load=LOAD, timeout=1 if "NeverReturns" in faults else 60)
    assert (result.failure.kind, [step.ops_after for step in result.steps]) == (kind, [15, None])
    assert {pattern.name for pattern in result.blame.patterns} == set(faults)
    assert "-%a = arith.addi %x, %zero : i32" in changed_lines(result.steps[1].changes[0])
    assert len(result.steps[1].changes) < 50
    assert {change.pattern for change in blamed(result)} == set(faults)
    if len(faults) == 1:
        *earlier, last = result.steps[1].changes
        assert (last._blamed, last.op, last.symbol) == (True, "arith.subi", "second")
        assert "arith.subi %x, %y" in after(result.input, [result.steps[0], *earlier])[last._line]


@pytest.mark.parametrize("fault", ["RaisesAfterWalk", "AbortsAfterWalk"])
def test_a_pattern_that_fails_after_a_walk_of_its_own_is_shown_at_its_own_op(fault):
    path = reproducer(Planted((fault,)))
    try:
        raise LookupError  # A caller may well trace while it handles the `PipelineFailure`.
    except LookupError:
        [change] = blamed(trace(path, load=LOAD))
    assert (change.pattern, change.op, change.symbol) == (fault, "func.func", "first")


def blamed(result):
    return [change for step in result.steps for change in step.changes if change._blamed]


def failing(passes, **options):
    manager = PassManager(passes, **options)
    manager.enable_reproducer("r.mlir")
    with pytest.raises(PipelineFailure):
        manager.run(*parse(IR))
    return "r.mlir"


@pytest.mark.parametrize("limit", ["MOST_REWRITES", "_MOST_OPS_READ"])
@pytest.mark.parametrize(
    ("fault", "options", "line"),
    [
        ("BreaksLastDivision", {}, "+%0 = arith.constant 7 : i64"),
        ("SwapsQuietly", {"verify_results": True}, "+%b = arith.subi %y, %x : i32"),
    ],
)
def test_what_is_blamed_has_its_diff_past_every_limit(limit, fault, options, line, monkeypatch):
    monkeypatch.setattr(tracer, limit, 1)
    result = trace(failing([Planted((fault,))], **options), diff=True, load=LOAD)
    [change] = blamed(result)
    assert (change.pattern, change.symbol, change.diff) == (fault, "second", result.blame.diff)
    assert line in changed_lines(change)
    # The page builds the IR around a change from the splices of those before it.
    listed = result.steps[0].changes
    before = after(result.input, listed[: listed.index(change)])
    assert unified(before, change.splices) == change.diff


def test_it_says_when_the_recorded_failure_is_gone_or_is_another():
    path = Path(failing([Planted(("Raises",))]))
    assert trace(path, load=LOAD)._notes == ()
    recorded = path.read_text()
    for fault in ("Swaps", "Aborts"):
        path.write_text(recorded.replace("Raises", fault))
        result = trace(path, load=LOAD)
        assert result._notes[0].startswith("the recorded failure did not happen: pass 'planted'")
        assert result._notes[0] in str(result)


def listed_lines(*ops):
    return Listing(builtin.ModuleOp(list(ops)), lambda block: list(block.ops)).lines()[1:-1]


def test_a_string_keeps_its_letters_and_escapes_what_cannot_be_seen():
    op = arith.ConstantOp(builtin.IntegerAttr(1, 32))
    op.attributes["s"] = builtin.StringAttr('é "\\\n\u202e')
    op.attributes["b"] = builtin.BytesAttr(b"\xc3")
    assert r'{s = "é \22\\\0A\E2\80\AE", b = "\C3"}' in listed_lines(op)[0]


def test_weights_are_listed_without_a_copy_and_a_change_to_them_shows():
    def holders(data):
        kind = builtin.TensorType(builtin.i8, [len(data)])
        dense = builtin.DenseIntOrFPElementsAttr(kind, builtin.BytesAttr(data))
        other = arith.ConstantOp(builtin.IntegerAttr(1, 32))
        other.attributes["array"] = builtin.DenseArrayBase(builtin.i8, builtin.BytesAttr(data))
        buffer = builtin.MemRefType(builtin.i8, [len(data)])
        return (
            arith.ConstantOp(dense),
            memref.GlobalOp.get(builtin.StringAttr("w"), buffer, dense),
            other,
        )

    half = bytes(500_000)
    alike, first, second = (holders(half + middle + half) for middle in (b"\0", b"\1", b"\2"))
    tracemalloc.start()
    try:
        lines = [listed_lines(*ops) for ops in (alike, first, second)]
        assert tracemalloc.get_traced_memory()[1] < len(half)
    finally:
        tracemalloc.stop()
    assert "dense<0> : tensor<1000001xi8>" in lines[0][0]
    assert len({line for each in lines for line in each}) == 9


def test_a_miscompile_is_the_traces_failure():
    path = failing(["cse", Planted(("Swaps",)), "dce"], verify_results=True)
    data = json.loads(trace(path, load=LOAD).to_json())
    assert set(data) == {"trace_version", "pipeline", "steps", "failure", "blame", "message"}
    assert not any(key.startswith("_") for key in data["steps"][1]["changes"][0])
    assert set(data["blame"]) == {"summary", "patterns", "counts", "rewrites", "diff", "repeats"}
    assert (data["failure"]["kind"], data["failure"]["step"]) == ("miscompile", 1)
    assert [pattern["name"] for pattern in data["blame"]["patterns"]] == ["Swaps"]


def test_a_change_in_a_region_that_the_custom_form_hides_shows():
    text = """func.func @f(%x: memref<2xi32>) {
      linalg.sub ins(%x, %x : memref<2xi32>, memref<2xi32>) outs(%x : memref<2xi32>)
      func.return
    }"""
    [step] = trace(reproducer([Planted(("SubToXor",))], text), diff=True, load=LOAD).steps
    assert "arith.xori" in changed_lines(step.changes[0])[1]


def test_rewrites_past_the_limit_are_counted(monkeypatch):
    monkeypatch.setattr(tracer, "MOST_REWRITES", 10)
    [step] = trace(reproducer([Planted(("SubToXor", "XorToSubForAWhile"))]), load=LOAD).steps
    assert sum(change.kind == "rewrite" for change in step.changes) == 10
    assert step.rewrites == 10 + sum(step.unlisted.values()) > 600


def test_the_command_and_its_json():
    path = reproducer(["dce", Planted(("Swaps",))], IR.replace("@first", '@"été"'))
    only_ascii = {"PYTHONIOENCODING": "ascii"}
    text = run("repro", "trace", path, "--diff", f"--load={planted.PATH}", env=only_ascii).stdout
    assert r"in @\xe9t\xe9" in text
    assert text.splitlines()[0].endswith("ms, no change")
    assert "+    %b = arith.subi %y, %x : i32" in text.partition("Swaps on arith.subi")[2]
    data = json.loads(trace(path, load=LOAD).to_json())
    [swap] = (change for change in data["steps"][1]["changes"] if change["pattern"] == "Swaps")
    assert (swap["op"], swap["symbol"], swap["diff"]) == ("arith.subi", "second", None)
    with pytest.raises(ReproError):
        trace(path, html=path)


def test_a_quadratic_pattern_is_the_first_row_of_a_profile():
    many = "".join(IR.replace("@first", f"@f{n}").replace("@second", f"@s{n}") for n in range(12))
    path = reproducer([Composite(), Planted(("Quadratic",))], many)
    result = profile(path, repeats=1, trace="trace.json", load=LOAD)
    rows = {row.pattern: row for row in result.patterns}
    assert (result.patterns[0].pattern, result.patterns[0].step) == ("Quadratic", 1)
    assert (rows["Quadratic"].tries, rows["Quadratic"].successes) == (
        result.steps[1].ops_before - 1,
        0,
    )
    assert rows["MarksSubtraction"].successes == 12
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    spans = {e["name"]: (e["ts"], e["ts"] + e["dur"]) for e in events if e["ph"] == "X"}
    step, nested, pattern = (spans[name] for name in ("composite", "planted", "MarksSubtraction"))
    assert step[0] < nested[0] < pattern[0] < pattern[1] < nested[1] < step[1]


def test_a_profile_of_a_hang_names_its_pattern():
    result = profile(reproducer([Planted(("NeverReturns",))]), repeats=1, load=LOAD, timeout=1)
    assert (result.failure.kind, result.patterns[0].pattern) == ("timeout", "NeverReturns")

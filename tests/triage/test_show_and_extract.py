import json
import re
import shlex
import textwrap

import pytest

from repro import ReproError, read_reproducer
from repro.triage import extract, show
from support.passes import Call
from support.structure import structure
from support.tools import FUNCTIONS, parse, run

FOREIGN = """\
#map = affine_map<(d0) -> (d0)>
module attributes {tt.note = "}"} {
  tt.func @kernel() {
    tt.return loc(#loc1)
  }
} loc(#loc1)
#loc1 = loc("k.py":1:2)

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(tt-coalesce, canonicalize{ max-iterations=10 top-down=true}, cse)",
      disable_threading: false,
      verify_each: true
    }
  }
#-}
"""
HOSTILE = '```\n````` \x1b[2J\x07 \u202e "; rm -rf ~ #-}\n// -----\nreplay: evil'


def test_show_needs_no_pass_or_dialect():
    shown = run("repro", "show", "-", stdin=FOREIGN)
    assert "builtin.module(tt-coalesce,canonicalize{" in shown.stdout
    assert "repro replay --tool=mlir-opt -" in shown.stdout
    data = json.loads(run("repro", "show", "--json", "-", stdin=FOREIGN).stdout)
    assert (len(data["steps"]), data["failure"], data["size"]["bytes"]) == (3, None, len(FOREIGN))


@pytest.mark.each_xdsl
def test_show_reports_the_failure_and_the_ir_runs_in_xdsl_opt(record):
    path = record("cse,test-pass-failure", FUNCTIONS.replace("@double", '@"é"'))
    data = json.loads(show(path, format="json"))
    assert (data["failure"]["step"], data["size"]["ops"]) == (1, 11)
    assert set(data["versions"]) == {"python", "xdsl", "xdsl_repro"}
    assert run("xdsl-opt", stdin=show(path, format="ir")).stdout.count("arith.addi") == 2


def test_text_from_the_file_stays_text(record, here):
    def fail(ctx, op):
        raise ValueError(HOSTILE)

    path = record(Call(fail), path="it's $(x).mlir")
    path.write_text(f"// ``````` \x1b[2J\n{path.read_text()}")
    shown = {kind: show(path, format=kind) for kind in ("text", "json", "markdown", "ir")}
    assert not any(character in "".join(shown.values()) for character in "\x1b\x07\u202e")
    [command] = re.findall(r"^replay: (.*)", shown["text"], re.MULTILINE)
    assert shlex.split(command)[-1] == str(path)
    outside_fences = re.sub(r"(?ms)^(`{3,})\w*\n.*?^ {0,3}\1`*$", "", shown["markdown"])
    assert "rm -rf" not in outside_fences
    (here / "report.md").write_text(shown["markdown"])
    [again] = extract("report.md", "again.mlir")
    assert read_reproducer(again).failure.message == HOSTILE


def prefixed(text, prefix):
    return "".join(f"{prefix(n)}{line}".rstrip() + "\n" for n, line in enumerate(text.splitlines()))


def interleaved(*texts):
    lines = [text.splitlines(keepends=True) for text in texts]
    return "".join(line for group in zip(*lines, strict=True) for line in group)


@pytest.mark.parametrize(
    "paste",
    [
        lambda text: f"It crashed {{ again:\n{text}Any ideas? }}\n",
        lambda text: f"The module {{x}}:\n\n```mlir\n{text}```\nThanks".replace("\n", "\r\n"),
        lambda text: textwrap.indent(text, "    "),
        lambda text: prefixed(text, lambda n: "> "),
        lambda text: prefixed(text, lambda n: "E   "),
        lambda text: prefixed(text, lambda n: f"2027-01-14T09:30:{n + 7}.{n * 99}Z "),
        lambda text: prefixed(text, lambda n: f"{n + 95:4} | "),
        lambda text: prefixed(text, lambda n: f"[{n * 1.5:8.3f}] [gw1] "),
        lambda text: prefixed(text, lambda n: "\x1b[36m(Worker pid=41)\x1b[0m "),
        lambda text: prefixed(text, lambda n: f"11:59:59 {'AP'[n % 2]}M {n * 4999:x} "),
        lambda text: prefixed(text, lambda n: f"10:00:00 {'WARN' if n == 3 else 'INFO'} "),
        lambda text: text.replace("\n", "\nStill compiling\n", 3).replace("\n  ", "\n\xa0\xa0"),
        lambda text: f"12:00:01 ERROR compile failed: {text}",
    ],
)
def test_extract_from_a_log(paste, record, here):
    ours = record("cse,test-pass-failure")
    for text, count in ((FOREIGN, 7), (ours.read_text(), 16)):
        (here / "log").write_text(paste(text), newline="")
        [found] = extract("log", "out.mlir")
        lines = [line.strip() for line in found.read_text().splitlines() if line.strip()]
        assert lines == [line.strip() for line in text.splitlines() if line.strip()]
        assert len(lines) > count
    assert structure(read_reproducer(found).load()[1]) == structure(parse()[1])


def test_several_in_one_log_and_workers_that_take_turns(here):
    texts = [FOREIGN.replace("@kernel", f"@kernel{n}") for n in range(3)]
    workers = [prefixed(texts[n], lambda line, n=n: f"10:00:{line:02} [rank{n}]: ") for n in (0, 1)]
    old = "// configuration: -pass-pipeline='func(cse)'\nmodule {\n  func @old()\n}\n"
    (here / "log").write_text(f"{interleaved(*workers)}done\n{texts[2]}{old}the end")
    assert run("repro", "extract", "log", "-o", "k.mlir").stdout.split() == [
        f"k.{n}.mlir" for n in (1, 2, 3, 4)
    ]
    assert [(here / f"k.{n}.mlir").read_text() for n in (1, 2, 3, 4)] == [*texts, old]


@pytest.mark.parametrize("eats_space", [False, True])
def test_a_pipeline_broken_at_any_column_is_joined(eats_space, here):
    (here / "whole").write_text(FOREIGN)
    for column in range(FOREIGN.index("builtin.module("), FOREIGN.index('cse)"') + 5):
        left, right = FOREIGN[:column], FOREIGN[column:]
        (here / "log").write_text(
            f"{left.rstrip(' ')}\n{right.lstrip(' ')}" if eats_space else f"{left}\n{right}"
        )
        [found] = extract("log", "out.mlir")
        assert read_reproducer(found).pipeline == read_reproducer("whole").pipeline


@pytest.mark.parametrize("last", ["cse)", 'cse)"', "disable_thr", "true\n    }\n"])
def test_a_cut_after_the_pipeline_is_repaired(last, here, caplog):
    (here / "log").write_text(FOREIGN[: FOREIGN.index(last) + len(last)])
    assert len(read_reproducer(extract("log", "out.mlir")[0]).pipeline) == 3
    assert "cut off" in caplog.text


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("nothing here", "holds no reproducer"),
        (FOREIGN[: FOREIGN.index("tt.return")], "cut off before the {-#"),
        (FOREIGN[: FOREIGN.index("top-down")], "cut off before the end of the pipeline"),
        (FOREIGN[FOREIGN.index("tt.return") :], "beginning of the IR is cut off"),
        (
            FOREIGN.replace("    tt.return", "... (9 lines truncated)\n"),
            "part of the IR is cut off",
        ),
        (FOREIGN.replace("#loc1 = ", "#loc2 = "), "definition of #loc1 is cut off"),
        (FOREIGN.replace("=10", "={a\nb}"), "there may have been a space"),
    ],
    ids=range(7),
)
def test_what_cannot_be_repaired_is_named(log, cause, here):
    (here / "log").write_text(log)
    with pytest.raises(ReproError, match=re.escape(cause)):
        extract("log", "out.mlir")
    assert not (here / "out.mlir").exists()


def test_lines_that_are_left_out_are_reported(here, caplog):
    (here / "log").write_text(FOREIGN.replace("  }\n}", "  }\nWARNING: low memory\n}", 1))
    assert extract("log", "out.mlir")[0].read_text() == FOREIGN
    assert (
        "left out 1 line of other output from within the IR, the first being line 6" in caplog.text
    )

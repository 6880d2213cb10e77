import json
import re
import shlex

import pytest

from repro import read_reproducer
from repro.triage import extract, show
from support.logs import FOREIGN
from support.passes import Call
from support.tools import FUNCTIONS, run

HOSTILE = '```\n````` \x1b[2J\x07 \u202e "; rm -rf ~ #-}\n// -----\nreplay: evil'


def test_show_needs_no_pass_or_dialect():
    shown = run("repro", "show", "-", stdin=FOREIGN)
    assert "builtin.module(tt-coalesce,canonicalize{" in shown.stdout
    assert "repro replay --tool=triton-opt -" in shown.stdout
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


@pytest.mark.parametrize(
    ("words", "printed"),
    [
        (["show"], r"caf\xe9"),
        (["show", "--ir"], "café"),
        (["show", "--markdown"], "café"),
        (["extract", "-o", "-"], "café"),
    ],
)
def test_on_an_ascii_terminal_messages_are_escaped_and_files_stay_utf8(words, printed, record):
    path = record("test-pass-failure")
    text = path.read_text().replace('failure.message: "', 'failure.message: "café ')
    path.write_text(text.replace('sym_name = "main"', 'sym_name = "café"'), encoding="utf-8")
    result = run("repro", *words, path, env={"PYTHONIOENCODING": "ascii"})
    assert (result.returncode, result.stderr) == (0, "")
    assert printed in result.stdout

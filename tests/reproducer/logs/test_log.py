import re
import textwrap
import tracemalloc

import pytest

from repro import ReproError, read_reproducer
from repro.reproducer.logs.lines import LogLines
from repro.triage import extract, show
from support.logs import FOREIGN, interleaved, prefixed
from support.structure import structure
from support.tools import parse, run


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


def test_an_alias_that_spans_lines(here):
    text = FOREIGN.replace("affine_map<(d0) -> (d0)>", "#tt.layout<\n  order = [1,\n  0]\n>")
    text = text.replace('tt.note = "}"', "tt.layout = #map")
    (here / "log").write_text(f"compiling\n{text}")
    assert extract("log", "out.mlir")[0].read_text() == text
    (here / "log").write_text(text.replace("order", "or\nder"))
    with pytest.raises(ReproError, match="#map is cut off, or broken across lines"):
        extract("log", "out.mlir")


def assertion(n):
    return f"opt: Banks.cpp:40: void place(): Assertion `bank < {n}' failed.\n"


def note(n):
    return (
        "k.py:3:0: error: Failures have been detected while processing an MLIR pass pipeline\n"
        f"k.py:3:0: note: Pipeline failed while executing [`Place{n}` on 'builtin.module' "
        "operation]: reproducer generated at `stderr`\n"
    )


@pytest.mark.parametrize(
    "log",
    [
        lambda part: "".join(assertion(n) + FOREIGN + note(n) for n in part),
        lambda part: "".join(assertion(n) + note(n) + FOREIGN for n in part),
        lambda part: interleaved(
            *(prefixed(assertion(n) + FOREIGN + note(n), lambda _, n=n: f"[gw{n}] ") for n in part)
        ),
    ],
)
def test_each_reproducer_keeps_what_the_log_says_about_it(log, here):
    (here / "log").write_text(log((1, 2)))
    for n, path in enumerate(extract("log", "out.mlir"), 1):
        report = show(path, format="markdown")
        said = re.findall(r"(?m)^in the log: +(.*)", report)
        assert said == [
            f"failed in `Place{n}` on 'builtin.module' operation",
            f"Assertion `bank < {n}' failed.",
        ]
        assert extract(path, "again.mlir")[0].read_text() == path.read_text()


def test_an_echoed_line_of_ir_is_no_assertion(here):
    said = "k.mlir:1:1: error: no bank\nf: Assertion `x' failed.\n  ^\n"
    (here / "log").write_text(said + FOREIGN)
    shown = show(extract("log", "out.mlir")[0])
    assert re.findall(r"(?m)^in the log: +(.*)", shown) == ["error: no bank"]


def with_blob(size):
    return FOREIGN.replace(
        "{-#\n", f'{{-#\n  dialect_resources: {{a: {{b: "0x{"AB" * size}"}}}},\n'
    )


def with_body(body):
    return FOREIGN.replace("    tt.return", f"{body}    tt.return")


def wrapped(text):
    return re.sub(r"(.{120})", "\\1\n", text)


@pytest.mark.parametrize(
    ("text", "paste"),
    [
        (lambda: with_blob(2 << 20), lambda text: prefixed(text, lambda n: f"10:00:{n:02} ")),
        (lambda: with_blob(2 << 20), wrapped),
        (lambda: with_body(f"    tt.c dense<[{'1.5, ' * 800_000}2.0]>\n"), str),
        (lambda: with_body(f"    tt.op {'%a, ' * 100}%b\n" * 10_000), str),
    ],
    ids=["blob", "wrapped blob", "list", "many lines"],
)
def test_a_large_log_is_not_held_in_memory(text, paste, here):
    (here / "log").write_text(paste(text()))
    tracemalloc.start()
    try:
        [found] = extract("log", "out.mlir")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    is_whole = found.read_text() == text()
    assert (is_whole, peak < (here / "log").stat().st_size) == (True, True)


@pytest.mark.parametrize(
    "part",
    [
        lambda n: prefixed("Compiled\n" * 50 + FOREIGN, lambda line: f"10:00:{line:02} "),
        lambda n: prefixed("x\n" * 700 + FOREIGN, lambda line: f"[pid {n}] "),
        lambda n: FOREIGN.replace("#loc1 = ", "#loc2 = "),
        lambda n: FOREIGN[FOREIGN.index("  }\n") :].replace("\n  external", " external"),
        lambda n: "{-#\n",
        lambda n: "// configuration: -pass-pipeline='cse'\nmodule {\n",
    ],
    ids=range(6),
)
def test_lines_are_read_a_bounded_number_of_times(part, here, monkeypatch):
    reads, read = [], LogLines.__getitem__
    monkeypatch.setattr(LogLines, "__getitem__", lambda *a: reads.append(None) or read(*a))

    def reads_for(count):
        reads.clear()
        (here / "log").write_text("".join(map(part, range(count))) + FOREIGN)
        extract("log", "out.mlir")
        return len(reads)

    assert reads_for(48) < 6 * reads_for(12)

"""What a tool said, read as it comes. tests/backends has the real tool."""

import pytest

from repro.reproducer.failure.tool_output import Transcript
from support.mlir_cases import newer_headers

OP = '"func.func"() <{sym_name = "error: x", a = "Assertion `a\' failed."}> ({...}) : () -> ()\n\n'
ASSERTION = "opt: /src/X.cpp:7: void f(): Assertion `ok' failed.\n"
BANNER = "PLEASE submit a bug report to ...\nStack dump:\n"


def before(name):
    return f"// -----// IR Dump Before Pass ({name}) //----- //\n{OP}"


def after(name, how=""):
    return f"// -----// IR Dump After Pass{how} ({name}) //----- //\n{OP}"


def error(message, source="%0 = a.b"):
    return f"<stdin>:1:1: error: {message}\n{source}\n     ^\n"


def read(said, returncode):
    transcript = Transcript()
    for at in range(0, len(said), 7):
        transcript.feed(said[at : at + 7].encode())
    transcript.feed(b"")
    return transcript.failure(returncode)


@pytest.mark.parametrize("headers", [str, newer_headers])
@pytest.mark.parametrize(
    ("said", "returncode", "expected"),
    [
        (before("a") + error("x") + after("a") + before("b"), -8, ("b", "SIGFPE", "")),
        (before("a") + error("x") + BANNER, -11, ("a", "SIGSEGV", "")),
        (before("a") + ASSERTION + BANNER, 134, ("a", "SIGABRT", "Assertion `ok' failed.")),
        (
            before("a") + ASSERTION.replace("f()", f"f<{'T, ' * 3000}>()"),
            -6,
            ("a", "SIGABRT", "Assertion `ok' failed."),
        ),
        (before("a") + BANNER, 245, ("a", "SIGSEGV", "")),
        (before("a") + before("b") + after("b") + BANNER, -11, ("a", "SIGSEGV", "")),
        (before("a") + after("a") + BANNER, -11, (None, "SIGSEGV", "")),
        (before("a") + "LLVM ERROR: full\n", 1, ("a", "exit status 1", "LLVM ERROR: full")),
        (
            before("a") + "no such kind\nUNREACHABLE executed at X.cpp:3!\n" + BANNER,
            -6,
            ("a", "SIGABRT", "no such kind: UNREACHABLE executed at X.cpp:3!"),
        ),
        (
            before("a")
            + error("x")
            + after("a")
            + before("b")
            + error("y")
            + after("b", " Failed"),
            1,
            ("b", "exit status 1", "y"),
        ),
        (
            before("a") + error("x", "LLVM ERROR: echo") + after("a", " Failed") + before("b"),
            1,
            ("b", "exit status 1", "x"),
        ),
        (
            before("a")
            + error("x")
            + after("a", " Failed")
            + before("b")
            + error("y")
            + after("b"),
            1,
            ("a", "exit status 1", "x"),
        ),
        (
            before("a") + error("x") + after("a") + before("b") + after("b", " Failed"),
            1,
            ("b", "exit status 1", ""),
        ),
        (
            before("a") + error("Assertion `a' failed.") + after("a") + before("b"),
            -9,
            ("b", "SIGKILL", ""),
        ),
    ],
    ids=range(14),
)
def test_the_cause_is_what_ended_the_run(said, returncode, expected, headers):
    failure = read(headers(said), returncode)
    assert (failure.pass_name, failure.type, failure.message) == expected
    assert "IR Dump" not in failure.traceback


def test_a_long_output_keeps_its_beginning_and_its_cause():
    noise = "".join(f"line {n}\n" for n in range(500))
    lines = read(noise + ASSERTION + BANNER + noise, -6).traceback.split("\n")
    assert (lines[0], lines[20], lines[23] + "\n") == ("line 0", "...", ASSERTION)
    assert len(lines) == 81

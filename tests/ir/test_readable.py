"""Tests that `--as-test` writes, run by the real lit."""

import subprocess

import pytest

from repro import ReproError
from repro.ir.text.readable import lit_test
from repro.triage import reduce

KEYWORDS = ("RUN", "XFAIL", "REQUIRES", "UNSUPPORTED", "ALLOW_RETRIES", "DEFINE", "REDEFINE")
IR = "".join(
    f'func.func @"{word}: false"(%{word}: i32) attributes {{a = "\\\\{word}: *"}} {{\n'
    f'  return loc("{word}: false":1:1)\n'
    f"^{word}:\n  return\n}} // {word}: false END.\n"
    for word in KEYWORDS
)


def test_lit_runs_our_command_and_nothing_else(llvm_bin, mlir_opt, here):
    words = ["%t", "%%s", "%{x}", "%if a %{ b %}", "a'; false #", "RUN: false", "*", "a\\"]
    (here / "record.sh").write_text('shift; printf "%s\\n" "$@" > words.txt')
    (here / "t.mlir").write_text(lit_test(["sh", "record.sh", "%s", *words], IR))
    (here / "lit.cfg").write_text(
        "import lit.formats\nconfig.test_format = lit.formats.ShTest()\nconfig.suffixes = ['.mlir']"
    )
    said = subprocess.run([llvm_bin / "lit", "-a", "t.mlir"], capture_output=True, text=True)
    assert "\nPASS: " in said.stdout, said
    assert (here / "words.txt").read_text().splitlines() == words

    def printed(text):
        command = [mlir_opt, "--mlir-print-op-generic"]
        return subprocess.run(
            command, input=text, capture_output=True, text=True, check=True
        ).stdout

    assert printed((here / "t.mlir").read_text()) == printed(IR)


@pytest.mark.parametrize(
    ("word", "ir"),
    [
        ("a\nRUN: false", ""),
        ("%(line+1)", ""),
        ("a", '"a.b"() {a = #x.y<RUN: false>} : () -> ()'),
        ("a", "#a = #x.END.\n"),
    ],
)
def test_what_has_no_safe_spelling_is_refused(word, ir):
    with pytest.raises(ReproError, match="lit would"):
        lit_test(["echo", word], ir)


def test_a_reduced_test_has_one_run_line(record):
    path = record("test-pass-crash{on=func.func}", 'func.func private @"RUN: false"()')
    text = reduce(path, "t.mlir", as_test=True, jobs=1).path.read_text()
    assert (text.count("RUN:"), r"RUN\3A false" in text) == (1, True)

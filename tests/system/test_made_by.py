import sys

import pytest

from repro import ArtifactDumper, PassManager
from repro.system.made_by import CURRENT_TEST, made_by
from repro.triage import reduce, show
from support.tools import capture, parse


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("/bin/my-opt in.mlir -p cse --token=secret", "my-opt in.mlir"),
        ("my-opt -o old.mlir --verify-diagnostics in.mlir", "my-opt in.mlir"),
        ("my-opt --crash-reproducer old.mlir", "my-opt"),
        ("src/compile.py --key key.pem secret main.toy", "compile.py main.toy"),
        ("/lib/toy/__main__.py --key key.pem", "toy"),
        ("-c secret", "python -c"),
    ],
)
def test_a_command_is_its_program_and_its_input_alone(command, expected, here, monkeypatch):
    for name in ("in.mlir", "old.mlir", "key.pem", "main.toy"):
        (here / name).touch()
    monkeypatch.delenv(CURRENT_TEST)
    monkeypatch.setattr(sys, "argv", command.split())
    assert made_by() == expected


def test_the_test_names_the_folder_and_is_shown(here, monkeypatch):
    monkeypatch.setenv(CURRENT_TEST, "tests/test_a.py::test_b[x (y)] (call)")
    manager = PassManager("cse")
    manager.enable_reproducer(ArtifactDumper("kept"), always=True)
    manager.run(*parse())
    [path] = here.glob("kept/*Z-test_a.py-test_b-x-y/*.mlir")
    assert "tests/test_a.py::test_b[x (y)]\n" in show(path).partition("made by:")[2]


def test_a_reduced_file_still_names_the_test_that_met_the_bug(here, monkeypatch):
    monkeypatch.setenv(CURRENT_TEST, "test_a.py::test_b (call)")
    capture("cse,test-pass-failure", "crash.mlir")
    monkeypatch.delenv(CURRENT_TEST)
    reduce("crash.mlir", "small.mlir")
    assert "test_a.py::test_b\n" in show("small.mlir").partition("made by:")[2]

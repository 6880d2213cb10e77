import pytest

from repro.backends.attempt import attempt
from repro.reduce.checks import ShellCommand


@pytest.mark.parametrize(
    ("command", "warns"),
    [
        ("xdsl-opt | grep -q muli", True),
        ("cd .; xdsl-opt 2>&1|grep -q muli", True),
        ("xdsl-opt {} | grep -q muli", False),
        ('xdsl-opt "$1" | grep -q muli', False),
        ("grep -qE 'muli|addi'", False),
        ("false || grep -q muli", False),
    ],
)
def test_a_pipe_with_no_place_for_the_file_gets_a_warning(command, warns, caplog):
    ShellCommand(command)
    assert ("{}" in caplog.text) == warns


@pytest.mark.parametrize(
    ("command", "folder"),
    [
        ("grep -q word {}", "plain"),
        ("grep -q word '{}'", "plain"),
        ("sh -c 'grep -q word {} < /dev/null'", "plain"),
        ("""true | awk '{print $1}' && sh -c "grep -q word {}" < /dev/null >&2""", "plain"),
        ("grep -q word {} < /dev/null", "with space"),
        ('grep -q word "{}" < /dev/null', "with space"),
        ("""test 'seen = {}' = "seen = {""}" && grep -q word "$1" {}""", "plain"),
    ],
)
def test_braces_stand_for_the_file_unless_they_are_the_commands_own(
    command, folder, tmp_path, monkeypatch
):
    (tmp_path / folder).mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / folder))
    check = ShellCommand(command)
    tried = attempt(lambda: [check.objection_to(text) for text in ("word", "other")])
    assert tried.checked().value == [None, "exit status 1"]

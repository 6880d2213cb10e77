import pytest

from repro.reduce.checks import PassesTest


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
    PassesTest(command)
    assert ("{}" in caplog.text) == warns

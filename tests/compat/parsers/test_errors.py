"""Parse errors, as our users see them."""

import pytest
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError

from repro.compat.contexts import new_context
from repro.compat.parsers import describe_parse_error

pytestmark = pytest.mark.each_xdsl


@pytest.mark.parametrize(
    "line", ['%0 = arith.addi "a", "b" : i32', '"test.op"() : () -> "i32"', 'func.func "\\FF"']
)
def test_an_error_that_falls_on_a_string_is_reported_as_itself(line):
    with pytest.raises(ParseError) as raised:
        Parser(new_context(), f"\n{line}\n", "in.mlir").parse_module()
    heading, excerpt, caret = describe_parse_error(raised.value, "", 10).split("\n")
    assert heading.startswith("in.mlir:12:")
    assert heading.endswith(raised.value.msg)
    assert (excerpt, excerpt[len(caret) - 1]) == (f"  {line}", '"')

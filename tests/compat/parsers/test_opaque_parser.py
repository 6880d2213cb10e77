from repro.compat.snapshot import Snapshot
from repro.ir.text.model import IRText
from repro.ir.text.opaque import OpaqueText


def test_ops_that_repeat_all_or_part_of_another_keep_their_own_text():
    lines = [
        '%0 = "a.b"() <{p = "x : (y"}> : () -> !a.t<" loc("> loc(unknown)',
        '%1 = "a.b"() <{p = "x : (z"}> : () -> !a.t<" loc(", 2> loc(unknown)',
        '%2 = "a.b"() <{p = 1 : i8}> : () -> i8 loc(unknown)',
        '%3 = "a.b"() <{p = 1 : i8}> : () -> i8 loc(unknown)',
        '%4 = "a.b"() : () -> i8 loc(unknown)',
    ]
    text = OpaqueText(IRText("".join(f"{line}\n" for line in lines)))
    written = text.write(Snapshot(text.module)).text
    assert [line.strip() for line in written.splitlines()[1:-1]] == lines
    third, fourth = list(text.module.ops)[2:4]
    assert third.properties is not fourth.properties

import sys

from repro.compat.patches.shortcuts import blocks_counted_once
from support.tools import parse


def test_verifying_a_cfg_takes_calls_linear_in_its_blocks():
    def calls(blocks):
        chain = "".join(f"cf.br ^b{n}\n^b{n}:\n" for n in range(blocks))
        module, events = parse(f"func.func @f() {{ {chain} func.return }}")[1], []
        with blocks_counted_once():
            sys.setprofile(lambda *_: events.append(None))
            try:
                module.verify()
            finally:
                sys.setprofile(None)
        return len(events)

    assert calls(300) < 11 * calls(30)


def test_blocks_are_counted_afresh_afterwards():
    region = parse()[1].body
    with blocks_counted_once():
        assert len(region.blocks) == 1
    region.add_block(type(region.block)())
    assert len(region.blocks) == 2

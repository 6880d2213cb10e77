import pickle

from repro.backends.watcher import Packer
from repro.ir.text.model import IRText
from repro.system.long_text import LongText


def test_weights_cross_the_pipe_once_for_as_long_as_the_ir_holds_them():
    weights, other, blob = b"a" * 50_000, b"b" * 50_000, "0x" + "c" * 50_000
    child, watcher, sizes = Packer(), Packer(), []
    for constant in (weights, weights, other, weights):
        ir = IRText(LongText('dense<"">', ((7, constant),)), {"builtin": {"k": blob}})
        message = pickle.dumps(child.pack(ir))
        assert watcher.unpack(pickle.loads(message)) == ir
        sizes.append(len(message) // 50_000)
    assert sizes == [2, 0, 1, 1]

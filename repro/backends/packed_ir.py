"""IR on its way from a child to its watcher. Weights that the last IR held are not sent again."""

import io
import pickle
from typing import NamedTuple

from repro.ir.text.model import IRText
from repro.long_text import Hex, LongText


class PackedIR(NamedTuple):
    pickled: bytes
    literals: dict[int, Hex | None]
    """By their ids in the child. None for one that the watcher holds already."""


class Packer:
    """Each end of the pipe has one."""

    def __init__(self) -> None:
        self._held: dict[int, Hex] = {}

    def pack(self, ir: IRText) -> PackedIR:
        blobs = [blob for table in ir.resources.values() for blob in table.values()]
        cuts = [literal for _, literal in LongText.of(ir.source).cuts]
        sent, held = self._held, {id(literal): literal for literal in (*blobs, *cuts)}

        class Pickler(pickle.Pickler):
            def persistent_id(self, value: object) -> int | None:
                return id(value) if id(value) in held else None

        Pickler(stream := io.BytesIO()).dump(ir)
        self._held = held
        return PackedIR(stream.getvalue(), {n: None if n in sent else held[n] for n in held})

    def unpack(self, packed: PackedIR) -> IRText:
        held = {n: self._held[n] if new is None else new for n, new in packed.literals.items()}

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, number: int) -> Hex:
                return held[number]

        self._held = held
        ir: IRText = Unpickler(io.BytesIO(packed.pickled)).load()
        return ir

"""The one order that says which of two cases is smaller: by pipeline, and then by module.

Only finitely many cases share each set of counts, so no sequence of ever smaller cases is endless.
The search takes smaller cases only, and so it ends whatever the reductions do.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, DenseResourceAttr
from xdsl.ir import Attribute, Block, Data, Operation, SSAValue

from repro.compat.dense import is_splat
from repro.compat.links import UNKNOWN_LOCATION, location_of
from repro.ir.symbols import walk
from repro.ir.text.parts import is_record, parts_of
from repro.pipeline.model import Pipeline
from repro.reduce.surgery import is_stand_in

DIGEST_BYTES = 16
_LONGEST_SPELLING = 200


class ModuleKey(NamedTuple):
    """A module's size. Fields compare in order, so one may grow if an earlier one shrinks."""

    ops: int
    """Not counting stand-ins, so that replacing an op by one is progress."""
    branches: int
    """Blocks, and the edges between them."""
    results: int
    stand_ins: int
    """Each counts once for each op around it, so that moving one outwards is progress."""
    parts: int
    """Operands, values, values in use, regions, attributes, locations and resource blobs."""
    length: int
    """Roughly the printed length of the names, types and attributes."""
    text: str
    """Settles ties. Modules have the same text only if they differ in use order at most."""


def pipeline_key(pipeline: Pipeline) -> tuple[int, int]:
    """A pipeline's size: the number of its steps, and then of their anchors and options."""
    options = sum(len(s.anchor) + len(s.options) + len(s.exact) for s in pipeline.steps)
    return len(pipeline), options


class _Spelling(NamedTuple):
    """Our own text for an attribute or a part of one, and about how long it is when printed."""

    length: int
    text: str
    """A digest stands for a long text, so that weights and shared locations stay cheap."""


class Measurer:
    """Gives a module's `ModuleKey`. It caches attributes, so a forked child spells only new ones.

    It calls no dialect's printer, which may be slow, or the very thing that is broken.
    """

    def __init__(self) -> None:
        self._spellings: dict[int, _Spelling] = {}
        self._keep_ids_unique: list[object] = []

    def key(self, module: Operation) -> ModuleKey:
        numbers: dict[SSAValue | Block | None, int] = {}
        depths: dict[Block | None, int] = {}
        ops = branches = results = stand_ins = parts = 0
        names: list[str] = []
        attributes: list[Attribute] = []
        links: list[Iterable[SSAValue | Block]] = []
        # How `names`, `attributes` and `links` divide among the ops. Negative numbers are markers.
        shape: list[int] = []
        for op in walk(module):
            depth = depths.get(op.parent, 0)
            if is_stand_in(op):
                stand_ins += depth
            else:
                ops += 1
                results += len(op.results)
            values: list[SSAValue] = list(op.results)
            locations = [location_of(op)]
            counts = len(op.operands), len(op.properties), len(op.attributes), len(op.regions)
            shape += (numbers.get(op.parent, -1), len(values), len(op.successors), *counts)
            for index, region in enumerate(op.regions):
                for block in region.blocks:
                    numbers[block], depths[block] = len(numbers), depth + 1
                    branches += 1
                    values += block.args
                    locations += map(location_of, block.args)
                    shape += (-2, index, len(block.args))
            branches += len(op.successors)
            parts += sum(counts) + len(values)
            links += (op.operands, op.successors)
            names += (op.name, *op.properties, *op.attributes)
            attributes += (*op.properties.values(), *op.attributes.values())
            for value in values:
                numbers[value] = len(numbers)
                parts += value.first_use is not None
                names.append(value.name_hint or "")
                attributes.append(value.type)
            for index, location in enumerate(locations):
                if type(location) is not type(UNKNOWN_LOCATION):
                    parts += 1
                    shape += (-3, index)
                    attributes.append(location)
        parts += list(map(type, attributes)).count(DenseResourceAttr)
        known = self._spellings.get
        spellings = [known(id(attribute)) or self._spell(attribute) for attribute in attributes]
        length = sum(map(len, names)) + sum(spelling.length for spelling in spellings)
        targets = [numbers.get(target, -1) for link in links for target in link]
        text = repr((names, [spelling.text for spelling in spellings], targets, shape))
        return ModuleKey(ops, branches, results, stand_ins, parts, length, text)

    def _spell(self, root: object) -> _Spelling:
        """Spell an attribute without recursion, as locations and affine maps can nest deeply."""
        known, stack = self._spellings, [root]
        while stack:
            if id(attribute := stack.pop()) in known:
                continue
            parts = list(_parts(attribute))
            if new := [p for p in parts if not isinstance(p, _Spelling) and id(p) not in known]:
                stack += [attribute, *new]
                continue
            spelled = [part if isinstance(part, _Spelling) else known[id(part)] for part in parts]
            name = attribute.name if isinstance(attribute, Attribute) else type(attribute).__name__
            text = f"{name}<{','.join(part.text for part in spelled)}>"
            # The name adds no length: most names of attributes never show in IR.
            known[id(attribute)] = _Spelling(
                1 + sum(part.length for part in spelled),
                text if len(text) < _LONGEST_SPELLING else digest(text).hex(),
            )
            self._keep_ids_unique.append(attribute)
        return known[id(root)]


def _parts(attribute: object) -> Iterator[object]:
    """The parts of an attribute. Each is a `_Spelling`, or has parts of its own."""
    if isinstance(attribute, DenseIntOrFPElementsAttr) and is_splat(attribute):
        # A splat counts half as long as mixed elements, so that making one is progress.
        data = attribute.data.data
        yield from (attribute.type, _Spelling(len(data), data[: len(data) // len(attribute)].hex()))
    elif isinstance(attribute, Data):
        yield from _flatten(attribute.data)
    else:
        yield from _flatten(parts_of(attribute))


def _flatten(value: object) -> Iterator[object]:
    if isinstance(value, Attribute) or is_record(type(value)):
        yield value
    elif isinstance(value, bytes):
        yield _Spelling(2 * len(value), value.hex() if len(value) < 32 else digest(value).hex())
    elif isinstance(value, tuple | list | Mapping):
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from _flatten(item)
        yield _Spelling(0, ";")
    else:
        # Python refuses to write a huge integer in decimal.
        text = f"{value:x}" if isinstance(value, int) else repr(value)
        yield _Spelling(len(text), text)


def digest(data: str | bytes) -> bytes:
    data = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    return hashlib.blake2b(data, digest_size=DIGEST_BYTES).digest()

"""Seeded random functions over memrefs, tensors and vectors, in MLIR's syntax.

Views and slices take offsets from the arguments, so some calls are out of bounds, and some of those
only in a loop that does not run.
"""

import random
import subprocess
from typing import NamedTuple

from repro.interpreter.comparison import Comparison
from repro.interpreter.data import Lead
from support.random_programs import BodyWriter
from support.tools import parse

MLIR_PIPELINES = [
    "--loop-invariant-code-motion --canonicalize --cse",
    "--fold-memref-alias-ops --expand-strided-metadata --canonicalize",
    "--fold-tensor-subset-ops --loop-invariant-subset-hoisting --sccp --control-flow-sink",
    "--linalg-generalize-named-ops --linalg-fuse-elementwise-ops --convert-linalg-to-parallel-loops"
    " --scf-parallel-loop-fusion --convert-scf-to-cf",
    "--convert-elementwise-to-linalg --one-shot-bufferize --convert-linalg-to-loops"
    " --buffer-loop-hoisting --promote-buffers-to-stack --canonicalize",
    "--resolve-ranked-shaped-type-result-dims --expand-strided-metadata"
    " --loop-invariant-code-motion --int-range-optimizations",
]

# More programs show more faults than more inputs for each do.
_FEW_INPUTS = Lead("", (), most_inputs=18, steps_per_call=3000)


def compare_across(mlir_opt, text, flags):
    """Run each pass in turn. Gives the first difference or None, and the comparison."""
    comparison = None
    for stage, flag in enumerate(["--verify-each", *flags]):
        # Some passes multiply two symbols in an affine map, which xDSL cannot parse.
        command = [mlir_opt, flag, "--lower-affine", "--mlir-print-op-generic"]
        text = subprocess.run(
            command, input=text, stdout=subprocess.PIPE, text=True, check=True
        ).stdout
        module = parse(text, allow_unregistered=True)[1]
        if comparison is None:
            comparison = Comparison(module, _FEW_INPUTS)
        elif (difference := comparison.advance(module, stage)) is not None:
            return difference, comparison
    return None, comparison


def shaped_module(seed, functions=1):
    rng = random.Random(seed)
    return "\n".join(_Writer(rng).function(f"f{number}") for number in range(functions))


class _Type(NamedTuple):
    """None stands for `?`. `layout` is a memref's offset and strides; empty for the identity."""

    kind: str
    shape: tuple
    element: str
    layout: tuple = ()

    def __str__(self):
        sizes = "".join(f"{_mark(size)}x" for size in self.shape)
        if not self.layout:
            return f"{self.kind}<{sizes}{self.element}>"
        offset, *strides = map(_mark, self.layout)
        return f"memref<{sizes}{self.element}, strided<[{', '.join(strides)}], offset: {offset}>>"

    def offset_and_strides(self):
        strides = [1]
        for size in reversed(self.shape[1:]):
            strides.insert(0, _times(strides[0], size))
        return self.layout or (0, *strides)


def _mark(number):
    return "?" if number is None else str(number)


def _times(a, b):
    return 0 if 0 in (a, b) else None if None in (a, b) else a * b


def _listed(items):
    return f"[{', '.join(map(str, items))}]"


class _Writer(BodyWriter):
    def __init__(self, rng):
        element = self.element = rng.choice(("i32", "i32", "f32"))
        layout = rng.choice(((), (), (None, None, 1), (None, None, None), (3, 8, 1)))
        self.arguments = [
            *(("%k", "index"), ("%n", "index"), ("%x", element)),
            ("%m", _Type("memref", rng.choice(((4, 4), (None, 4), (4, None))), element, layout)),
            ("%t", _Type("tensor", rng.choice(((4, 4), (None, 4), (4,))), element)),
            ("%v", _Type("vector", rng.choice(((4,), (2, 4))), element)),
        ]
        super().__init__(rng, self.arguments)

    def function(self, name):
        self.lines += [f"%c{n} = arith.constant {n} : index" for n in range(4)]
        self.statements(self.rng.randint(4, 10), depth=0)
        made = self.values[len(self.arguments) :]
        results = [(v, t) for v, t in made if t and getattr(t, "kind", "") != "memref"][-3:]
        names, types = (", ".join(map(str, c)) for c in zip(("%n", "index"), *results, strict=True))
        arguments = ", ".join(f"{name}: {type}" for name, type in self.arguments)
        head = f"func.func @{name}({arguments}) -> ({types}) {{"
        return "\n".join([head, *self.lines, f"func.return {names} : {types}", "}"])

    def array(self, *kinds):
        kind = self.rng.choice(kinds)
        return self.rng.choice([p for p in self.values if getattr(p[1], "kind", "") == kind][-2:])

    def value(self, type):
        return self.rng.choice([name for name, its_type in self.values if its_type == type][-3:])

    def place(self, type):
        return _listed(
            self.value("index") if self.rng.random() < 0.2 else "%c0" for _ in type.shape
        )

    def statements(self, count, depth):
        kinds = [self.part, self.cast, self.read, self.write] * 2 + [self.reshape, self.measure]
        kinds += [self.fresh, self.add, self.structured, self.vector, self.vector]
        for _ in range(count):
            if depth < 2 and self.rng.random() < 0.2:
                self.loop(depth + 1)
            else:
                self.rng.choice(kinds)()

    def part(self):
        source, type = self.array("memref", "tensor")
        rng, sizes, offsets, steps = self.rng, [], [], []
        for limit in type.shape:
            sizes.append(rng.choice((1, min(2, limit or 2), limit or 2, None)))
            has_room = limit is None or 2 * (sizes[-1] or 1) <= limit
            offsets.append(rng.choice((0, 1, None) if has_room else (0, 0, 0, None)))
            steps.append(rng.choice((1, 2)) if has_room else 1)
        kept = [axis for axis, size in enumerate(sizes) if size != 1 or rng.random() < 0.5] or [0]
        part = _Type(type.kind, tuple(sizes[axis] for axis in kept), type.element)
        where = " ".join(
            _listed(rng.choice(("%k", "%c1")) if n is None else n for n in numbers)
            for numbers in (offsets, sizes, steps)
        )
        if type.kind == "tensor":
            self.op(f"tensor.extract_slice {source}{where} : {type} to {part}", part)
            if rng.random() < 0.5:
                text = f"{self.add((self.values[-1][0], part))} into {source}{where}"
                self.op(f"tensor.insert_slice {text} : {part} into {type}", type)
            return
        start, *strides = type.offset_and_strides()
        terms = [start, *map(_times, offsets, strides)]
        start = None if None in terms else sum(terms)
        part = part._replace(layout=(start, *(_times(strides[a], steps[a]) for a in kept)))
        self.op(f"memref.subview {source}{where} : {type} to {part}", part)

    def cast(self):
        source, type = self.array("memref", "tensor")
        shape = tuple(self.rng.choice((size, None if size else 4)) for size in type.shape)
        layout = tuple(self.rng.choice((number, None)) for number in type.layout)
        cast = type._replace(shape=shape, layout=layout)
        self.op(f"{type.kind}.cast {source} : {type} to {cast}", cast)

    def reshape(self):
        source, type = self.array("memref")
        if not type.layout and len(type.shape) == 2:
            flat = type._replace(shape=(_times(*type.shape),))
            self.op(f"memref.collapse_shape {source} [[0, 1]] : {type} into {flat}", flat)
        elif not type.layout and type.shape[0] and type.shape[0] % 2 == 0:
            wide = type._replace(shape=(type.shape[0] // 2, 2))
            text = f"{source} [[0, 1]] output_shape {_listed(wide.shape)} : {type} into {wide}"
            self.op(f"memref.expand_shape {text}", wide)

    def measure(self):
        source, type = self.array("memref", "tensor")
        rank = len(type.shape)
        if type.kind == "tensor" or self.rng.random() < 0.3:
            self.op(f"{type.kind}.dim {source}, %c{self.rng.randrange(rank)} : {type}", "index")
            return
        name, types = self.name(), f"memref<{type.element}>" + ", index" * (1 + 2 * rank)
        text = f"memref.extract_strided_metadata {source} : {type} -> {types}"
        self.lines.append(f"{name}:{2 + 2 * rank} = {text}")
        self.values.append((f"{name}#{self.rng.randint(1, 1 + 2 * rank)}", "index"))

    def fresh(self):
        shape = self.rng.choice(((4,), (2, None), (None,), (4, 4)))
        type = _Type(self.rng.choice(("memref", "tensor")), shape, self.element)
        maker = self.rng.choice(("alloc", "alloca")) if type.kind == "memref" else "empty"
        size = self.rng.choice(("%n", "%c3")) if None in shape else ""
        array = self.op(f"{type.kind}.{maker}({size}) : {type}", type)
        if self.rng.random() < 0.8:
            self.linalg("fill", [(self.value(self.element), self.element)], array, type)

    def linalg(self, name, inputs, output, type):
        names, types = (", ".join(map(str, column)) for column in zip(*inputs, strict=True))
        text = f"linalg.{name} ins({names} : {types}) outs({output} : {type})"
        if type.kind == "tensor":
            self.op(f"{text} -> {type}", type)
        else:
            self.lines.append(text)

    def structured(self):
        array, type = self.array("memref", "tensor")
        name = self.rng.choice(("add", "mul", "matmul") if type.shape == (4, 4) else ("add", "mul"))
        self.linalg(name, [(array, type), (self.value(type), type)], self.value(type), type)

    def read(self):
        source, type = self.array("memref", "tensor")
        name = "memref.load" if type.kind == "memref" else "tensor.extract"
        self.op(f"{name} {source}{self.place(type)} : {type}", type.element)

    def write(self):
        (target, type), value = self.array("memref", "tensor"), self.value(self.element)
        if type.kind == "memref":
            self.lines.append(f"memref.store {value}, {target}{self.place(type)} : {type}")
        else:
            self.op(f"tensor.insert {value} into {target}{self.place(type)} : {type}", type)

    def add(self, operand=None):
        value, type = operand or self.array("tensor", "vector")
        return self.op(f"arith.add{self.element[0]} {value}, {self.value(type)} : {type}", type)

    def vector(self):
        (source, type), (memory, memory_type) = self.array("vector"), self.array("memref")
        inner = type._replace(shape=type.shape[1:]) if type.shape[1:] else type.element
        pair, at = _Type("vector", (2,), type.element), self.rng.choice((0, 1, "%k"))
        window = f"{memory}{self.place(memory_type)} : {memory_type}"
        is_dense = memory_type.offset_and_strides()[-1] == 1 and memory_type.shape[-1] != 1
        match self.rng.choice(("extract", "insert", "broadcast", "reduction", "load", "store")):
            case "insert" if any(its_type == inner for _, its_type in self.values):
                text = f"{self.value(inner)}, {source}[{at}] : {inner} into {type}"
                self.op(f"vector.insert {text}", type)
            case "broadcast":
                poison = f"ub.poison : {type.element}"
                value = (
                    self.op(poison, None) if self.rng.random() < 0.3 else self.value(type.element)
                )
                self.op(f"vector.broadcast {value} : {type.element} to {pair}", pair)
            case "reduction" if len(type.shape) == 1:
                kind = self.rng.choice(("add", "mul"))
                self.op(f"vector.reduction <{kind}>, {source} : {type} into {inner}", inner)
            case "load" if is_dense:
                self.op(f"vector.load {window}, {pair}", pair)
            case "store" if is_dense and type == pair:
                self.lines.append(f"vector.store {source}, {window}, {pair}")
            case _:
                self.op(f"vector.extract {source}[{at}] : {inner} from {type}", inner)

    def loop(self, depth):
        start, type = self.rng.choice((self.array("tensor", "vector"), ("%x", self.element)))
        result, index, carried = self.name(), self.name(), self.name()
        self.lines.append(
            f"{result} = scf.for {index} = %c0 to {self.rng.choice(('%n', '%n', '%c2'))} step %c1 "
            f"iter_args({carried} = {start}) -> ({type}) {{"
        )
        outer = len(self.values)
        self.values += [(index, "index"), (carried, type)]
        self.statements(self.rng.randint(2, 5), depth)
        self.lines += [f"scf.yield {self.add((carried, type))} : {type}", "}"]
        self.values[outer:] = [(result, type)]

"""Seeded random functions over arith, math, scf, affine and memref, with undefined behaviour."""

import random

INTEGER_OPS = """addi addi subi muli muli andi ori xori shli shrsi shrui divsi divui remsi remui
    floordivsi ceildivsi minsi maxsi minui maxui"""
FLOAT_OPS = "addf addf subf mulf mulf divf minimumf maximumf"
CONSTANTS = {
    "i1": ("true", "false"),
    "i8": (0, 1, -1, 2, 3, 7, 8, 127, -128),
    "i32": (0, 1, -1, 2, 5, 31, 32, 100, 2147483647, -2147483648),
    "index": (0, 1, 2, 3, 4, -1),
    "f32": ("0.0", "-0.0", "1.0", "-1.0", "2.0", "0.1", "3.0", "1.0e+20"),
}
ARGUMENTS = {"%a": "i32", "%b": "i32", "%c": "i8", "%n": "index", "%x": "f32", "%y": "f32"}
MEMORY = "memref<4xi32>"


def random_module(seed, functions=1):
    rng = random.Random(seed)
    return "\n".join(_Writer(rng).function(f"f{number}") for number in range(functions))


class BodyWriter:
    """Gathers the lines of one function, and the values that they define."""

    def __init__(self, rng, arguments):
        self.rng, self.lines, self.values, self.count = rng, [], list(arguments), 0

    def name(self):
        self.count += 1
        return f"%v{self.count}"

    def op(self, text, type):
        self.lines.append(f"{(name := self.name())} = {text}")
        self.values.append((name, type))
        return name


class _Writer(BodyWriter):
    def __init__(self, rng):
        super().__init__(rng, ARGUMENTS.items())
        self.fastmath = rng.choice(("", "", " fastmath<fast>", " fastmath<reassoc,contract>"))

    def function(self, name):
        self.statements(self.rng.randint(3, 12), depth=0)
        results = self.values[len(ARGUMENTS) :][-self.rng.choice((2, 8)) :] or self.values[:1]
        names, types = (", ".join(column) for column in zip(*results, strict=True))
        arguments = ", ".join(f"{name}: {type}" for name, type in ARGUMENTS.items())
        head = f"func.func @{name}({arguments}, %m: {MEMORY}) -> ({types}) {{"
        return "\n".join([head, *self.lines, f"func.return {names} : {types}", "}"])

    def constant(self, type, value=None):
        value = self.rng.choice(CONSTANTS[type]) if value is None else value
        self.lines.append(
            f"{(name := self.name())} = arith.constant {value}" + f" : {type}" * (type != "i1")
        )
        return name

    def value(self, type):
        known = [name for name, its_type in self.values if its_type == type][-3:]
        return self.rng.choice(known) if known and self.rng.random() < 0.7 else self.constant(type)

    def statements(self, count, depth):
        kinds = [self.integer] * 4 + [self.float] * 2 + [self.choice, self.cast, self.memory]
        for _ in range(count):
            if depth < 2 and self.rng.random() < 0.2:
                self.rng.choice((self.loop, self.loop, self.branch))(depth + 1)
            else:
                self.rng.choice([*kinds, self.memory, self.affine])()

    def integer(self):
        type = self.rng.choice(("i32", "i32", "i32", "i8", "i1"))
        name = self.rng.choice(INTEGER_OPS.split() if type != "i1" else ("andi", "ori", "xori"))
        has_flag = name in ("addi", "subi", "muli") and self.rng.random() < 0.2
        flag = f" overflow<{self.rng.choice(('nsw', 'nuw'))}>" if has_flag else ""
        self.op(f"arith.{name} {self.value(type)}, {self.value(type)}{flag} : {type}", type)

    def float(self):
        if self.rng.random() < 0.15:
            name = self.rng.choice(("arith.negf", "math.sqrt", "math.absf", "math.exp"))
            self.op(f"{name} {self.value('f32')} : f32", "f32")
            return
        name, a, b = self.rng.choice(FLOAT_OPS.split()), self.value("f32"), self.value("f32")
        self.op(f"arith.{name} {a}, {b}{self.fastmath} : f32", "f32")

    def condition(self):
        if self.rng.random() < 0.3:
            predicate = self.rng.choice(("olt", "ogt", "oge", "ule", "une", "oeq"))
            a, b = self.value("f32"), self.value("f32")
            return self.op(f"arith.cmpf {predicate}, {a}, {b}{self.fastmath} : f32", "i1")
        predicate = self.rng.choice(("eq", "ne", "slt", "sge", "ult", "ule", "ugt"))
        return self.op(
            f"arith.cmpi {predicate}, {self.value('i32')}, {self.value('i32')} : i32", "i1"
        )

    def choice(self):
        type, condition = self.rng.choice(("i32", "f32", "i1")), self.condition()
        self.op(f"arith.select {condition}, {self.value(type)}, {self.value(type)} : {type}", type)

    def cast(self):
        name, source, target = self.rng.choice(
            [
                *(("extsi", "i8", "i32"), ("extui", "i8", "i32"), ("extui", "i1", "i32")),
                *(("trunci", "i32", "i8"), ("index_cast", "index", "i32")),
                *(("sitofp", "i32", "f32"), ("fptosi", "f32", "i32")),
            ]
        )
        self.op(f"arith.{name} {self.value(source)} : {source} to {target}", target)

    def affine(self):
        expression = self.rng.choice(("d0 + 1", "d0 * 2", "3 - d0", "d0 mod 4", "d0 floordiv 2"))
        self.op(f"affine.apply affine_map<(d0) -> ({expression})>({self.value('index')})", "index")

    def memory(self):
        place = f"%m[{self.value('index')}] : {MEMORY}"
        if self.rng.random() < 0.5:
            self.op(f"memref.load {place}", "i32")
        else:
            self.lines.append(f"memref.store {self.value('i32')}, {place}")

    def body(self, type, depth, *arguments):
        outer = len(self.values)
        self.values += arguments
        self.statements(self.rng.randint(0, 4), depth)
        self.lines.append(f"scf.yield {self.value(type)} : {type}")
        del self.values[outer:]

    def loop(self, depth):
        type, (result, index, carried) = (
            self.rng.choice(("i32", "f32")),
            [self.name() for _ in "123"],
        )
        lower, step = (self.constant("index", self.rng.choice(n)) for n in ((0, 0, 1), (1, 1, 2)))
        upper, start = self.value("index"), self.value(type)
        self.lines.append(
            f"{result} = scf.for {index} = {lower} to {upper} step {step} "
            f"iter_args({carried} = {start}) -> ({type}) {{"
        )
        self.body(type, depth, (index, "index"), (carried, type))
        self.lines.append("}")
        self.values.append((result, type))

    def branch(self, depth):
        type, result, condition = self.rng.choice(("i32", "f32")), self.name(), self.condition()
        self.lines.append(f"{result} = scf.if {condition} -> ({type}) {{")
        self.body(type, depth)
        self.lines.append("} else {")
        self.body(type, depth)
        self.lines.append("}")
        self.values.append((result, type))

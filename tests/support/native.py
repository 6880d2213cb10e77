"""Calls functions with MLIR's own `mlir-runner`, many calls to a run."""

import struct
import subprocess
from itertools import product
from operator import mul

from xdsl.dialects.builtin import MemRefType, ShapedType, TensorType

from repro.interpreter.executable import call_types
from repro.interpreter.values import FLOAT_FORMATS, bit_width, element_type, fitter

_LOWERING = [
    "--convert-elementwise-to-linalg",
    "--one-shot-bufferize=bufferize-function-boundaries "
    "function-boundary-type-conversion=identity-layout-map",
    *("--convert-linalg-to-loops", "--expand-strided-metadata", "--lower-affine"),
    *("--convert-vector-to-scf", "--convert-math-to-funcs", "--convert-scf-to-cf"),
    *("--convert-vector-to-llvm", "--convert-math-to-llvm", "--convert-math-to-libm"),
    *(
        "--arith-expand",
        "--finalize-memref-to-llvm",
        "--convert-to-llvm",
        "--reconcile-unrealized-casts",
    ),
]


class _Main:
    def __init__(self):
        self.lines, self._constants = [], {}

    def op(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def constant(self, number, type):
        if type in FLOAT_FORMATS:
            number = "0x" + type.pack((number,))[::-1].hex()
        key = f"arith.constant {number} : {type}"
        if key not in self._constants:
            self._constants[key] = self.op(key)
        return self._constants[key]

    def index(self, place):
        return ", ".join(self.constant(at, "index") for at in place)

    def argument(self, datum, type):
        values = [self.constant(number, element_type(type)) for number in datum.elements]
        if datum.shape is None:
            return values[0]
        fixed = f"{type.name}<{''.join(f'{n}x' for n in datum.shape)}{type.element_type}>"
        if isinstance(type, MemRefType):
            array = self.op(f"memref.alloc() : {fixed}")
            if datum.layout is not None:
                array, fixed = self.view(datum, fixed, type.element_type)
            for value, place in zip(values, product(*map(range, datum.shape)), strict=True):
                self.lines.append(f"memref.store {value}, {array}[{self.index(place)}] : {fixed}")
        else:
            array = self.op(f"{type.name}.from_elements {', '.join(values)} : {fixed}")
        if fixed == str(type):
            return array
        return self.op(f"{type.name}.cast {array} : {fixed} to {type}")

    def view(self, datum, dense_type, element):
        offset, *strides = datum.layout
        length = offset + sum(map(mul, datum.shape, strides)) + 1
        whole = f"memref<{length}x{element}>"
        type = f"{dense_type[:-1]}, strided<{strides}, offset: {offset}>>"
        where = f"offset: [{offset}], sizes: {list(datum.shape)}, strides: {strides}"
        memory = self.op(f"memref.alloc() : {whole}")
        return self.op(f"memref.reinterpret_cast {memory} to {where} : {whole} to {type}"), type

    def print(self, value, type, shape):
        if isinstance(type, ShapedType):
            for place in product(*map(range, shape)):
                if isinstance(type, MemRefType | TensorType):
                    read = "memref.load" if isinstance(type, MemRefType) else "tensor.extract"
                    item = self.op(f"{read} {value}[{self.index(place)}] : {type}")
                else:
                    item = self.op(
                        f"vector.extract {value}{list(place)} : {type.element_type} from {type}"
                    )
                self.print(item, type.element_type, None)
            return
        if type in FLOAT_FORMATS:
            if type.bitwidth < 64:
                value = self.op(f"arith.extf {value} : {type} to f64")
            value = self.op(f"arith.bitcast {value} : f64 to i64")
        elif str(type) == "index":
            value = self.op(f"arith.index_cast {value} : index to i64")
        elif bit_width(type) < 64:
            value = self.op(f"arith.extsi {value} : {type} to i64")
        self.lines.append(f"func.call @print_line({value}) : (i64) -> ()")


def run_natively(mlir_opt, text, calls):
    """`text` holds functions. A call is a function op, an input, and the shapes of its outputs.

    Returns, for each call, the elements of each result and then of each memref argument.
    """
    main, layout = _Main(), []
    for function, input, shapes in calls:
        argument_types, result_types = call_types(function)
        arguments = list(map(main.argument, input, argument_types))
        name = f"%r{len(main.lines)}"
        main.lines.append(
            f"{name}:{len(result_types)} = " * bool(result_types)
            + f"func.call @{function.sym_name.data}({', '.join(arguments)})"
            + f" : {function.function_type}"
        )
        outputs = [(f"{name}#{at}", type) for at, type in enumerate(result_types)]
        outputs += [
            pair
            for pair in zip(arguments, argument_types, strict=True)
            if isinstance(pair[1], MemRefType)
        ]
        layout.append([])
        for (value, type), shape in zip(outputs, shapes, strict=True):
            main.print(value, type, shape)
            layout[-1].append((element_type(type), len(list(product(*map(range, shape or ()))))))
    body = "\n".join(main.lines)
    source = f"""{text}
        func.func private @printI64(i64)
        func.func private @printNewline()
        func.func @print_line(%n: i64) {{
          func.call @printI64(%n) : (i64) -> ()
          func.call @printNewline() : () -> ()
          return
        }}
        func.func @native_main() {{\n{body}\nreturn\n}}"""
    (library,) = (mlir_opt.parents[1] / "lib").glob("libmlir_c_runner_utils.so.*")
    lowered = _run([mlir_opt, *_LOWERING], source)
    runner = [mlir_opt.with_name("mlir-runner"), "-e=native_main", "--entry-point-result=void"]
    numbers = map(int, _run([*runner, f"--shared-libs={library}"], lowered).split())
    return [
        [tuple(_number(next(numbers), type) for _ in range(count)) for type, count in outputs]
        for outputs in layout
    ]


def _number(bits, type):
    if type in FLOAT_FORMATS:
        return struct.unpack("d", struct.pack("q", bits))[0]
    return fitter(type)(bits)


def _run(command, text):
    result = subprocess.run(command, input=text, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, f"{command[0].name}: {result.returncode} {result.stderr[:2000]}"
    return result.stdout

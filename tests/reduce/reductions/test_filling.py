"""Stand-ins give way to values that the interpreter can compute."""

import pytest

from repro.ir.dominance import count_undominated_uses
from repro.reduce.reductions.stand_ins import fill_stand_ins
from support.tools import parse

CAST = "builtin.unrealized_conversion_cast to"
MEMREF = "memref<2xi32>"


def filled(text, kind="constants"):
    module = parse(text)[1]
    assert fill_stand_ins(module, kind)
    module.verify()
    assert not count_undominated_uses(module)
    assert CAST not in str(module)
    return module


def operands_of_user(module):
    return next(op for op in module.walk() if op.name == "test.op" and op.operands).operands


def using(type):
    return f'%s = {CAST} {type}\n"test.op"(%s) : ({type}) -> ()'


@pytest.mark.parametrize(
    ("type", "one"),
    [
        ("i8", "1"),
        ("index", "1"),
        ("f16", "1.000000e+00"),
        ("f64", "1.000000e+00"),
        ("tensor<2x3xf32>", "dense<1.000000e+00>"),
        ("tensor<4xi32>", "dense<1>"),
        ("vector<2xindex>", "dense<1>"),
    ],
)
def test_a_number_or_a_tensor_becomes_a_constant_one(type, one):
    [value] = operands_of_user(filled(f"func.func @f() {{ {using(type)} func.return }}"))
    assert (value.owner.name, str(value.owner.value)) == ("arith.constant", f"{one} : {type}")


def test_values_of_one_type_share_a_constant_and_unused_ones_get_none():
    module = filled(f"""func.func @f() {{
      %a, %b, %c, %unused = {CAST} f32, i32, f32, i64
      "test.op"(%a, %b, %c) : (f32, i32, f32) -> ()
      func.return
    }}""")
    a, _, c = operands_of_user(module)
    assert a is c
    assert str(module).count("arith.constant") == 2


@pytest.mark.parametrize(
    ("body", "chosen"),
    [
        ("USE", "argument"),
        ("%far = ALLOC %near = ALLOC %other = memref.alloc() : memref<f32> USE", "near"),
        ("USE %later = ALLOC", "argument"),
        ("%outer = ALLOC scf.if %p { USE }", "outer"),
        ("scf.if %p { %hidden = ALLOC } USE", "argument"),
        (f"cf.br ^next(%argument : {MEMREF}) ^next(%own: {MEMREF}): USE", "own"),
        ("cf.cond_br %p, ^a, ^b ^a: %sibling = ALLOC cf.br ^b ^b: USE", "argument"),
    ],
)
def test_a_type_with_no_constant_takes_the_nearest_visible_value(body, chosen):
    body = body.replace("USE", using(MEMREF)).replace("ALLOC", f"memref.alloc() : {MEMREF}")
    module = filled(f"func.func @f(%p: i1, %argument: {MEMREF}) {{ {body} func.return }}")
    assert operands_of_user(module)[0].name_hint == chosen


@pytest.mark.parametrize(
    "text",
    [
        using("i32"),
        f"func.func @f() {{ {using('tensor<?xf32>')} func.return }}",
        f"%outside = memref.alloc() : {MEMREF} func.func @f() {{ {using(MEMREF)} func.return }}",
    ],
)
def test_a_stand_in_stays_if_nothing_can_take_its_place(text):
    assert not fill_stand_ins(parse(text)[1], "constants")


@pytest.mark.parametrize(("caller", "inputs"), [("", 1), ("func.call @f() : () -> ()", 0)])
def test_only_a_function_that_nothing_calls_gains_arguments(caller, inputs):
    module = filled(f"func.func @f() {{ {using('f32')} func.return }} {caller}", "arguments")
    assert len(module.body.block.first_op.function_type.inputs) == inputs
    assert ("arith.constant" in str(module)) == (not inputs)

import dataclasses
import inspect
import math
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from xdsl.dialects.builtin import i32
from xdsl.passes import ModulePass, PassPipeline
from xdsl.transforms import get_all_passes
from xdsl.transforms.dead_code_elimination import DeadCodeElimination

from repro import PassManager, Pipeline, ReproError, make_reproducer, read_reproducer
from support.passes import Call, Colour, Options
from support.structure import plain
from support.tools import parse

pytestmark = pytest.mark.each_xdsl


def passes_of(manager):
    return [step.pass_ for step in manager.pipeline.steps]


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("", "builtin.module()"),
        ("builtin.module()", "builtin.module()"),
        ("cse,dce,", "builtin.module(cse,dce)"),
        (" cse ,\n\tdce {} ", "builtin.module(cse,dce)"),
        ("any(cse)", "builtin.module(cse)"),
        ("func.func(cse)", "builtin.module(func.func(cse))"),
        ("builtin.module (any(cse), dce)", "builtin.module(any(cse),dce)"),
        ("func.func(cse),func.func(dce),cse", "builtin.module(func.func(cse,dce),cse)"),
        ("builtin.module(cse),dce", "builtin.module(builtin.module(cse),dce)"),
        ("a.a(b.b(cse),c.c(dce),cse)", "builtin.module(a.a(b.b(cse),c.c(dce),cse))"),
        ("test_pass_crash{how=raise}", "builtin.module(test-pass-crash)"),
        (
            "stencil-unroll{unroll_factor=8,1}",
            "builtin.module(stencil-unroll{unroll-factor={8,1}})",
        ),
        ("dmp-to-mpi{mpi_init=false}", "builtin.module(dmp-to-mpi{mpi-init=false})"),
    ],
)
def test_printing(text, printed):
    assert str(PassManager(text).pipeline) == printed
    assert str(PassManager(printed).pipeline) == printed


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("flag", {"flag": True}),
        ("flag= count=-0x10", {"flag": True, "count": -16}),
        ("flag=False  count=1 count=2 ", {"count": 2}),
        ("ratio=3.000000e-01", {"ratio": 0.3}),
        ("ratio=2", {"ratio": 2.0}),
        (r"text=C:\tmp", {"text": r"C:\tmp"}),
        ("text=", {"text": ""}),
        ("text=007", {"text": "007"}),
        ("text={a b}", {"text": "a b"}),
        ("text='a \"b\"'", {"text": 'a "b"'}),
        ("text=func.func(cse,x{a=1 b=2})", {"text": "func.func(cse,x{a=1 b=2})"}),
        ("sizes=1,2 sizes={ 3, 4 }", {"sizes": (1, 2, 3, 4)}),
        ("sizes={}", {"sizes": ()}),
        ('words={a,"b,c",{d e}}', {"words": ("a", "b,c", "d e")}),
        ("either=1", {"either": 1}),
        ("either={1}", {"either": (1,)}),
        ("mode=slow colour=green items=1", {"mode": "slow", "colour": Colour.GREEN, "items": [1]}),
    ],
)
def test_mlir_rules(options, expected):
    [found] = passes_of(PassManager(f"builtin.module(options{{{options}}})"))
    assert plain(found) == plain(Options(**expected))


@pytest.mark.parametrize(
    "text",
    [
        r'options{text="a\tb \"c\" \\" maybe}',
        "options{sizes=1 either=1,2 ratio=1.5e-3 words=a,2d-grid}",
        'options{words="a,b" count=true},cse',
        "mlir-opt[cse,func.func(canonicalize{top-down=true})],dce",
        "arith-add-fastmath{flags=nnan,ninf},arith-add-fastmath{flags=none}",
    ],
)
def test_xdsl_rules_agree_with_xdsl(text):
    known = get_all_passes() | {"options": lambda: Options}
    expected = PassPipeline.parse_spec(known, text).passes
    assert plain(tuple(passes_of(PassManager(text)))) == plain(expected)


@pytest.mark.parametrize(
    ("text", "column", "words"),
    [
        ("cse,canonicalise", 5, "did you mean 'canonicalize'"),
        ("symbol-privatize", 1, "only MLIR has"),
        ("options{cuont=1}", 9, "did you mean 'count'"),
        ("cse,options{count=many}", 13, "takes an integer, but was given 'many'"),
        ("options{mode=quick}", 9, "'fast' or 'slow'"),
        ("builtin.module(options{flag=yes})", 24, "true or false"),
        ("builtin.module(options{count = 1})", 30, "expected an option name"),
        ("builtin.module(cse,)", 20, "expected a pass"),
        ("builtin.module(func.func())", 26, "expected a pass"),
        ("builtin.module(cse", 19, "the text ends here"),
        ("cse,,dce", 5, "expected a pass"),
        ("cse dce", 5, "expected ','"),
        ("stencil-unroll", 1, "needs the option 'unroll-factor'"),
        (
            "canonicalize{top-down=false}",
            14,
            "only MLIR's 'canonicalize' has the option 'top-down'",
        ),
    ],
)
def test_errors_point_at_the_column(text, column, words):
    with pytest.raises(ReproError) as caught:
        PassManager(text)
    message, shown, caret = str(caught.value).split("\n")
    assert f"column {column}:" in message
    assert words in message
    assert (shown, caret) == (f"  {text}", " " * (column + 1) + "^")


def test_mlirs_defaults_are_dropped_with_a_note(mlir_opt, caplog):
    shared = (
        "canonicalize,convert-scf-to-cf,convert-scf-to-openmp,func.func(gpu-map-parallel-loops)"
    )
    command = [mlir_opt, f"--pass-pipeline=builtin.module({shared})", "--dump-pass-pipeline"]
    dumped = subprocess.run(command, input="", capture_output=True, text=True).stderr
    assert "max-iterations=10" in dumped
    manager = PassManager(dumped.partition(":\n")[2])
    assert str(manager.pipeline) == f"builtin.module({shared})"
    assert "max-iterations" in caplog.text


@given(st.text("cse,dce(){}[]=\"'\\ .anyfuncoptions\n", max_size=30) | st.text(max_size=10))
def test_any_text_gives_a_pipeline_or_a_clear_error(text):
    try:
        printed = str(PassManager(text).pipeline)
    except ReproError as error:
        assert "column" in str(error)  # noqa: PT017
    else:
        assert str(PassManager(printed).pipeline) == printed


texts = st.text(max_size=8) | st.text("a {}\"',=\\()1", max_size=5) | st.just(r"C:\tmp")
numbers = st.lists(st.integers(), max_size=2)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | texts | st.binary(max_size=2)
options = st.builds(
    Options,
    text=texts,
    count=st.integers(),
    ratio=st.floats() | st.integers(0, 3) | st.sampled_from([1e-05, 1e16, math.inf]),
    flag=st.booleans(),
    sizes=st.none() | numbers.map(tuple),
    words=st.lists(texts, max_size=2).map(tuple),
    either=st.integers() | numbers.map(tuple),
    maybe=st.none() | st.integers(),
    colour=st.sampled_from(Colour),
    items=st.none() | numbers,
    anything=st.recursive(
        scalars | st.sampled_from([i32, DeadCodeElimination(), Options(maybe=None), Colour.RED]),
        lambda inner: (
            st.lists(inner, max_size=2).map(tuple) | st.dictionaries(texts, inner, max_size=1)
        ),
        max_leaves=4,
    ),
)


@given(original=options)
@pytest.mark.slow
def test_any_option_survives_the_file(original, tmp_path):
    make_reproducer([original, "cse", original], parse("module {}")[1], tmp_path / "r.mlir")
    manager = PassManager(read_reproducer(tmp_path / "r.mlir").pipeline, trust=True)
    first, _, last = passes_of(manager)
    assert plain(first) == plain(last) == plain(original)


def test_a_string_that_only_looks_like_a_path_needs_no_trust(tmp_path):
    make_reproducer(Options(text=r"C:\tmp"), parse()[1], tmp_path / "r.mlir")
    assert passes_of(PassManager(read_reproducer(tmp_path / "r.mlir"))) == [Options(text=r"C:\tmp")]


class Stateful(ModulePass):
    name = "stateful"

    def __init__(self, seed=0):
        self.seed = seed

    def apply(self, ctx, op):
        pass


@pytest.mark.parametrize(
    ("passes", "phrase"),
    [
        (Call(lambda ctx, op: None), "the option 'function' of 'call', which holds a callable"),
        (Options(anything=[object()]), "the option 'anything' of 'options', which holds a"),
        (Stateful(3), "the state of 'stateful' that is not in its options: seed"),
        ('apply-pdl{pdl_file="rules.mlir"}', "the contents of 'rules.mlir'"),
    ],
)
def test_what_cannot_be_stored_is_named(passes, phrase, tmp_path, caplog):
    make_reproducer(passes, parse()[1], tmp_path / "r.mlir")
    assert phrase in caplog.text
    assert phrase in (tmp_path / "r.mlir").read_text()


def test_a_pipeline_is_a_plain_frozen_dataclass():
    @dataclasses.dataclass(frozen=True)
    class Named(Pipeline):
        name: str = ""

    assert list(inspect.signature(Pipeline).parameters) == ["steps", "is_stored", "from_mlir"]
    assert Named((), name="empty").name == "empty"

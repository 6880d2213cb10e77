"""Real IR, before and after every real pass, comes back from a reproducer as it was."""

import contextlib
import io
from functools import partial

from xdsl.parser import Parser
from xdsl.passes import PassPipeline
from xdsl.printer import Printer
from xdsl.transforms import get_all_passes

from repro.compat.parsers.exact_parser import ExactParser
from repro.compat.parsers.shape_parser import ShapeParser
from support.structure import structure
from support.tools import context, parse, round_trip


def check_every_stage(case, folder):
    ctx, module = parse(case["text"], case["allow_unregistered"])
    for pass_ in (None, *PassPipeline.parse_spec(get_all_passes(), case["pipeline"]).passes):
        # What a failing pass leaves behind must be storable too.
        with contextlib.suppress(Exception):
            pass_ and pass_.apply(ctx, module)
        expected = structure(module)
        loaded = round_trip(module, folder)
        assert structure(module) == expected
        assert structure(loaded) == expected


def test_pipelines(pipelines_case, tmp_path):
    check_every_stage(pipelines_case, tmp_path)


def test_crashes(crashes_case, tmp_path):
    check_every_stage(crashes_case, tmp_path)


def test_parsing_each_shape_once_gives_what_xdsl_gives(pipelines_case):
    lenient = pipelines_case["allow_unregistered"]
    Printer(generic := io.StringIO(), True).print_op(parse(pipelines_case["text"], lenient)[1])
    for text in (pipelines_case["text"], generic.getvalue()):
        ours = ShapeParser(context(lenient), text, "", None).parse_module()
        # xDSL's own parser misreads floats in hexadecimal.
        theirs = partial(ExactParser, name="", resources=None) if "0x" in text else Parser
        assert structure(ours) == structure(theirs(context(lenient), text).parse_module())

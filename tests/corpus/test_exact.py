"""Real IR, before and after every real pass, comes back from a reproducer as it was."""

import contextlib

from xdsl.passes import PassPipeline
from xdsl.transforms import get_all_passes

from support.structure import structure
from support.tools import parse, round_trip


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

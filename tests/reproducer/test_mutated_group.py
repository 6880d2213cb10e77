"""No edit of the `xdsl_repro` group gives anything but a result or a `ReproError`."""

import contextlib
import json
import random
from pathlib import Path

import pytest

from repro import PassManager, PipelineFailure, ReproError, read_reproducer
from repro.backends.case import default_timeout
from repro.backends.replay import compare
from repro.pipeline.project.driver import load_user_code
from repro.reproducer.reading import read_file
from repro.reproducer.trailer import format_trailer, split_trailers
from repro.reproducer.writing import format_reproducer
from repro.triage import show
from support import passes  # noqa: F401  (the samples use its passes and dialect)
from support.tools import context

ROUNDS = 60
TESTS = Path(__file__).parents[1]
SEEDS = [
    TESTS / "reproducer/samples/version-1.mlir",
    TESTS / "reproducer/samples/version-1.pending.mlir",
    TESTS / "reproducer/samples/version-2.mlir",
    TESTS / "reproducer/samples/version-3.mlir",
    TESTS / "reproducer/samples/version-2.miscompile.mlir",
    TESTS / "reproducer/failure/golden/stored-pipeline.mlir",
    TESTS / "reproducer/failure/golden/stored-anchored-step.mlir",
]
KEYS = ["timeout", "missing", "narrowed_from", "pending", "ir.absent", "ir.blocks", "ir.verbatim"]
KINDS = "float bytes path tuple set dict enum attribute unregistered dataclass pass pipeline"
ODD = [
    *(None, True, 0, -1, 7, 10**400, 1.5, float("nan"), float("inf")),
    *("", "zz", "%x", "\0", "\ud800", "\x1b[2J", "a:b", "(", "repro:Failure"),
    *([], {}, [[]], {"": []}, ["set", ["list"]]),
    *([kind, "zz"] for kind in KINDS.split()),
    *KINDS.split(),
]


def mutated(value, rng):
    if isinstance(value, list | dict) and value and rng.random() < 0.85:
        value = value.copy()
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if rng.random() < 0.15:
            del value[key]
        else:
            value[key] = mutated(value[key], rng)
        return value
    if isinstance(value, str) and value[:1] == "[":  # A decision is JSON inside JSON.
        return json.dumps(mutated(json.loads(value), rng))
    return rng.choice(ODD)


def mutated_entry(entry, rng):
    luck = rng.random()
    if luck < 0.1:
        return rng.choice([True, False, "[" * 600 + "]" * 600, "9" * 5000])
    with contextlib.suppress(ValueError, TypeError):
        return json.dumps(mutated(json.loads(entry), rng))
    return str(rng.choice(ODD))


def use(path):
    for format in ("text", "json", "markdown", "ir"):
        assert "\x1b" not in show(path, format=format)
    file = read_file(path)
    format_reproducer(file)
    assert 0 < default_timeout(file) < 1e12
    stored = read_reproducer(path)
    try:
        PassManager(stored).run(*stored.load())
    except PipelineFailure as failure:
        str(compare(file, failure.failure)).encode()


@pytest.mark.parametrize("seed", SEEDS, ids=lambda path: path.stem)
@pytest.mark.slow
def test_no_edit_of_the_group_gives_a_traceback(seed, tmp_path):
    load_user_code(str(TESTS / "reproducer/failure/golden/golden_passes.py"), context(), {})
    load_user_code("support.miscompiles", context(), {})
    load_user_code(str(TESTS / "reproducer/samples/version_3_passes.py"), context(), {})
    # The pending sample would kill this process.
    original = seed.read_text().replace("how=kill", "how=raise")
    rng, refused = random.Random(seed.name), 0
    for _ in range(ROUNDS):
        ir, sections, tail = split_trailers(original, "")
        group = sections["external_resources"]["xdsl_repro"]
        # The longer values have more in them to go wrong.
        key = rng.choice([*KEYS, *group, *[k for k in group if str(group[k])[0] == "{"] * 5])
        group[key] = mutated_entry(group.get(key, '{"%x": ["a"]}'), rng)
        text = str(ir).removesuffix(tail) + format_trailer(sections) + tail
        (path := tmp_path / "r.mlir").write_text(text)
        try:
            use(path)
        except ReproError:
            refused += 1
        except Exception as error:
            error.add_note(f"{key}: {group[key]!r}")
            raise
    assert 0 < refused < ROUNDS

"""What the tests of `repro.decisions` share."""

import json
import math
import struct
import subprocess
from contextlib import contextmanager
from pathlib import Path

from xdsl.context import Context
from xdsl.parser import Parser

from repro.pipeline.model import Journal, current_journal
from support.tools import BIN, context


def decisions_command(*args):
    """The command line of `repro decisions ARGS`."""
    return [BIN / "repro", "decisions", *map(str, args)]


def run_decisions(*args):
    return subprocess.run(decisions_command(*args), capture_output=True, text=True, timeout=120)


@contextmanager
def step(**options):
    """Stand where the pass manager does for one step, and yield the lines recorded."""
    lines = []
    token = current_journal.set(Journal(lines.append, **options))
    try:
        yield lines
    finally:
        current_journal.reset(token)


def asking(function):
    """The policy factory for a plain callable."""
    return lambda inputs, decision: function


def advised_by(pass_class, function):
    class Advised(pass_class):
        def policy(self):
            return asking(function)

    return Advised()


def parse(text):
    module = Parser(context(allow_unregistered=True), text).parse_module()
    module.verify()
    return module


def transform(pass_, text):
    module = parse(text)
    pass_.apply(Context(), module)
    module.verify()
    return str(module)


def read_strictly(path):
    """(context, number, raw features, reward) rows, by the rules of the training tools' readers.

    It shares no code with our reader, and fails on whatever they reject.
    """
    rows, counts, context = [], {}, None
    with Path(path).open("rb") as stream:
        header = json.loads(stream.readline())
        assert list(header) in (["features"], ["features", "score"])
        size = sum(map(_byte_size, header["features"]))
        while line := stream.readline():
            record = json.loads(line)
            if list(record) == ["context"]:
                context = record["context"]
                record = json.loads(stream.readline())
            assert context is not None
            number = counts[context] = counts.get(context, -1) + 1
            assert record == {"observation": number}
            data = stream.read(size)
            assert (len(data), stream.read(1)) == (size, b"\n")
            reward = None
            if "score" in header:
                assert (header["score"]["name"], header["score"]["type"]) == ("reward", "float")
                assert json.loads(stream.readline()) == {"outcome": number}
                (reward,) = struct.unpack("<f", stream.read(_byte_size(header["score"])))
                assert stream.read(1) == b"\n"
            rows.append((context, number, data, reward))
    return rows


def _byte_size(spec):
    assert list(spec) == ["name", "type", "port", "shape"]
    bits = {"float": 32, "double": 64}.get(spec["type"]) or int(spec["type"].strip("uint_"))
    return bits // 8 * math.prod(spec["shape"])

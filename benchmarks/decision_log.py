"""How fast the decision log's reader is, against a bare `struct` and `json` loop.

Run `python benchmarks/decision_log.py`. The two sides alternate, and the median ratio is printed.
It exits 1 if the reader has less than half the bare loop's speed.
"""

import json
import statistics
import struct
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from repro.decisions import TensorSpec, read_log
from repro.decisions.training_log import LogWriter

OBSERVATIONS = 50_000
SCALARS = 30
ROUNDS = 9
TARGET = 0.5


def write_log(path: Path) -> None:
    names = [f"feature_{index}" for index in range(SCALARS)]
    with path.open("wb") as stream:
        writer = LogWriter(stream, map(TensorSpec, names))
        for number in range(OBSERVATIONS):
            writer.observe({name: number * index for index, name in enumerate(names)})


def bare_loop(path: Path) -> int:
    layout = struct.Struct(f"<{SCALARS}q")
    total = 0
    with path.open("rb") as stream:
        stream.readline()
        while line := stream.readline():
            if "observation" in json.loads(line):
                total += layout.unpack(stream.read(layout.size))[1]
                stream.read(1)
    return total


def our_reader(path: Path) -> int:
    return sum(observation.features["feature_1"] for observation in read_log(path))


def seconds(read: Callable[[Path], int], path: Path) -> float:
    start = time.process_time()
    total = read(path)
    elapsed = time.process_time() - start
    assert total == sum(range(OBSERVATIONS))
    return elapsed


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "decisions.log")
        write_log(path)
        rounds = [(seconds(bare_loop, path), seconds(our_reader, path)) for _ in range(ROUNDS)]
    bare, ours = (OBSERVATIONS / statistics.median(side) for side in zip(*rounds, strict=True))
    ratio = statistics.median(bare_time / our_time for bare_time, our_time in rounds)
    print(f"bare loop: {bare:9,.0f} observations/s")
    print(f"read_log:  {ours:9,.0f} observations/s")
    print(f"median ratio of speeds: {ratio:.2f} (target: at least {TARGET})")
    return 0 if ratio >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())

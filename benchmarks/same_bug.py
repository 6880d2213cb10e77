"""Whether real failures keep their cause when reduced, and group as they did in a release.

It prints both causes wherever they differ, as only a reader can tell whether the bug is another.
"""

import argparse
import json
import os
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from repro import read_reproducer
from repro.triage import reduce, replay
from workload import BIN, command_seconds


def record(program, case, corpus, path):
    text = (corpus / "files" / case["file"]).read_text()
    chunk = text if case["chunk"] is None else text.split("// -----")[case["chunk"]]
    Path("input.mlir").write_text(chunk)
    flags = ["--allow-unregistered-dialect"] if case["allow_unregistered"] else []
    capture = f"--crash-reproducer={path}"
    command_seconds(program, "input.mlir", "-p", case["pipeline"], capture, *flags, status=1)
    return read_reproducer(path).failure


def print_regrouped(title, pairs):
    """Each pair is one case's failure under two ways of making signatures."""
    groups = defaultdict(dict)
    for one, other in pairs:
        groups[one.signature][other.signature] = other.message
    parted = {signature: parts for signature, parts in groups.items() if len(parts) > 1}
    print(f"{title}: {len(parted)} of {len(groups)}")
    for signature, parts in parted.items():
        print(f"  {signature}", *(f"    {message!r:.300}" for message in parts.values()), sep="\n")


def measure(corpus, release):
    pairs, ops, reworded, replayed = [], [], 0, 0
    for case in json.loads((corpus / "crashes.json").read_text()):
        before = record(BIN / "repro-opt", case, corpus, "crash.mlir")
        pairs.append((record(release, case, corpus, "released.mlir"), before))
        replayed += replay("released.mlir").verdict == "same"
        reduce("crash.mlir", "reduced.mlir")
        ops.append(sum(1 for _ in read_reproducer("reduced.mlir").load()[1].walk()))
        after = replay("reduced.mlir").observed
        if (before.type, before.message) != (after.type, after.message):
            reworded += 1
            print(case["file"], f"  {before.message!r:.400}", f"  {after.message!r:.400}", sep="\n")
    print(f"{len(ops)} failures; median {statistics.median(ops)} ops, largest {max(ops)}")
    print(f"causes that are not word for word the same after reducing: {reworded}")
    print(f"files of the release that fail as recorded: {replayed}")
    print_regrouped("groups of the release that are now split", pairs)
    print_regrouped("groups that now merge several of the release's", [p[::-1] for p in pairs])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder that holds crashes.json")
    parser.add_argument("release", type=Path, help="the repro-opt of an earlier release")
    args = parser.parse_args()
    corpus, release = args.corpus.absolute(), args.release.absolute()
    with tempfile.TemporaryDirectory() as name:
        os.chdir(name)
        measure(corpus, release)

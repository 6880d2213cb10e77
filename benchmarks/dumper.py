"""What the artifact dumper costs. benchmarks/README.md has the figures."""

import tempfile
from pathlib import Path

from repro import ArtifactDumper
from workload import argument_parser, compare_cpu

CONTENTS = b"x" * 1000
REPEATS = 500


def transactions(dumper, count=REPEATS, keep=False):
    def work():
        for _ in range(count):
            with dumper.transaction("kernel") as transaction:
                transaction.write_artifact("input", "txt", CONTENTS)
                if keep:
                    transaction.retain()

    return work


def succeeding():
    def plain():
        for _ in range(REPEATS):
            (place := folder / "plain").mkdir()
            (path := place / "input.txt").write_bytes(CONTENTS)
            path.unlink()
            place.rmdir()

    for retain in ("never", "errors"):
        ours = transactions(ArtifactDumper(folder / retain, retain=retain))
        title = f'{REPEATS} transactions under "{retain}" / as many folders with a file'
        compare_cpu(title, ours, plain, args.rounds, None)


def crowded():
    def holding(count):
        dumper = ArtifactDumper(folder / str(count), max_count=100_000)
        transactions(dumper, count, keep=True)()
        return transactions(dumper)

    title = f"{REPEATS} transactions with caps, 10,000 in the folder / 10"
    compare_cpu(title, holding(10_000), holding(10), args.rounds, 1.3)


ROWS = {row.__name__: row for row in (succeeding, crowded)}

if __name__ == "__main__":
    args = argument_parser(__doc__, ROWS, rounds=3).parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for row in args.rows or ROWS:
            ROWS[row]()

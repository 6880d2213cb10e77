"""What the caps drop, what they leave, and how much work that takes."""

import json
import shutil
import signal
from pathlib import Path

import pytest

from artifacts.dumper_support import finish, keep, names, run, start, transactions
from repro.artifacts.dumper import ArtifactDumper

FORMAT_1 = Path(__file__).with_name("format-1")


def fill(root, count):
    """Write `count` kept transactions in the documented format, faster than a dumper does."""
    for number in range(count):
        folder = root / f"20200101T000000.{number:06}Z-{number}"
        folder.mkdir(parents=True)
        facts = {"format": 1, "folder": folder.name, "settled": True}
        (folder / ".transaction").write_text(json.dumps(facts))
        (folder / "0001-a.txt").touch()


def test_count_drops_the_oldest(tmp_path):
    dumper = ArtifactDumper(tmp_path, max_count=3)
    for name in "edcba":
        keep(dumper, name)
    assert names(tmp_path) == ["c", "b", "a"]


def test_bytes_include_what_other_programs_wrote(tmp_path):
    dumper = ArtifactDumper(tmp_path, retain="all", max_bytes=100)
    with dumper.transaction("tree") as transaction:
        tree = transaction.allocate_path("tree", "d")
        tree.mkdir()
        (tree / "file").write_bytes(bytes(60))
    keep(dumper, "a", size=40)
    assert names(tmp_path) == ["tree", "a"]
    keep(dumper, "b", size=1)
    assert names(tmp_path) == ["a", "b"]


def test_one_too_big_displaces_nothing_and_goes_next(tmp_path):
    dumper = ArtifactDumper(tmp_path, max_bytes=100)
    keep(dumper, "a", size=50)
    keep(dumper, "huge", size=101, signature="x")
    assert names(tmp_path) == ["a", "huge"]
    keep(dumper, "b", size=50)
    assert names(tmp_path) == ["a", "b"]


def test_first_of_each_signature_stays_longest(tmp_path):
    dumper = ArtifactDumper(tmp_path, max_count=3)
    for name in ["x1", "x2", "y1", "x3", "y2"]:
        keep(dumper, name, signature=name[0])
    keep(dumper, "success")
    assert names(tmp_path) == ["x1", "y1", "success"]
    keep(dumper, "z1", signature="z")
    assert names(tmp_path) == ["x1", "y1", "z1"]
    keep(dumper, "z2", signature="z")
    assert names(tmp_path) == ["y1", "z1", "z2"]


def test_leaves_alone_what_is_not_ours(tmp_path):
    root = tmp_path / "root"
    uncapped = ArtifactDumper(root)
    original = keep(uncapped, "original")
    shutil.copytree(original, f"{original}.copy")
    newer = keep(uncapped, "newer") / ".transaction"
    newer.write_text(newer.read_text().replace('"format": 1', '"format": 2'))
    (keep(uncapped, "garbled") / ".transaction").write_bytes(b"\xff\n[1]\n7")
    elsewhere = keep(ArtifactDumper(tmp_path / "elsewhere"), "linked")
    (root / elsewhere.name).symlink_to(elsewhere)
    (root / "20200101T000000.000000Z-lookalike").mkdir()
    (root / "notes.txt").touch()
    foreign = set(transactions(root)) - {original}
    last = keep(ArtifactDumper(root, max_count=1), "last")
    assert set(transactions(root)) == foreign | {last}
    assert (elsewhere / "0001-data.bin").exists()


def test_live_until_its_process_dies_whatever_the_bookkeeping(tmp_path):
    script = """
        t = ArtifactDumper(root).transaction("child")
        t.write_artifact("a", "txt", "")
        print(flush=True)
        sys.stdin.read()
    """
    process = start(script, tmp_path)
    process.stdout.readline()
    shutil.rmtree(tmp_path / ".xdsl-repro")
    dumper = ArtifactDumper(tmp_path, max_count=1)
    keep(dumper, "a")
    keep(dumper, "b")
    while_live = names(tmp_path)
    process.kill()
    finish(process, -signal.SIGKILL)
    keep(dumper, "c")
    assert (while_live, names(tmp_path)) == (["child", "b"], ["c"])


def test_host_that_always_dies_is_capped(tmp_path):
    script = """
        for name in "1", "2", "3", "4", "5", "empty", "6":
            if os.fork() == 0:
                t = ArtifactDumper(root, retain="crashes", max_count=2).transaction(name)
                if name != "empty":
                    t.write_artifact("a", "txt", "")
                os.kill(os.getpid(), signal.SIGKILL)
            os.wait()
    """
    run(script, tmp_path)
    assert names(tmp_path) == ["1", "5", "6"]


@pytest.mark.parametrize("totals", [b"", b"junk", b"999 999999\n"])
def test_wrong_totals_cost_no_artifact(tmp_path, totals):
    dumper = ArtifactDumper(tmp_path, max_count=3)
    keep(dumper, "a")
    shutil.rmtree(keep(dumper, "deleted"))
    keep(dumper, "b")
    (tmp_path / ".xdsl-repro" / "totals").write_bytes(totals)
    keep(dumper, "c")
    assert names(tmp_path) == ["a", "b", "c"]
    keep(dumper, "d")
    assert names(tmp_path) == ["b", "c", "d"]


def test_counts_what_an_uncapped_dumper_kept(tmp_path):
    capped = ArtifactDumper(tmp_path, max_count=2)
    keep(capped, "a")
    keep(ArtifactDumper(tmp_path), "b")
    keep(capped, "c")
    assert names(tmp_path) == ["b", "c"]


def test_opens_and_prunes_format_1(tmp_path):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    dropped = []
    for cap in range(5, 0, -1):
        before = set(names(tmp_path))
        shutil.rmtree(keep(ArtifactDumper(tmp_path, max_count=cap), "new"))
        dropped += before - set(names(tmp_path))
    assert dropped == ["success", "repeat", "failure", "killed", "torn"]


@pytest.mark.slow
def test_work_does_not_grow_with_the_folder(tmp_path):
    script = """
        events = []
        def work(action):
            events.clear()
            result = action()
            return result, len(events)
        def count(event, arguments):
            if event in ("os.listdir", "os.scandir") and Path(arguments[0]) == folder:
                events.append("listing")
            events.append(event)
        for size in 10, 2000:
            folder = root / str(size)
            dumper = ArtifactDumper(folder, retain="all", max_count=size)
            with dumper.transaction() as t:
                t.write_artifact("first count", "txt", "")
            if size == 10:
                sys.addaudithook(count)
            starts, listings = set(), 0
            for _ in range(200):
                dumper = ArtifactDumper(folder, retain="all", max_count=size)
                t, cost = work(dumper.transaction)
                assert "listing" not in events
                starts.add(cost)
                t.write_artifact("a", "txt", "")
                work(t.close)
                listings += events.count("listing")
            print(max(starts), listings)
    """
    fill(tmp_path / "10", 10)
    fill(tmp_path / "2000", 2000)
    out, _ = run(script, tmp_path)
    small_start, _, large_start, large_listings = map(int, out.split())
    assert 0 < large_start <= small_start
    assert large_listings == 1
    assert 1800 <= len(transactions(tmp_path / "2000")) <= 2000


def test_large_folder_within_its_cap_loses_nothing(tmp_path):
    fill(tmp_path, 199)
    keep(ArtifactDumper(tmp_path, max_count=200), "last")
    assert len(transactions(tmp_path)) == 200

"""Writing to a transaction, and each way in which it can end."""

import asyncio
import contextlib
import gc
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from artifacts.dumper_support import artifacts, finish, keep, names, run, start, transactions
from repro.artifacts.dumper import ArtifactDumper
from repro.artifacts.transaction_folder import artifact_name

ENDINGS = {
    "success": (lambda t: None, {"all"}),
    "exception": (lambda t: 1 / 0, {"errors", "all"}),
    "swallowed": (lambda t: t._mark_failed("x"), {"errors", "all"}),
    "retain": (lambda t: t.retain(), {"crashes", "errors", "all"}),
    "marked": (lambda t: t._mark_kept(), {"crashes", "errors", "all"}),
    "close": (lambda t: t.close(), {"all"}),
    "cancel": (lambda t: (t.retain(), t.cancel(), 1 / 0), set()),
}


def marker(folder):
    return [json.loads(line) for line in (folder / ".transaction").read_text().splitlines()]


@pytest.mark.parametrize("policy", ["never", "crashes", "errors", "all"])
@pytest.mark.parametrize("ending", ENDINGS)
def test_what_each_policy_keeps(tmp_path, policy, ending, caplog):
    end, keepers = ENDINGS[ending]
    dumper = ArtifactDumper(tmp_path, retain=policy)
    with contextlib.suppress(ZeroDivisionError), dumper.transaction() as transaction:
        path = transaction.write_artifact("a", "txt", "text")
        end(transaction)
    if policy in keepers:
        assert transactions(tmp_path) == [transaction.path]
        assert path.read_text() == "text"
    else:
        assert transactions(tmp_path) == []
        assert transaction.path is None
    assert not list(tmp_path.glob(".xdsl-repro/uncounted/*"))
    assert not caplog.messages


@pytest.mark.parametrize(("policy", "kept"), [("crashes", False), ("errors", True), ("all", True)])
def test_mark_failed_says_whether_it_will_be_kept(tmp_path, policy, kept):
    transaction = ArtifactDumper(tmp_path, retain=policy).transaction()
    assert transaction._mark_failed("x") is kept
    transaction._mark_kept()
    assert transaction._mark_failed("x") is True
    transaction.cancel()
    assert transaction._mark_failed("x") is False


@pytest.mark.parametrize(("marked", "recorded"), [(None, "KeyboardInterrupt"), ("a\nb", "a\nb")])
def test_exception_passes_through_and_first_signature_stays(tmp_path, marked, recorded):
    transaction = ArtifactDumper(tmp_path).transaction()
    transaction.write_artifact("a", "txt", "")
    if marked:
        transaction._mark_failed(marked)
    with pytest.raises(KeyboardInterrupt), transaction:
        raise KeyboardInterrupt
    assert marker(transaction.path) == [
        {"format": 1, "folder": transaction.path.name, "pid": os.getpid()},
        {"signature": recorded},
        {"settled": True},
    ]


def test_artifacts_sort_in_order_and_never_overwrite(tmp_path, caplog):
    with ArtifactDumper(tmp_path, retain="all").transaction() as transaction:
        transaction.write_artifact("z", "txt", "é\r\n\udc80")
        transaction.write_artifact("z", ".txt", bytearray(b"\xff"))
        allocated = transaction.allocate_path("tool", "tar.gz", 0)
        assert not allocated.exists()
        transaction.write_artifact("a", "", "", index=7)
        allocated.write_text("outside")
        assert transaction.write_artifact("bad", "txt", object()) is None
    assert list(artifacts(transaction.path).items()) == [
        ("0001-z.txt", b"\xc3\xa9\r\n\\udc80"),
        ("0002-z.txt", b"\xff"),
        ("0003-tool-0.tar.gz", b"outside"),
        ("0004-a-7", b""),
    ]
    assert "TypeError" in caplog.text


def test_order_holds_past_four_digits():
    ordered = [artifact_name(n, "a", "b", None, None) for n in (9, 9999, 10_000, 99_999, 100_000)]
    assert ordered == sorted(ordered)


@given(text=st.text())
@example(text="../../up")
@example(text="/absolute\\..\0")
@example(text="..")
@example(text="é" * 999)
@settings(max_examples=30, deadline=None, database=None)
@pytest.mark.slow
def test_labels_stay_inside(tmp_path_factory, text):
    root = tmp_path_factory.mktemp("labels")
    with ArtifactDumper(root).transaction(text) as transaction:
        path = transaction.write_artifact(text, text, "data", text).resolve()
        assert path.parent == transaction.path
        assert path.parents[1] == root
        assert path.read_text() == "data"


def test_empty_transaction_leaves_nothing(tmp_path):
    with ArtifactDumper(tmp_path, retain="all").transaction() as transaction:
        transaction.allocate_path("unused", "txt")
        transaction.retain()
    assert transactions(tmp_path) == []


def test_removal_takes_all_inside_and_follows_no_link(tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "mine").write_text("mine")
    with ArtifactDumper(tmp_path / "root").transaction() as transaction:
        (transaction.allocate_path("tree", "d") / "deep").mkdir(parents=True)
        transaction.allocate_path("link", "d").symlink_to(outside)
        (transaction.path / "extra.pending-1.mlir").touch()
    assert transactions(tmp_path / "root") == []
    assert artifacts(outside) == {"mine": b"mine"}


def test_retain_in_a_block_leaves_it_live(tmp_path):
    dumper = ArtifactDumper(tmp_path, max_count=1)
    with dumper.transaction() as transaction:
        with transaction:
            transaction.write_artifact("a", "txt", "")
            transaction.retain()
        keep(dumper, "other")
        transaction.write_artifact("b", "txt", "")
        assert dumper._open_transaction() is transaction
    assert list(artifacts(transaction.path)) == ["0001-a.txt", "0002-b.txt"]


def test_first_settlement_wins(tmp_path, caplog):
    transaction = ArtifactDumper(tmp_path).transaction()
    transaction.write_artifact("a", "txt", "")
    transaction.retain()
    transaction.cancel()
    transaction.close()
    assert transaction.write_artifact("late", "txt", "") is None
    assert list(artifacts(transaction.path)) == ["0001-a.txt"]
    assert "already settled" in caplog.text


@pytest.mark.parametrize(("policy", "left"), [("errors", 0), ("all", 1)])
def test_dropped_transaction_is_closed(tmp_path, policy, left):
    ArtifactDumper(tmp_path, retain=policy).transaction().write_artifact("a", "txt", "")
    assert [marker(each)[-1] for each in transactions(tmp_path)] == [{"settled": True}] * left


@pytest.mark.parametrize(("policy", "left"), [("errors", 0), ("all", 1)])
def test_transaction_dropped_in_a_cycle_is_closed(tmp_path, policy, left):
    cycle = [ArtifactDumper(tmp_path, retain=policy).transaction()]
    cycle[0].write_artifact("a", "txt", "")
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert [marker(each)[-1] for each in transactions(tmp_path)] == [{"settled": True}] * left


@pytest.mark.parametrize(
    ("policy", "ending", "status", "left"),
    [
        ("errors", "pass", 0, 0),
        ("errors", "1 / 0", 1, 1),
        ("crashes", "1 / 0", 1, 0),
        ("crashes", "os._exit(3)", 3, 1),
        ("crashes", "os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL, 1),
    ],
)
def test_still_open_when_the_process_ends(tmp_path, policy, ending, status, left):
    script = f"""
        t = ArtifactDumper(root, retain="{policy}").transaction()
        t.write_artifact("a", "txt", "text")
        {ending}
    """
    _, err = run(script, tmp_path, status)
    assert [artifacts(each) for each in transactions(tmp_path)] == [{"0001-a.txt": b"text"}] * left
    assert "cannot" not in err
    assert "ignored" not in err


def test_threads_write_while_another_settles(tmp_path):
    transaction = ArtifactDumper(tmp_path).transaction()

    def write(number):
        if number == 150:
            transaction.retain()
        return transaction.write_artifact("same", "txt", str(number))

    with ThreadPoolExecutor(8) as pool:
        paths = list(pool.map(write, range(200)))
    written = {path.name: b"%d" % number for number, path in enumerate(paths) if path}
    assert len(written) > 140
    assert paths[150] is None
    assert artifacts(transaction.path) == written


def test_open_transaction_is_the_innermost_of_this_dumper_and_thread(tmp_path):
    dumper, other = ArtifactDumper(tmp_path), ArtifactDumper(tmp_path)
    outer = dumper.transaction()
    assert dumper._open_transaction() is None
    with outer, dumper.transaction() as inner, other.transaction(), ThreadPoolExecutor() as pool:
        assert dumper._open_transaction() is inner
        assert pool.submit(dumper._open_transaction).result() is None
        inner.cancel()
        assert dumper._open_transaction() is outer
    assert dumper._open_transaction() is None


def test_each_task_has_its_own_open_transaction(tmp_path):
    dumper = ArtifactDumper(tmp_path)

    async def compile_one():
        with dumper.transaction() as transaction:
            await asyncio.sleep(0)
            return dumper._open_transaction() is transaction

    async def compile_all():
        return await asyncio.gather(compile_one(), compile_one())

    assert asyncio.run(compile_all()) == [True, True]


def test_forked_child_writes_but_neither_settles_nor_unlocks(tmp_path):
    script = """
        dumper = ArtifactDumper(root, max_count=1)
        with dumper.transaction("parent") as t:
            if os.fork() == 0:
                assert dumper._open_transaction() is None
                t.write_artifact("a", "txt", "child")
                t.cancel()
                sys.exit()
            assert os.wait()[1] == 0
            t.write_artifact("a", "txt", "parent")
            print(flush=True)
            sys.stdin.read()
    """
    process = start(script, tmp_path)
    process.stdout.readline()
    keep(ArtifactDumper(tmp_path, max_count=1), "other")
    found = [sorted(artifacts(each).values()) for each in transactions(tmp_path)]
    assert finish(process) == ("", "")
    assert found == [[b"child", b"parent"], [b"\0"]]


def test_surviving_child_does_not_keep_a_dead_parent_live(tmp_path):
    script = """
        t = ArtifactDumper(root).transaction("parent")
        t.write_artifact("a", "txt", "")
        if os.fork():
            os._exit(0)
        print(flush=True)
        sys.stdin.read()
    """
    process = start(script, tmp_path)
    process.stdout.readline()
    process.wait()
    keep(ArtifactDumper(tmp_path, max_count=1), "other")
    found = names(tmp_path)
    finish(process)
    assert found == ["other"]

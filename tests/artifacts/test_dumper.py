"""The dumper's arguments, its folders' names, and faults of the file system."""

import fcntl
import os
import shutil
import time

import pytest

from artifacts.dumper_support import artifacts, finish, keep, names, run, start, transactions
from repro.artifacts.dumper import ArtifactDumper


def test_bad_policy_names_the_choices(tmp_path):
    with pytest.raises(ValueError, match="'never', 'crashes', 'errors', 'all', not 'some'"):
        ArtifactDumper(tmp_path, retain="some")


@pytest.mark.parametrize("cap", ["max_count", "max_bytes"])
@pytest.mark.parametrize("value", [0, -1, 1.5, "3", True])
def test_bad_cap(tmp_path, cap, value):
    with pytest.raises(ValueError, match=f"{cap} must be a positive integer or None"):
        ArtifactDumper(tmp_path, **{cap: value})


def test_describes_itself_in_one_line():
    assert str(ArtifactDumper("/a\nb", max_count=3)) == (
        r"artifacts go to '/a\nb' (retain=errors, max_count=3)"
    )
    assert "chosen by getcwd()" in str(ArtifactDumper(os.getcwd))
    assert str(ArtifactDumper("/a", retain="never")) == "artifacts are off (retain=never)"
    assert str(ArtifactDumper(None)) == str(ArtifactDumper("")) == "artifacts are off (no folder)"


def test_never_touches_and_imports_nothing(tmp_path):
    script = """
        events = []
        dumpers = ArtifactDumper(lambda: 1 / 0, retain="never"), ArtifactDumper(None, retain="all")
        sys.addaudithook(lambda event, _: event == "builtins.id" or events.append(event))
        for dumper in dumpers:
            with dumper.transaction() as t:
                t.retain()
                assert t.write_artifact("a", "txt", "") is t.allocate_path("a", "txt") is None
                assert not (dumper.enabled or t.path or t._mark_failed("x"))
        print(events)
    """
    assert run(script, tmp_path) == ("[]\n", "")


def test_a_transaction_leaves_the_host_free_to_fork(tmp_path):
    script = """
        hooks = []
        sys.addaudithook(lambda event, _: event == "sys.addaudithook" and hooks.append(event))
        with ArtifactDumper(root).transaction() as t:
            t.write_artifact("a", "txt", "text")
        print(hooks)
    """
    # An audit hook, such as filelock adds when it is imported, can make `os.fork()` raise.
    assert run(script, tmp_path) == ("[]\n", "")


def test_folder_function_is_asked_once_a_transaction(tmp_path, caplog):
    answers = [tmp_path / "a", None, 7, str(tmp_path / "b" / "c")]
    dumper = ArtifactDumper(lambda: answers.pop(0))
    assert dumper.enabled
    kept = [keep(dumper, "t") for _ in range(5)]
    assert [path and path.parent for path in kept] == [
        *(tmp_path / "a", None, None, tmp_path / "b" / "c", None)
    ]
    assert [message.split(": ")[1] for message in caplog.messages] == ["TypeError", "IndexError"]


def test_relative_folder_survives_chdir(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given = ArtifactDumper("given")
    answered = ArtifactDumper(lambda: "answered").transaction()
    monkeypatch.chdir(tmp_path / "answered")
    assert keep(given, "t").parent == tmp_path / "given"
    assert answered.write_artifact("a", "txt", "").parents[1] == tmp_path / "answered"


@pytest.mark.parametrize("clock_went_back", [False, True])
@pytest.mark.parametrize("damage", [None, b"", b"\xff\0junk" * 9, b"99999999T999999.999999Z\n"])
def test_names_stay_ordered_after_damage_to_the_counter(tmp_path, damage, clock_went_back):
    dumper = ArtifactDumper(tmp_path)
    counter = tmp_path / ".xdsl-repro" / "counter"
    keep(dumper, "d")
    if clock_went_back:
        counter.write_text("29990101T000000.000000Z\n")
    keep(dumper, "c")
    if damage is None:
        shutil.rmtree(counter.parent)
    else:
        counter.write_bytes(damage)
    keep(dumper, "b")
    keep(dumper, "a")
    assert names(tmp_path) == ["d", "c", "b", "a"]


def test_stuck_locks_are_waited_for_once(tmp_path, caplog):
    dumper = ArtifactDumper(tmp_path, max_count=2)
    keep(dumper, "99")
    with (
        (tmp_path / ".xdsl-repro" / "counter").open("r+") as counter,
        (tmp_path / ".xdsl-repro" / "totals").open("r+") as totals,
    ):
        fcntl.flock(counter, fcntl.LOCK_EX)
        fcntl.flock(totals, fcntl.LOCK_EX)
        began = time.monotonic()
        for number in range(98, 68, -1):
            keep(dumper, str(number))
        assert time.monotonic() - began < 20  # Waiting every time would take a minute.
    assert names(tmp_path) == [str(number) for number in range(99, 68, -1)]
    assert len(caplog.messages) == 2
    assert "still held" in caplog.text
    keep(dumper, "freed")
    assert names(tmp_path) == ["69", "freed"]


def test_unusable_bookkeeping_still_keeps_artifacts(tmp_path, caplog):
    (tmp_path / ".xdsl-repro").write_text("in the way")
    dumper = ArtifactDumper(tmp_path, max_count=5)
    keep(dumper, "b")
    keep(dumper, "a")
    assert names(tmp_path) == ["b", "a"]
    assert "cannot update" in caplog.text


def test_repeated_fault_is_logged_rarely(tmp_path, caplog):
    (tmp_path / "file").touch()
    dumper = ArtifactDumper(tmp_path / "file" / "below")
    assert {keep(dumper, "t") for _ in range(150)} == {None}
    assert [record.name for record in caplog.records] == ["repro"] * 3
    assert caplog.messages[-1].endswith("(100 times so far)")


def test_folder_deleted_under_a_transaction(tmp_path, caplog):
    dumper = ArtifactDumper(tmp_path / "root", retain="all")
    with dumper.transaction() as transaction:
        shutil.rmtree(tmp_path / "root")
        assert transaction.allocate_path("a", "txt") is None
    assert transaction.path is None
    assert len(caplog.messages) == 1
    assert keep(dumper, "next").is_dir()


def test_read_only_folder(tmp_path):
    script = """
        import datetime, logging
        root.chmod(0o555)
        if os.getuid() == 0:  # Root writes anywhere.
            os.setuid(65534)
        with ArtifactDumper(root).transaction() as t:
            print(t.write_artifact("a", "txt", "text"))
    """
    out, err = run(script, tmp_path)
    assert out == "None\n"
    assert "cannot start a transaction" in err
    assert "PermissionError" in err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("room", "left"), [(0, []), (20, []), (500, [{"0002-small.txt": b"ok"}])])
def test_full_disk_neither_tears_nor_hides_the_error(tmp_path, room, left):
    script = f"""
        import resource
        sys.dont_write_bytecode = True
        resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))
        with ArtifactDumper(root, max_count=3).transaction() as t:
            assert t.write_artifact("big", "bin", bytes(5000)) is None
            t.write_artifact("small", "txt", "ok")
            raise KeyError("real")
    """
    _, err = run(script, tmp_path, status=1)
    assert "File too large" in err
    assert err.endswith("KeyError: 'real'\n")
    assert [artifacts(folder) for folder in transactions(tmp_path)] == left


@pytest.mark.parametrize("cap", [None, 5])
def test_processes_and_threads_share_a_folder(tmp_path, cap):
    script = f"""
        from concurrent.futures import ThreadPoolExecutor
        dumper = ArtifactDumper(root, retain="all", max_count={cap})
        def work(thread):
            paths = []
            for number in range(15):
                with dumper.transaction("same") as t:
                    text = f"{{os.getpid()}} {{thread}} {{number}}"
                    paths.append(t.write_artifact("a", "txt", text))
                    assert paths[-1].read_text() == text
            assert paths == sorted(paths)
        sys.stdin.read()
        list(ThreadPoolExecutor(4).map(work, range(4)))
    """
    processes = [start(script, tmp_path) for _ in range(3)]
    for process in processes:
        process.stdin.close()
        process.stdin = None
    for process in processes:
        finish(process)
    keep(ArtifactDumper(tmp_path, max_count=cap), "last")
    contents = {text for each in transactions(tmp_path) for text in artifacts(each).values()}
    assert len(contents) == len(transactions(tmp_path)) == (cap or 3 * 4 * 15 + 1)

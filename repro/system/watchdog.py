"""Nothing of a child outlasts its parent: not the process, nor its temporary files.

A parent that is killed can tidy nothing up, and neither can a child that is stuck in native code.
So a third process, a shell, waits for the end of a pipe that only the parent holds.
"""

import contextlib
import functools
import os
import shutil
import signal
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self

from repro.system.descriptors import Descriptor

# The last line that the shell reads names the child to kill, or is empty if there is none.
_SCRIPT = """
while read -r line; do child=$line; done
[ -z "$child" ] || kill -s KILL -- "$child"
rm -rf -- "$0"
"""

_idle: list["Watchdog"] = []
_blocks_reusing: list[None] = []
"""An item for each `reusing_watchdogs` block that is open, in any thread."""
_exiting: list[int] = []
"""Children that have done their work, and that we have not yet waited for."""
_make_scratch: Callable[[], str] | None = None
"""In a forked child, makes its scratch folder, once."""


class Watchdog:
    """A shell that kills one child, and removes its scratch folder, if this process dies.

    For a fork, `take` one, then call `be_watched` in the child and `be_parent` in the parent.
    For an outside program, make one in a `with` statement and give it to `spawn`.
    """

    def __init__(self) -> None:
        # Not `tempfile.gettempdir`, whose answer would then be fixed for the passes too.
        temporary = os.environ.get("TMPDIR", "")
        temporary = temporary if os.access(temporary, os.W_OK) else "/tmp"
        self._scratch = os.path.join(os.path.abspath(temporary), f"repro-{os.urandom(8).hex()}")
        reading, writing = os.pipe()
        # The reading end stays open here too, so that writing cannot fail if the shell has gone.
        self._reading, self._lifeline = Descriptor(reading), Descriptor(writing)
        self._pid: int | None = None
        self._for_child = -1
        # A system with no shell, or no process to spare, goes without.
        with contextlib.suppress(OSError):
            self._pid = os.posix_spawn(
                "/bin/sh",
                ["sh", "-c", _SCRIPT, self._scratch],
                {"PATH": os.environ.get("PATH", os.defpath)},
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, self._reading.fileno(), 0),
                    (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
                    (os.POSIX_SPAWN_DUP2, 1, 2),
                ],
                setpgroup=0,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @staticmethod
    def take() -> "Watchdog":
        try:
            watchdog = _idle.pop()
        except IndexError:
            watchdog = Watchdog()
        # The child names itself, so that it is watched even if the parent dies as it forks.
        watchdog._for_child = os.dup(watchdog._lifeline.fileno())
        return watchdog

    def be_watched(self, *, with_group: bool) -> None:
        global _make_scratch
        _make_scratch = functools.cache(self.make_scratch)
        os.write(self._for_child, b"%d\n" % (-os.getpid() if with_group else os.getpid()))
        os.close(self._for_child)

    def be_parent(self) -> None:
        os.close(self._for_child)

    def watch(self, pid: int | None) -> None:
        """A negative `pid` names a process group, and None says that the child has ended."""
        with contextlib.suppress(OSError):  # A pass may have closed the pipe.
            os.write(self._lifeline.fileno(), f"{pid or ''}\n".encode())

    def make_scratch(self) -> str:
        os.mkdir(self._scratch, 0o700)
        return self._scratch

    def close(self) -> None:
        """Call this once the child is dead."""
        if os.path.exists(self._scratch):
            shutil.rmtree(self._scratch, ignore_errors=True)
        elif _blocks_reusing and self._pid is not None:
            self.watch(None)
            _idle.append(self)
            return
        self._dismiss()

    def _dismiss(self) -> None:
        if self._pid is not None:
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)
        self._reading.close()
        self._lifeline.close()


@contextlib.contextmanager
def reusing_watchdogs() -> Iterator[None]:
    """For work that forks many children: starting a shell for each would add a fifth to that."""
    _blocks_reusing.append(None)
    try:
        yield
    finally:
        _blocks_reusing.pop()
        reap_children()
        with contextlib.suppress(IndexError):
            while True:
                _idle.pop()._dismiss()


def reap_soon(pid: int) -> None:
    """For a child that is about to exit, which takes milliseconds as its memory is freed.

    In a `reusing_watchdogs` block, the next child need not wait for that.
    """
    _exiting.append(pid)
    reap_children(all_but=1 if _blocks_reusing else 0)


def reap_children(all_but: int = 0) -> None:
    while len(_exiting) > all_but:
        with contextlib.suppress(ChildProcessError, IndexError):  # Another thread may be first.
            os.waitpid(_exiting.pop(0), 0)


def scratch_folder() -> Path:
    """In a child, a private folder that is removed however the child or its parent ends."""
    assert _make_scratch is not None, "only a forked child has a scratch folder"
    return Path(_make_scratch())


def _forget_the_parents_children() -> None:
    _idle.clear()
    _exiting.clear()
    _blocks_reusing.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parents_children)

"""Nothing of a forked child outlasts its parent: not the process, nor its temporary files.

A parent that is killed can tidy nothing up, and neither can a child that is stuck in native code.
So a third process, a shell, waits for the end of a pipe that only the parent holds.
"""

import contextlib
import os
import shutil
import signal
from pathlib import Path

from repro.system.descriptors import Descriptor

_SCRIPT = 'read -r child; read -r _; kill -s KILL -- "$child"; rm -rf -- "$0"'

_scratch: str | None = None
"""In a child, the folder that goes when the child does."""
_has_made_scratch = False


class Watchdog:
    """Make it before the fork. Then call `be_watched` in the child, `be_parent` in the parent."""

    def __init__(self) -> None:
        # Not `tempfile.gettempdir`, whose answer would then be fixed for the passes too.
        temporary = os.environ.get("TMPDIR", "")
        temporary = temporary if os.access(temporary, os.W_OK) else "/tmp"
        self._scratch = os.path.join(os.path.abspath(temporary), f"repro-{os.urandom(8).hex()}")
        self._reading, self._writing = os.pipe()
        self._pid: int | None = None
        # A system with no shell, or no process to spare, goes without.
        with contextlib.suppress(OSError):
            self._pid = os.posix_spawn(
                "/bin/sh",
                ["sh", "-c", _SCRIPT, self._scratch],
                {"PATH": os.environ.get("PATH", os.defpath)},
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, self._reading, 0),
                    (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
                    (os.POSIX_SPAWN_DUP2, 1, 2),
                ],
                setpgroup=0,
            )

    def be_watched(self, *, with_group: bool) -> None:
        global _scratch, _has_made_scratch
        _scratch, _has_made_scratch = self._scratch, False
        os.write(self._writing, b"%d\n" % (-os.getpid() if with_group else os.getpid()))
        os.close(self._reading)
        os.close(self._writing)

    def be_parent(self) -> None:
        os.close(self._reading)
        self._lifeline = Descriptor(self._writing)

    def close(self) -> None:
        """Once the child is dead."""
        if os.path.exists(self._scratch):
            shutil.rmtree(self._scratch, ignore_errors=True)
        if self._pid is not None:
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)
        self._lifeline.close()


def scratch_folder() -> Path:
    """In a child, a private folder that is removed however the child or its parent ends."""
    global _has_made_scratch
    assert _scratch is not None, "only a forked child has a scratch folder"
    if not _has_made_scratch:
        os.mkdir(_scratch, 0o700)
        _has_made_scratch = True
    return Path(_scratch)

"""Stand in front of a program, so that each signal reaches it once, as if we were not there.

The program is in our process group. A signal to the group, such as Ctrl-C, has reached it already,
and one to this process alone has not. Nothing in a signal says which it was, so a third member of
the group, a shell, is asked whether it got that signal too.
"""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from typing import Self

from repro.system.descriptors import Descriptor
from repro.system.spawn import forwarding_signals

_NAMES = ("HUP", "INT", "QUIT", "ABRT", "USR1", "USR2", "ALRM", "TERM", "WINCH")
_PASSED_ON = [signal.Signals[f"SIG{name}"] for name in _NAMES]
# A service manager signals the processes of a service one after another.
_SETTLING_SECONDS = 0.05
# The shell prints each signal that it gets, and answers each line that it reads with a dot.
# A signal makes `read` fail, as the end of the input does.
_SCRIPT = """
for name; do trap "echo SIG$name; woken=1" "$name"; done
while woken=; read -r _ && echo . || [ "$woken" ]; do :; done
"""


class SignalRelay:
    """Make this before starting the program, so that the shell misses no signal."""

    def __init__(self) -> None:
        (reading, asking), (answers, writing) = (map(Descriptor, os.pipe()) for _ in range(2))
        self._asking, self._answers = asking, answers
        self._waiting: list[int] = []
        self._is_relaying = False
        self._pid: int | None = None
        # With no shell, every signal is passed on.
        with contextlib.suppress(OSError), contextlib.closing(reading), contextlib.closing(writing):
            self._pid = os.posix_spawn(
                "/bin/sh",
                ["sh", "-c", _SCRIPT, "sh", *_NAMES],
                {},
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, reading.fileno(), 0),
                    (os.POSIX_SPAWN_DUP2, writing.fileno(), 1),
                    (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
                ],
                setsigdef=_PASSED_ON,  # A shell cannot trap a signal that was ignored as it began.
            )
        self._sent_to_the_group()  # Wait until it has set its traps.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._asking.close()
        self._answers.close()
        if self._pid is not None:
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)

    @contextlib.contextmanager
    def passing_on_to(self, program: subprocess.Popen[bytes]) -> Iterator[None]:
        with forwarding_signals(lambda number: self._relay(number, program), _PASSED_ON):
            yield

    def _relay(self, number: int, program: subprocess.Popen[bytes]) -> None:
        """A signal that interrupts this handler is left in the queue, for the loop below."""
        self._waiting.append(number)
        if self._is_relaying:
            return
        self._is_relaying = True
        to_the_group: set[int] = set()
        time.sleep(_SETTLING_SECONDS)
        while self._waiting:
            number = self._waiting.pop(0)
            to_the_group |= self._sent_to_the_group()
            with contextlib.suppress(OSError):  # The program may have ended.
                if number not in to_the_group or os.getpgid(program.pid) != os.getpgrp():
                    program.send_signal(number)
        self._is_relaying = False

    def _sent_to_the_group(self) -> set[int]:
        """The signals that the shell has got since it was last asked."""
        said = b""
        with contextlib.suppress(OSError):
            os.write(self._asking.fileno(), b"\n")
            while b"." not in said and (more := os.read(self._answers.fileno(), 4096)):
                said += more
        return {number for number in _PASSED_ON if number.name.encode() in said}

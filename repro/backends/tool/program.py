"""A program built on MLIR's driver, with the flags that the user gave it, and one call of it."""

import functools
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from typing import NamedTuple

from repro.display import shorten
from repro.errors import ReproError
from repro.reproducer.failure.tool_output import Transcript
from repro.system.files import os_cause
from repro.system.spawn import run_outside

SHAPES_OUTPUT = re.compile(
    r"--?(mlir-(print|elide|pretty|use-nameloc)-|emit-bytecode|elide-resource|verify-diagnostics)"
)
"""Flags that change what a tool prints, but not what its passes do."""

_HOME = re.compile(r"(^|=)~(?=/)")
_VERSION = re.compile(r"^.{0,200}\bversion:? v?\d.*", re.MULTILINE | re.IGNORECASE)
_SECONDS_TO_ANSWER = 20


class Call(NamedTuple):
    returncode: int
    said: Transcript
    output: str


class Program:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = [_HOME.sub(lambda at: at[1] + os.path.expanduser("~"), w) for w in words]
        self.name = words[0]
        if (found := shutil.which(self.words[0])) is None:
            raise ReproError(f"cannot run '{self.name}': no such program")
        self._path = os.path.abspath(found)
        self._folder = tempfile.gettempdir()  # Found once here, and not in each child.
        self.refused: set[str] = set()
        """Our optional flags that it has turned out not to take."""

    @staticmethod
    def of(text: str) -> "Program":
        """From `--tool`: words as a shell splits them. The program's path need not be quoted."""
        for program, dash, flags in ((text, "", ""), text.partition(" -")):
            if shutil.which(program):
                return Program([program, *split_command(dash + flags)])
        return Program(split_command(text) or [text])

    @functools.cached_property
    def version(self) -> str | None:
        found = _VERSION.search(self.ask("--version"))
        return found and shorten(found[0], lines=1)

    def ask(self, *flags: str) -> str:
        """All that it says for flags such as `--help`, on an empty input."""
        command = [self._path, *self.words[1:], *flags]
        try:
            said = subprocess.run(
                command,
                input=b"",
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=_SECONDS_TO_ANSWER,
                env=_environment(),
            ).stdout
        except subprocess.TimeoutExpired as hang:
            said = hang.output or b""
        except OSError as error:
            raise self._cannot_run(error) from None
        return said.decode(errors="replace")

    def call(
        self,
        ir: str | bytes,
        flags: Sequence[str],
        optional: Sequence[str] = (),
        *,
        for_output: bool = False,
        on_progress: Callable[[Transcript], None] = lambda said: None,
    ) -> Call:
        """Those of the `optional` flags that it refuses are left out, now and in later calls.

        `for_output` keeps the output, and leaves out the user's flags that would alter it.
        """
        own = [word for word in self.words[1:] if not (for_output and SHAPES_OUTPUT.match(word))]
        while True:
            ours = [flag for flag in optional if flag not in self.refused]
            call = self._call_once(ir, [*own, *flags, *ours], for_output, on_progress)
            complaints = " ".join(call.said.refusals) if call.returncode else ""
            if not (refused := {flag for flag in ours if flag in complaints}):
                return call
            self.refused |= refused

    def _call_once(
        self,
        ir: str | bytes,
        flags: Sequence[str],
        for_output: bool,
        on_progress: Callable[[Transcript], None],
    ) -> Call:
        said = Transcript()

        def listen(data: bytes) -> None:
            said.feed(data)
            on_progress(said)

        with (
            tempfile.TemporaryFile(dir=self._folder) as stdin,
            tempfile.TemporaryFile(dir=self._folder)
            if for_output
            else open(os.devnull, "w+b") as stdout,
        ):
            stdin.write(ir.encode() if isinstance(ir, str) else ir)
            stdin.seek(0)
            command, env = [self._path, *flags], _environment()
            try:
                returncode = run_outside(command, listen, stdin=stdin, stdout=stdout, env=env)
            except OSError as error:
                raise self._cannot_run(error) from None
            said.feed(b"")
            stdout.seek(0)
            return Call(returncode, said, stdout.read().decode(errors="replace"))

    def _cannot_run(self, error: OSError) -> ReproError:
        return ReproError(f"cannot run '{self.name}': {os_cause(error)}")


def _environment() -> dict[str, str]:
    # Symbols for a stack trace take seconds to find, on every crash.
    return os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"}


def split_command(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise ReproError(f"cannot split the tool's command into words: {error}") from None

"""A program built on MLIR's driver, with the flags that the user gave it, and one call of it."""

import functools
import os
import re
import secrets
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from repro.display import shorten
from repro.errors import ReproError, os_cause
from repro.pipeline.model import Pipeline
from repro.pipeline.tool_trust import text_for_tool
from repro.reproducer.failure.tool_output import Transcript
from repro.run.bindings.tool_name import opt_command, package_of
from repro.system.spawn import run_outside, spawn

SHAPES_OUTPUT = re.compile(
    r"--?(mlir-(print|elide|pretty|use-nameloc)-|emit-bytecode|elide-resource|verify-diagnostics)"
)
"""Flags that change what a tool prints, but not what its passes do."""
UNVERIFIED = ("--mlir-very-unsafe-disable-verifier-on-parsing", "--verify-each=0")

# To show a diagnostic, MLIR opens the file that its location names, and quotes a line of it. So
# each file name in a stranger's locations gets a prefix under which no file can exist. The prefix
# is taken out of all that the tool prints, and is random so that the IR cannot hold it already.
_NO_FOLDER = f"/dev/null/{secrets.token_hex(8)}/".encode()
_GAP = rb"(?:[\s\0]++|//[^\n\r]*+)*+"
# The opening quote of `"file":line:column`, in any kind of location. Every quote is tried, also in
# what looks like a comment, as `//` starts none in the body of a dialect's attribute.
_FILE_IN_LOCATION = re.compile(
    rb'"(?<=[\s\0(\[,t]")(?=(?:[^"\\\n]++|\\.)*+"%b:%b\d\w*+%b:%b\d)' % (_GAP, _GAP, _GAP, _GAP)
)

_HOME = re.compile(r"(^|=)~(?=/)")
_VERSION = re.compile(r"^.{0,200}\bversion:? v?\d.*", re.MULTILINE | re.IGNORECASE)
_SECONDS_TO_ANSWER = 20

_OnProgress = Callable[[Transcript], bool | None]
"""Gets what the program has said so far. It may answer that this is a crash: see `run_outside`."""


class Call(NamedTuple):
    """How one run of the program ended, with its standard error and its standard output."""

    returncode: int
    said: Transcript
    output: str


class Program:
    """The one place that starts an outside tool. `trust` tells whether its input is vouched for."""

    def __init__(self, words: Sequence[str], *, trust: bool = False) -> None:
        self.trust = trust
        self.words = [_HOME.sub(lambda at: at[1] + os.path.expanduser("~"), w) for w in words]
        self.name = words[0]
        if package_of(self.words[0]):
            self._start = opt_command(self.words[0])
        elif found := shutil.which(self.words[0]):
            self._start = [os.path.abspath(found)]
        else:
            raise ReproError(f"cannot run '{self.name}': no such program")
        self.path = self._start[0]
        self._folder = tempfile.gettempdir()  # Found once here, and not in each child.
        self.refused: set[str] = set()
        """Our optional flags that it has turned out not to take."""
        if any(word.lstrip("-").startswith("verify-roundtrip") for word in self.words):
            # The tool would fail to read back the IR that it has printed without regions.
            self.refused.add("--mlir-print-skip-regions")

    @staticmethod
    def of(text: str, *, trust: bool = False) -> "Program":
        """From `--tool`: words as a shell splits them. The program's path need not be quoted."""
        for program, dash, flags in ((text, "", ""), text.partition(" -")):
            if shutil.which(program) or package_of(program):
                return Program([program, *split_command(dash + flags)], trust=trust)
        return Program(split_command(text) or [text], trust=trust)

    @functools.cached_property
    def version(self) -> str | None:
        found = _VERSION.search(self.ask("--version"))
        return found and shorten(found[0], lines=1)

    @functools.cached_property
    def help(self) -> str:
        return self.ask("--help")

    def ask(self, *flags: str) -> str:
        """All that it says for flags such as `--help`, on an empty input."""
        command = [*self._start, *self.words[1:], *flags]
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
        try:
            with spawn(command, None, stdout=subprocess.PIPE, env=environment(), **streams) as tool:
                said, _ = tool.communicate(timeout=_SECONDS_TO_ANSWER)
        except subprocess.TimeoutExpired as hang:
            said = hang.output or b""
        except OSError as error:
            raise self._cannot_run(error) from None
        return said.decode(errors="replace")

    def pipeline_flag(self, pipeline: Pipeline) -> str:
        """Raises `UntrustedError` for a pipeline that the program may not be given."""
        return f"--pass-pipeline={text_for_tool(pipeline, trust=self.trust)}"

    def call(
        self,
        ir: str | bytes,
        pipeline: Pipeline | None,
        flags: Sequence[str] = (),
        optional: Sequence[str] = (),
        *,
        for_output: bool = False,
        cpu_seconds: int | None = None,
        on_progress: _OnProgress = lambda said: None,
    ) -> Call:
        """Run `pipeline` on `ir`, which is text or bytecode. No flag may come from a file.

        Those of the `optional` flags that the program refuses are left out, now and in later calls.
        `for_output` keeps the output, and leaves out the user's flags that would alter it.
        The program is killed once it has used `cpu_seconds`.
        """
        own = [word for word in self.words[1:] if not (for_output and SHAPES_OUTPUT.match(word))]
        if pipeline is not None:
            flags = [self.pipeline_flag(pipeline), *flags]
        data = ir.encode() if isinstance(ir, str) else ir
        if not self.trust and isinstance(ir, str):
            data = _FILE_IN_LOCATION.sub(b'"' + _NO_FOLDER, data)
        elif not self.trust:
            # We cannot change the locations in bytecode, so the verifier must not report at them.
            optional = [*optional, *UNVERIFIED]
        start = self._start
        if cpu_seconds:
            start = ["sh", "-c", f'ulimit -t {cpu_seconds}; exec "$0" "$@"', *start]
        while True:
            ours = [flag for flag in optional if flag not in self.refused]
            call = self._call_once(data, [*start, *own, *flags, *ours], for_output, on_progress)
            complaints = " ".join(call.said.refusals) if call.returncode else ""
            if not (refused := {flag for flag in ours if flag in complaints}):
                return call
            self.refused |= refused

    def _call_once(
        self, ir: bytes, command: Sequence[str], for_output: bool, on_progress: _OnProgress
    ) -> Call:
        said = Transcript(omit=_NO_FOLDER)

        def listen(data: bytes) -> bool | None:
            said.feed(data)
            return on_progress(said)

        with (
            tempfile.TemporaryFile(dir=self._folder) as stdin,
            tempfile.TemporaryFile(dir=self._folder)
            if for_output
            else open(os.devnull, "w+b") as stdout,
        ):
            stdin.write(ir)
            stdin.seek(0)
            try:
                code = run_outside(command, listen, stdin=stdin, stdout=stdout, env=environment())
            except OSError as error:
                raise self._cannot_run(error) from None
            said.feed(b"")
            stdout.seek(0)
            return Call(code, said, stdout.read().replace(_NO_FOLDER, b"").decode(errors="replace"))

    def _cannot_run(self, error: OSError) -> ReproError:
        return ReproError(f"cannot run '{self.name}': {os_cause(error)}")


def environment() -> dict[str, str]:
    # Symbols for a stack trace take seconds to find, on every crash.
    return os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"}


def split_command(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise ReproError(f"cannot split the tool's command into words: {error}") from None

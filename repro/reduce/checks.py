"""The user's own judges of IR: a shell command, or a Python function."""

import contextlib
import inspect
import logging
import re
import shlex
from collections.abc import Callable

from repro.backends.backend import Check, EditableIR
from repro.display import shorten
from repro.errors import ReproError
from repro.ir.text.readable import for_stock_xdsl
from repro.reproducer.writing import format_ir
from repro.system.spawn import run_outside
from repro.system.watchdog import scratch_folder

UsersFunction = Callable[..., object]
"""Takes the module, or a context and the module. True stands for a command's exit status 0."""

_log = logging.getLogger("repro")

_QUOTED_OR_BRACES = re.compile(r"""'[^']*+'|"(?:\\.|[^"\\])*+"|\{\}""")


def users_check(check: str | UsersFunction) -> Check:
    """For `--check`, which looks at IR that the passes will go on with."""
    if callable(check):
        judge = function_check(check)
        # The function gets a copy, which it may change. `clone()` would not be exact.
        return lambda ir: judge(ir.reopened(ir.write()))
    command = ShellCommand(check)

    def run_command(ir: EditableIR) -> str | None:
        # As xdsl-opt would print it, unless that would hand the check a different program.
        text = ir.write_for_people() if ir.survives_custom_form() else ir.write()
        return command.objection_to(for_stock_xdsl(format_ir(text)))

    return run_command


def function_check(function: UsersFunction) -> Check:
    """It objects unless the function returns something true. The function may change the IR."""
    signature = inspect.signature(function)
    for count in (1, 2):
        with contextlib.suppress(TypeError):
            signature.bind(*range(count))
            break
    else:
        raise ReproError(f"the function must take (module) or (ctx, module), not {signature}")

    def call(ir: EditableIR) -> str | None:
        arguments = ir.as_objects()[-count:]
        try:
            answer = function(*arguments)
            return None if answer else f"the result {answer!r:.100}"
        except (Exception, SystemExit) as error:
            return shorten(f"{type(error).__name__}: {error}", lines=5)

    return call


class ShellCommand:
    """A command that judges a file, whose name is `$1`, or replaces `{}`, or is added last."""

    def __init__(self, script: str) -> None:
        if "$1" not in script and "{}" not in script:
            if _ends_in_a_pipe(script):
                _log.warning(
                    "the file's name is added after the last command of the pipe, which may then "
                    "read the file and not the pipe. Write {} where the name belongs"
                )
            script += ' "$1"'
        self._script = script

    def objection_to(self, text: str) -> str | None:
        """In a child. None if it exits with 0, or else how it ended. The file is also its stdin."""
        path = scratch_folder() / "candidate.mlir"
        path.write_bytes(text.encode())
        output = bytearray()
        with path.open("rb") as stdin:
            command = ["sh", "-c", self._script_for(str(path)), "sh", str(path)]
            status = run_outside(command, output.extend, stdin=stdin)
        said = shorten(output.decode(errors="replace"), lines=5)
        return ": ".join(filter(None, [f"exit status {status}", said])) if status else None

    def _script_for(self, path: str) -> str:
        # A `$1` in single quotes is not the shell's: it may be awk's.
        if any("$1" in part for part in self._script.split("'")[::2]):
            # Inside quotes a `{}` is then the command's own, as in `python -c 'seen = {}' "$1"`.
            return _QUOTED_OR_BRACES.sub(
                lambda found: '"$1"' if found[0].strip("'\"") == "{}" else found[0], self._script
            )
        if shlex.quote(path) == path:
            return self._script.replace("{}", path)
        # The temporary folder has a space or the like in its name, which only quoting survives.
        return re.sub(r"""(['"]?)\{\}\1""", '"$1"', self._script)


def _ends_in_a_pipe(script: str) -> bool:
    words = shlex.shlex(script, punctuation_chars=True)
    try:
        operators = [word for word in words if word in ("|", "|&", "||", "&&", ";")]
    except ValueError:  # An open quote, of which the shell will complain.
        return False
    return operators[-1:] in (["|"], ["|&"])

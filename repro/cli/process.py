"""How `repro` and `repro-opt` behave as processes: standard error, closed pipes, garbage."""

import atexit
import contextlib
import gc
import logging
import os
import sys
from collections.abc import Iterator

from repro.display import printable, shell_command
from repro.errors import MissingCodeError
from repro.pipeline.project.config import table_advice
from repro.system.guard import context_manager

INTERRUPTED = 130


def say(program: str, level: str, text: str) -> None:
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    print(f"{program}: {level}: {printable(text)}", file=sys.stderr)


def cause_of_bad_input(error: BaseException) -> str:
    """The text that follows `error:` for a `ReproError` or an `OSError`."""
    if isinstance(error, OSError) and error.filename is not None:
        return f"cannot open '{error.filename}': {error.strerror}"
    return str(error) + _command_with(error.flags if isinstance(error, MissingCodeError) else [])


def _command_with(flags: list[str]) -> str:
    """A line that shows the user's own command with `flags` added, if there are any."""
    if not flags:
        return ""
    script = sys.argv[0]
    if script.endswith("__main__.py"):
        program = ["python", "-m", os.path.basename(os.path.dirname(script))]
    else:
        program = ["python", script] if script.endswith(".py") else [os.path.basename(script)]
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    command = shell_command([*program, *sys.argv[1:end], *flags, *sys.argv[end:]])
    rows = [f"run: {command}"]
    if advice := table_advice(flags):
        rows += advice.split("\n")
    return "".join(f"\n  {row}" for row in rows)


def silence_closed_pipe() -> None:
    """After a broken pipe, as with `| head`, keep Python from reporting it again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@context_manager
def warnings_as_messages(program: str) -> Iterator[None]:
    """Print our logger's warnings on standard error, each once even if blocks are nested."""

    said: set[str] = set()

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if not vars(record).get("was_said"):
                record.was_said = True
                command = _command_with(getattr(record, "flags", []))
                # Every file of a folder may lack the same flags.
                say(program, "warning", record.getMessage() + ("" if command in said else command))
                said.add(command)

    logger, handler = logging.getLogger("repro"), Handler(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def collect_garbage_rarely() -> None:
    """Nearly all that a compiler allocates stays alive, so most collections find nothing."""
    gc.freeze()
    gc.set_threshold(50_000, 10, 100)
    # The last collection, as Python exits, would walk every dialect for nothing.
    atexit.register(gc.freeze)

"""What the commands say on standard error."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterator

from repro.display import printable

INTERRUPTED = 130


def say(program: str, level: str, text: str) -> None:
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    print(f"{program}: {level}: {printable(text)}", file=sys.stderr)


def cause_of_bad_input(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"cannot open '{error.filename}': {error.strerror}"
    return str(error)


def silence_closed_pipe() -> None:
    """After `| head` has had enough, Python would complain again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextlib.contextmanager
def warnings_as_messages(program: str) -> Iterator[None]:
    """May be nested: each warning is still said once."""

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if not vars(record).get("was_said"):
                record.was_said = True
                say(program, "warning", record.getMessage())

    logger, handler = logging.getLogger("repro"), Handler(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)

"""`repro run`: its arguments, its listing and its exit status."""

import argparse
import contextlib
import os
import resource
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from repro.cli.process import say
from repro.cli.run.spool import Order
from repro.cli.run.supervisor import run_program
from repro.errors import ReproError


def run(args: argparse.Namespace) -> int:
    command = args.program[args.program[:1] == ["--"] :]
    if not command:
        raise ReproError("there is no program to run: repro run -- python compile.py")
    folder = Path(args.output).absolute()
    if folder.exists() and not folder.is_dir():
        raise ReproError(f"'{args.output}' is not a folder")
    is_new = not folder.exists()
    try:
        tempfile.TemporaryFile(dir=next(p for p in (folder, *folder.parents) if p.exists())).close()
    except OSError as error:
        raise ReproError(f"cannot write to '{args.output}': {error.strerror}") from None
    ended = run_program(command, Order(folder, Path.cwd(), args.local, args.always, args.timeout))
    for problem in ended.problems:
        say("repro", "warning", f"not captured: {problem}")
    # The program may have removed some.
    if reproducers := {path: trust for path, trust in ended.reproducers.items() if path.exists()}:
        from repro.cli.run.listing import listing

        print(file=sys.stderr)
        say("repro", "note", listing(reproducers, args.output))
    else:
        if ended.program.exit_code != 0 and not ended.problems:
            say("repro", "note", "no pass was seen to fail, so there is no reproducer")
        if is_new and folder.exists() and all(name[0] == "." for name in os.listdir(folder)):
            shutil.rmtree(folder, ignore_errors=True)
    if (number := ended.program.signal_number) and not ended.program.timed_out:
        _die_as_the_program_did(number)
    return ended.program.status if ended.program.exit_code is None else ended.program.exit_code


def _die_as_the_program_did(number: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError):  # SIGKILL has no handler to reset.
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)

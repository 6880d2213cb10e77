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
    command = args.program[1:] if args.program[:1] == ["--"] else args.program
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
    order = Order(str(folder), os.getcwd(), args.local, args.always, args.timeout)
    ending, files, problems = run_program(command, order)
    for problem in problems:
        say("repro", "warning", f"not captured: {problem}")
    if files:
        from repro.cli.run.listing import listing

        print(file=sys.stderr)
        say("repro", "note", listing(files, args.output))
    else:
        if ending.exit_code != 0 and not problems:
            say("repro", "note", "no pass was seen to fail, so there is no reproducer")
        if is_new and folder.is_dir() and all(name[0] == "." for name in os.listdir(folder)):
            shutil.rmtree(folder, ignore_errors=True)
    if (number := ending.signal_number) and not ending.timed_out:
        _die_as_the_program_did(number)
    return ending.status if ending.exit_code is None else ending.exit_code


def _die_as_the_program_did(number: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError):  # SIGKILL has no handler to reset.
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)

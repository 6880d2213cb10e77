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

from repro.cli.run.spool import Order
from repro.cli.run.supervisor import ProgramResult, run_program
from repro.display import one_line, plural, printable, shell_command
from repro.errors import ReproError, os_cause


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
    modes = args.local, args.always, args.timeout, args.slower_than
    order = Order(str(folder), os.getcwd(), *modes, args.max_count, args.max_bytes)
    result = run_program(command, order)
    try:
        _report(result, order, args, command)
        is_unused = (
            is_new and folder.is_dir() and all(name[0] == "." for name in os.listdir(folder))
        )
        if is_unused:
            shutil.rmtree(folder, ignore_errors=True)
    except Exception as error:
        _say("warning", str(error) if isinstance(error, ReproError) else os_cause(error))
    ending = result.ending
    if (number := ending.signal_number) and not ending.timed_out:
        _die_as_the_program_did(number)
    # Not `sys.exit`, which changes the status if the output is closed and cannot be flushed.
    os._exit(ending.status if ending.exit_code is None else ending.exit_code)


def _report(
    result: ProgramResult, order: Order, args: argparse.Namespace, command: list[str]
) -> None:
    notes = [f"not captured: {problem}" for problem in result.problems]
    for note in notes:
        _say("warning", note)
    count = plural(len(result.files) + result.expected, "reproducer")
    title = f"{count} in {one_line(args.output)}"
    if result.expected:
        expected = f"{result.expected:,} expected, as the test passed or the process exited with 0"
        title += f"; {expected}"
        notes.append(expected)
    bugs = []
    if result.files:
        from repro.cli.run.listing import Listing

        listing = Listing(result.files, order.working_folder)
        bugs, notes = listing.bugs, notes + listing.unread
        _say("note", "\n\n".join([title, *listing.paragraphs, *listing.unread]), spaced=True)
    elif result.expected:
        _say("note", title)
    elif result.ending.exit_code != 0 and not result.problems:
        _say("note", "no pass was seen to fail, so there is no reproducer" + _hint(command))
    if args.summary:
        from repro.triage.summary import append_summary

        append_summary(args.summary, f"repro run: {count}", bugs, "\n".join(notes))
        if args.summary == "-":
            sys.stdout.flush()


def _hint(command: list[str]) -> str:
    """Goes by names alone, since to run a strange program with `--help` could do anything."""
    name = os.path.basename(command[0])
    has_pipeline = any(word.lstrip("-").startswith("pass-pipeline") for word in command[1:])
    is_tool = name.endswith(("-opt", "-compile")) or (has_pipeline and "python" not in name)
    if not is_tool or name in ("xdsl-opt", "repro-opt"):
        return ""
    make = shell_command(["repro", "make", "-o", "crash.mlir", "--", *command])
    return f". Passes in an MLIR tool are not seen; to get its reproducer, run:\n  {make}"


def _say(level: str, text: str, *, spaced: bool = False) -> None:
    """Standard error may be closed, or a pipe that nobody reads any more."""
    if sys.stderr is not None:
        with contextlib.suppress(OSError):
            if spaced:
                print(file=sys.stderr)
            print(f"repro: {level}: {printable(text)}", file=sys.stderr, flush=True)


def _die_as_the_program_did(number: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError):  # SIGKILL has no handler to reset.
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)

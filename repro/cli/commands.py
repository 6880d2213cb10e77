"""`repro`'s commands: each calls one function of `repro.triage` and prints what it returns."""

import argparse
import contextlib
import os
import signal
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import repro.triage as tools
from repro.cli.process import INTERRUPTED, say
from repro.display import one_line, plural
from repro.errors import ReproError

if TYPE_CHECKING:
    from concurrent.futures import Executor


def _running(args: argparse.Namespace) -> dict[str, Any]:
    names = ("load", "trust", "timeout", "tool", "runner")
    return {"driver": args.repro_driver} | {n: getattr(args, n) for n in names if n in args}


def _print_beside(result: object, output: str) -> None:
    """On standard output, unless the command's file goes there."""
    if output == "-":
        print(result, file=sys.stderr)
    else:
        _print_message(result)


def _print_message(result: object) -> None:
    """A diff of the IR may hold a letter that the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    print(str(result).encode(encoding, "backslashreplace").decode(encoding))


def show(args: argparse.Namespace) -> int:
    sys.stdout.write(tools.show(args.input, format=args.format or "text"))
    return 0


def extract(args: argparse.Namespace) -> int:
    for path in tools.extract(args.input, args.output):
        if args.output != "-":
            print(one_line(str(path)))
    return 0


def make(args: argparse.Namespace) -> int:
    words = args.words[args.words[:1] == ["--"] :]
    result = tools.make(
        words,
        args.output,
        timeout=args.timeout,
        verify_results=args.verify_results,
        runner=args.runner,
    )
    _print_beside(result, args.output)
    return 0


def replay(args: argparse.Namespace) -> int:
    result = tools.replay(args.input, **_running(args))
    _print_message(result)
    return result.exit_code


def reduce(args: argparse.Namespace) -> int:
    # A job runner's SIGTERM deserves the clean stop that Ctrl-C gets.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with _progress_line() as on_progress:
        result = tools.reduce(
            args.input,
            args.output,
            test=args.test,
            slower_than=args.slower_than,
            as_test=args.as_test,
            jobs=args.jobs or min(os.cpu_count() or 1, 8),
            max_time=args.max_time,
            on_progress=on_progress,
            **_running(args),
        )
    if result.stopped:
        why = "interrupted" if result.stopped == "interrupt" else "out of time"
        say("repro", "note", f"{why}; this is the best so far, and can be reduced further")
    _print_beside(result, args.output)
    return INTERRUPTED if result.stopped == "interrupt" else 0


@contextlib.contextmanager
def _progress_line() -> Iterator[Callable[[str], None] | None]:
    """Drawn only when told to: a thread of its own would not mix with forking."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console = Console(stderr=True)
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:
        yield lambda line: live.update(Text(line), refresh=True)


def bisect(args: argparse.Namespace) -> int:
    result = tools.bisect(args.input, args.output, check=args.check, **_running(args))
    _print_beside(result, args.output)
    return 0


def profile(args: argparse.Namespace) -> int:
    result = tools.profile(
        args.input,
        repeats=args.repeats,
        against=args.against,
        trace=args.trace,
        step=args.step and args.step - 1,
        output=args.output,
        **_running(args),
    )
    print(result.to_json() if args.json else result)
    return 0


def trace(args: argparse.Namespace) -> int:
    result = tools.trace(args.input, diff=args.diff, html=args.html, **_running(args))
    if args.json:
        print(result.to_json())
    elif args.html is None:
        _print_message(result)
    elif args.html != "-":
        rewrites = plural(sum(step.rewrites for step in result.steps), "rewrite")
        print(f"{plural(len(result.steps), 'step')} and {rewrites}: {one_line(args.html)}")
    return 0


def triage(args: argparse.Namespace) -> int:
    from repro.triage.triage.result import is_clean, summarise

    with _dask_executor(args.scheduler) as executor:
        result = tools.triage(
            args.input,
            reduce_to=args.output if args.reduce else None,
            executor=executor,
            jobs=args.jobs,
            **_running(args),
        )
    _print_message(result.to_json() if args.json else result)
    if args.summary:
        summarise(result, args.summary)
    return 1 if args.exit_code and not is_clean(result) else 0


@contextlib.contextmanager
def _dask_executor(address: str | None) -> Iterator["Executor | None"]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise ReproError("--scheduler needs Dask: install xdsl-repro's 'dask' extra") from None
    client: Any = Client
    with client(address) as connected:
        yield connected.get_executor(pure=False)

"""`repro`'s commands: each calls one function of `repro.triage` and prints what it returns.

Each is given its operand as `path`, and its flags by the names that the function has for them.
"""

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


def _print(result: object, output: str | None = None) -> None:
    """On standard output, unless the command's `output` file goes there."""
    stream = sys.stderr if output == "-" else sys.stdout
    # A diff of the IR may hold a letter that the terminal's encoding lacks.
    encoding = stream.encoding or "utf-8"
    print(str(result).encode(encoding, "backslashreplace").decode(encoding), file=stream)


def show(path: str, format: Any) -> int:
    if format:
        sys.stdout.write(tools.show(path, format=format))
    else:
        _print(tools.show(path).removesuffix("\n"))
    return 0


def extract(path: str, output: str) -> int:
    for written in tools.extract(path, output):
        if output != "-":
            print(one_line(str(written)))
    return 0


def make(words: list[str], **options: Any) -> int:
    command = words[1:] if words[:1] == ["--"] else words
    _print(tools.make(command, **options), options["output"])
    return 0


def replay(**options: Any) -> int:
    result = tools.replay(**options)
    _print(result)
    return result.exit_code


def reduce(jobs: int | None, **options: Any) -> int:
    # A job runner's SIGTERM deserves the clean stop that Ctrl-C gets.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    jobs = jobs or min(os.cpu_count() or 1, 8)
    with _progress_line() as on_progress:
        result = tools.reduce(jobs=jobs, on_progress=on_progress, **options)
    if result.stopped:
        why = "interrupted" if result.stopped == "interrupt" else "out of time"
        say("repro", "note", f"{why}; this is the best so far, and can be reduced further")
    _print(result, options["output"])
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


def bisect(**options: Any) -> int:
    _print(tools.bisect(**options), options["output"])
    return 0


def profile(json: bool, step: int | None, **options: Any) -> int:
    result = tools.profile(step=step and step - 1, **options)
    _print(result.to_json() if json else result)
    return 0


def trace(json: bool, html: str | None, **options: Any) -> int:
    result = tools.trace(html=html, **options)
    if json or html is None:
        _print(result.to_json() if json else result)
    elif html != "-":
        rewrites = plural(sum(step.rewrites for step in result.steps), "rewrite")
        print(f"{plural(len(result.steps), 'step')} and {rewrites}: {one_line(html)}")
    return 0


def triage(
    path: str, reduce: bool, output: str, json: bool, exit_code: bool, **options: Any
) -> int:
    from repro.triage.triage import is_clean, summarise

    summary, reduce_to = options.pop("summary"), output if reduce else None
    with _dask_executor(options.pop("scheduler")) as executor:
        result = tools.triage(path, reduce_to=reduce_to, executor=executor, **options)
    _print(result.to_json() if json else result)
    if summary:
        summarise(result, summary)
    return 1 if exit_code and not is_clean(result) else 0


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

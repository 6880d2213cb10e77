"""`repro`: its arguments, and how it ends."""

import argparse
import gc
import io
import os
import sys
import traceback
from typing import Any

import repro.triage
from repro._version import __version__
from repro.cli import commands, decisions
from repro.cli.opt.arguments import add_loading_arguments, add_timeout, file_name, seconds
from repro.cli.process import (
    INTERRUPTED,
    cause_of_bad_input,
    collect_garbage_rarely,
    say,
    silence_closed_pipe,
    warnings_as_messages,
)
from repro.errors import ReproError
from repro.run.bindings.tool_name import opt_command, package_of
from repro.system.death import can_fork, stop_ignoring_sigchld

_CANNOT_REPLAY = 125
_RUNNER_HELP = "a shell command that runs the IR on its stdin (default: lower it for mlir-runner)"


def main() -> None:
    collect_garbage_rarely()
    stop_ignoring_sigchld()
    if sys.argv[1:] and package_of(sys.argv[1]):
        _become_tool(*sys.argv[1:])
    parser = _parser()
    is_replay = sys.argv[1:2] == ["replay"]
    try:
        args = parser.parse_args()
    except SystemExit as stop:
        # `git bisect run` takes any status below 125 for a bad commit.
        sys.exit(_CANNOT_REPLAY if stop.code and is_replay else stop.code)
    if getattr(args, "step", None) is not None and args.output is None:
        parser.error("--step needs -o FILE")
    if _prints_a_file(args) and isinstance(sys.stdout, io.TextIOWrapper):
        # Files are UTF-8, whatever the terminal's encoding is.
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    try:
        with warnings_as_messages("repro"):
            status = args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        silence_closed_pipe()
        status = _CANNOT_REPLAY if is_replay else 1
    except (ReproError, OSError) as error:
        say("repro", "error", cause_of_bad_input(error))
        status = _CANNOT_REPLAY if is_replay else 1
    except KeyboardInterrupt:
        # `sys.exit` would wait for threads that wait for children. Watchdogs kill those children.
        os._exit(INTERRUPTED)
    except BaseException:
        if not is_replay:
            raise
        traceback.print_exc()
        status = _CANNOT_REPLAY
    sys.exit(status)


def _prints_a_file(args: argparse.Namespace) -> bool:
    destinations = [getattr(args, name, None) for name in ("output", "html", "summary")]
    return "-" in destinations or getattr(args, "format", None) in ("ir", "markdown")


def _become_tool(tool: str, *flags: str) -> None:
    """`repro python:PACKAGE FILE FLAG...` is how a RUN line calls MLIR's Python bindings."""
    try:
        command = opt_command(tool)
        os.execv(command[0], [*command, *flags])
    except (ReproError, OSError) as error:
        say("repro", "error", cause_of_bad_input(error))
        sys.exit(1)


def _call_command(args: argparse.Namespace) -> int:
    # This imports the command. Its modules stay alive, so the garbage collector need not walk them.
    gc.disable()
    getattr(repro.triage, args.command)
    gc.freeze()
    gc.enable()
    options = {name: value for name, value in vars(args).items() if name not in ("command", "run")}
    if "repro_driver" in options:
        options["driver"] = options.pop("repro_driver")
    status: int = getattr(commands, args.command)(**options)
    return status


def _call_reduce(args: argparse.Namespace) -> int:
    if args.tool or not can_fork():
        return _call_command(args)
    from repro.reduce.new_process import starting_ahead

    # The process that confirms the result imports xDSL while this one does.
    with starting_ahead():
        return _call_command(args)


def _call_run(args: argparse.Namespace) -> int:
    if not can_fork():
        raise ReproError("`repro run` needs a POSIX system, such as Linux, macOS or WSL")
    # Imported only now, since it needs modules that Windows lacks.
    from repro.cli.run.command import run

    return run(args)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive whole number")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="repro", description="Replay, shrink and explain reproducers."
    )
    parser.add_argument("--version", action="version", version=f"xdsl-repro {__version__}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str, operand: str = "FILE", *, runs: bool = True) -> Any:
        sub = subparsers.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        sub.set_defaults(run=_call_command)
        add = sub.add_argument
        add("path", metavar=operand, help=None if operand == "DIR" else "or - for stdin")
        if runs:
            add_loading_arguments(add)
            add_timeout(add, "how long one run may take before it counts as a hang")
        if name in ("replay", "reduce", "bisect", "profile", "triage"):
            tool = "run the pipeline with mlir-opt, or a program like it, and these flags"
            add("--tool", metavar="'EXE ARGS'", help=tool)
        if name in ("replay", "reduce", "bisect", "triage"):
            add("--runner", metavar="CMD", help=f"with --tool, {_RUNNER_HELP}")
        if name in ("reduce", "triage"):
            most = ", at most 8" if name == "reduce" else ""
            jobs = f"how many processes run at once (default: one a core{most})"
            add("-j", "--jobs", metavar="N", type=_count, help=jobs)
        return sub

    def add_output(sub: Any, help: str, metavar: str = "FILE", **options: Any) -> None:
        sub.add_argument("-o", "--output", metavar=metavar, type=file_name, help=help, **options)

    summary = "run a program, and leave a reproducer for each pass that fails in it"
    run = subparsers.add_parser("run", help=summary, description=f"R{summary[1:]}.")
    run.set_defaults(run=_call_run)
    add_output(run, "the artifact folder (default: repros)", "DIR", default="repros")
    add = run.add_argument
    add("--local", action="store_true", help="keep only the failing pass of a pipeline")
    add("--always", action="store_true", help="keep the runs that succeed too")
    add_timeout(add, "stop a process in which one pass or pipeline takes longer than this")
    slow = "keep the runs whose passes take longer than this too"
    add("--slower-than", metavar="SECONDS", type=seconds, help=slow)
    add("--max-count", metavar="N", type=_count, help="drop the oldest files beyond this many")
    add("--max-bytes", metavar="N", type=_count, help="drop the oldest files beyond this size")
    add("--summary", metavar="FILE", type=file_name, help="append a report in Markdown")
    add("program", nargs=argparse.REMAINDER, metavar="-- PROGRAM ...")

    show = command("show", "print the pipeline, failure, versions and size", runs=False)
    add = show.add_mutually_exclusive_group().add_argument
    for name, summary in (
        ("json", "for scripts"),
        ("markdown", "a bug report, ready to paste"),
        ("ir", "the IR alone, for stock xdsl-opt"),
    ):
        add(f"--{name}", dest="format", action="store_const", const=name, help=summary)

    extract = command("extract", "take reproducers out of a pasted log", "LOG", runs=False)
    add_output(extract, "numbered, if there are several", required=True)

    summary = "turn the command line of mlir-opt, or a program like it, into a reproducer"
    usage = "%(prog)s -o FILE [OPTION...] -- TOOL INPUT FLAG... (or a pipe, as one string)"
    make = subparsers.add_parser("make", help=summary, description=summary, usage=usage)
    make.set_defaults(run=_call_command)
    add_output(make, "for the reproducer", required=True)
    add_timeout(make.add_argument, "how long the tool may take before it counts as a hang (60)")
    compare = "run @main after each step, and fail if what it prints changes"
    make.add_argument("--verify-results", action="store_true", help=compare)
    make.add_argument("--runner", metavar="CMD", help=_RUNNER_HELP)
    make.add_argument("words", metavar="TOOL", nargs=argparse.REMAINDER, help="and its arguments")

    command("replay", "say whether it fails as recorded (1), differently (125) or not at all (0)")

    reduce = command("reduce", "shrink the pipeline and the IR, keeping the failure")
    reduce.set_defaults(run=_call_reduce)
    add_output(reduce, "always holds the best result so far", required=True)
    keep = reduce.add_mutually_exclusive_group().add_argument
    test = "keep what this shell command exits 0 on; it gets a file name"
    keep("--test", metavar="CMD", help=test)
    keep("--slower-than", metavar="SECONDS", type=seconds, help="keep the passes this slow")
    add = reduce.add_argument
    add("--as-test", action="store_true", help="write a RUN line in place of the trailer")
    add("--max-time", metavar="SECONDS", type=seconds, help="then stop with the best so far")

    summary = "find the first step and rewrite after which a check on the IR fails"
    bisect = command("bisect", summary)
    check = "a shell command that exits 0 on good IR; it gets a file name"
    bisect.add_argument("--check", metavar="CMD", help=f"{check} (default: compare results)")
    add_output(bisect, "for that step's local reproducer", required=True)

    summary = "time each step and pattern, and find the hottest functions of the slowest"
    profile = command("profile", summary)
    add = profile.add_argument
    add("--repeats", metavar="N", type=_count, default=3, help="runs to take the median of (3)")
    add("--json", action="store_true", help="for scripts, and for a later --against")
    add("--trace", metavar="FILE", type=file_name, help="write a trace for Perfetto")
    add("--against", metavar="FILE", help="compare with another reproducer or a saved profile")
    add("--step", metavar="N", type=_count, help="the step for -o, as the table numbers it")
    add_output(profile, "write the local reproducer of --step, or of the slowest step")

    trace = command("trace", "list each step and each rewrite, up to any failure or hang")
    add = trace.add_argument
    add("--diff", action="store_true", help="show what each one changed")
    add("--json", action="store_true", help="for scripts")
    add("--html", metavar="FILE", type=file_name, help="write one page to browse, with the diffs")

    triage = command("triage", "replay a folder and group it by signature", "DIR")
    add = triage.add_argument
    add("--json", action="store_true", help="for scripts")
    add("--reduce", action="store_true", help="reduce the smallest file of each group")
    add_output(triage, "the folder for --reduce (default: reduced)", "DIR", default="reduced")
    add("--exit-code", action="store_true", help="exit with 1 if a file fails or cannot be run")
    add("--summary", metavar="FILE", type=file_name, help="append a report in Markdown")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")

    summary = "show, record and replay the decisions of model-guided passes"
    decisions.add_arguments(subparsers.add_parser("decisions", help=summary))
    return parser

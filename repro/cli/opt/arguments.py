"""The flags that `repro-opt` adds to those of `xdsl-opt`."""

import argparse
import itertools
import os
import sys
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

from repro.errors import ReproError
from repro.pipeline.project.config import Config

Choices = Mapping[str, Collection[str]]
"""For "target" and "frontend", the names that the tool has."""


def seconds(text: str) -> float:
    try:
        if 0 < (value := float(text)) < float("inf"):
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{text}' is not a positive number of seconds")


def file_name(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("the file name is empty")
    return text


def add_timeout(add: Any, help: str) -> None:
    add("--timeout", metavar="SECONDS", type=seconds, help=help)


def add_loading_arguments(add: Any, taken: Collection[str] = ()) -> None:
    # A project's tool may have a flag of this name already. It does not need ours.
    if "--driver" not in taken:
        add(
            "--driver",
            dest="repro_driver",
            metavar="MODULE:NAME",
            help="run passes as this xDSLOptMain subclass does, or in the Context that this "
            "function returns",
        )
    add(
        "--load",
        metavar="MODULE_OR_FILE",
        action="append",
        default=[],
        help="import this and register the passes and dialects in it; may be repeated",
    )
    add(
        "--trust",
        action="store_true",
        help="let a stored pipeline start programs and open the files that it names",
    )


def add_arguments(
    parser: argparse.ArgumentParser, choices: Choices, xdsl_flags: Collection[str], config: Config
) -> None:
    inherited = set(parser._option_string_actions)
    add = parser.add_argument_group("reproducers").add_argument
    add_file = partial(add, metavar="FILE", type=file_name)
    add_file(
        "--crash-reproducer",
        "--mlir-pass-pipeline-crash-reproducer",
        help="if the pipeline fails, write its input and the pipeline to FILE ('-' for stdout)",
    )
    add_file(
        "--generate-reproducer",
        "--mlir-generate-reproducer",
        help="the same, whether or not the pipeline fails",
    )
    add(
        "--local-reproducer",
        "--mlir-pass-pipeline-local-reproducer",
        action="store_true",
        help="on failure, keep only the failing step and the IR from just before it",
    )
    add(
        "--verify-results",
        action="store_true",
        help="run the module's functions after each step, and fail if a result changes",
    )
    add("--run-reproducer", action="store_true", help="run the pipeline stored in the input")
    add_loading_arguments(add, inherited)
    parser.set_defaults(repro_driver=None)
    add_timeout(add, "stop the passes after this long, and exit with 124")
    add_file("--decision-log", help="stream the decisions of model-guided passes to FILE")
    add("--pass-pipeline", dest="passes", metavar="PASSES", help="the same as -p")
    add("--traceback", action="store_true", help="on failure, print the full traceback and the IR")
    add(
        "--mlir-disable-threading",
        action="store_true",
        help="accepted for MLIR's RUN lines; passes always run on one thread",
    )

    add = parser.add_argument_group("dumps, on standard error").add_argument
    for when in ("before", "after"):
        add(
            f"--mlir-print-ir-{when}",
            metavar="PASSES",
            type=lambda text: text.split(","),
            action="extend",
            default=[],
            help=f"print the IR {when} each of these passes",
        )
        add(f"--mlir-print-ir-{when}-all", action="store_true", help=f"print it {when} every pass")
    add("--mlir-print-ir-after-change", action="store_true", help="only if the pass changed it")
    add("--mlir-print-ir-after-failure", action="store_true", help="only if the pass failed")
    add("--mlir-timing", action="store_true", help="print the time that each step took")

    not_the_projects = {*xdsl_flags, *(parser._option_string_actions.keys() - inherited)}

    # xDSL parses inside its constructor, and offers no hook on either side of that.
    parse = parser.parse_known_args

    def parse_respelled(args: Sequence[str] | None = None, namespace: Any = None) -> Any:
        words = sys.argv[1:] if args is None else args
        flags = parser._option_string_actions
        end = words.index("--") if "--" in words else len(words)
        respelled = [_respell(word, flags, inherited) for word in words[:end]]
        if config.folder or any(word.startswith(("--load", "--driver")) for word in respelled):
            # Early releases of xDSL have argparse check these, before `--load` adds its choices.
            for flag in flags.keys() & {"--target", "--frontend"}:
                flags[flag].choices = None
        parsed, unknown = parse([*respelled, *words[end:]], namespace)
        if not unknown:
            _check_usage(parser, parsed)
        projects = {flag: flags[flag] for flag in flags.keys() - not_the_projects}
        parsed.words_for_replay = [
            *_words_for(projects, words[:end]),
            *([f"--driver={parsed.repro_driver}"] if parsed.repro_driver else []),
            *(f"--load={source}" for source in parsed.load),
        ]
        parsed.repro_driver, parsed.load = config.with_flags(parsed.repro_driver, parsed.load)
        # xDSL would refuse a target or frontend that `--load` is yet to add.
        loads = parsed.load or parsed.repro_driver
        parsed.held_back = _unknown_choices(vars(parsed), choices) if loads else {}
        vars(parsed).update({flag: parser.get_default(flag) for flag in parsed.held_back})
        return parsed, unknown

    parser.parse_known_args = parse_respelled  # type: ignore[method-assign, assignment]


def _words_for(flags: Mapping[str, argparse.Action], words: Sequence[str]) -> list[str]:
    """Those of a command line that give these flags and their values."""
    found = []
    for index, word in enumerate(words):
        if word in flags:
            following = words[index + 1 :]
            nargs = flags[word].nargs
            count = 1 if nargs in (None, "?") else nargs
            if isinstance(nargs, str):
                following = list(itertools.takewhile(lambda each: each[:1] != "-", following))
            found += [word, *following[: count if isinstance(count, int) else None]]
        elif word.partition("=")[0] in flags:
            found.append(word)
    return found


def restore_held_back(args: argparse.Namespace, choices: Choices) -> None:
    """Once `--load` has taken effect, check and set `-t` and `-f`."""
    for flag, value in _unknown_choices(args.held_back, choices).items():
        raise ReproError(f"unknown {flag} '{value}' (choose from {', '.join(choices[flag])})")
    vars(args).update(args.held_back)


def _unknown_choices(values: Mapping[str, Any], choices: Choices) -> dict[str, str]:
    return {
        flag: value
        for flag, known in choices.items()
        if (value := values.get(flag)) and value.partition("{")[0] not in known
    }


def _check_usage(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    if args.local_reproducer and not (args.crash_reproducer or args.generate_reproducer):
        parser.error("--local-reproducer needs --crash-reproducer or --generate-reproducer")
    # A replay may write its new reproducer over the one that it read.
    taken = (args.output_file, None if args.run_reproducer else args.input_file)
    written = {args.crash_reproducer, args.generate_reproducer, args.decision_log}
    for path in written - {None, "-", os.devnull}:
        if any(other and os.path.realpath(other) == os.path.realpath(path) for other in taken):
            parser.error(f"writing '{path}' would overwrite the input or the output")
    if args.run_reproducer and args.passes:
        parser.error("--run-reproducer runs the stored pipeline, so -p cannot be given with it")


def _respell(word: str, flags: Collection[str], inherited: Collection[str]) -> str:
    """Accept one dash as MLIR does, and keep abbreviations that our flags made ambiguous."""
    flag, equals, value = word.partition("=")
    if flag in flags or len(flag) < 3 or flag[0] != "-":
        return word
    if f"-{flag}" in flags:
        return f"-{word}"
    longer = [known for known in inherited if known.startswith(flag)]
    return f"{longer[0]}{equals}{value}" if len(longer) == 1 else word

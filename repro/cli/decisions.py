"""`repro decisions`: arguments in, messages out. `repro.decisions` is imported only when used."""

import argparse
import sys
from pathlib import Path

_LLVM_ADVISORS = ("inline", "eviction", "priority")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    def add_action(name: str, summary: str) -> argparse.ArgumentParser:
        return actions.add_parser(name, help=summary, description=summary)

    show = add_action("show", "print a decision log")
    show.add_argument("log", metavar="LOG", type=Path)
    show.add_argument(
        "--json", action="store_true", help="one JSON object a line: the header, then each decision"
    )
    show.set_defaults(run=_show)

    record = add_action("record", "run LLVM's opt or llc, taking and logging its decisions")
    record.add_argument(
        "-o", "--output", metavar="LOG", type=Path, required=True, help="the log to write"
    )
    record.add_argument(
        "--model",
        metavar="PATH",
        type=Path,
        help="an ONNX model (default: the compiler's own decision, or else a legal one)",
    )
    _add_compiler(record, "inline for opt, eviction for llc")
    record.set_defaults(run=_record)

    replay = add_action("replay", "run LLVM's opt or llc with the decisions in a log")
    replay.add_argument("log", metavar="LOG", type=Path)
    _add_compiler(replay, "the one that was recorded")
    replay.set_defaults(run=_replay)

    mock = add_action("mock-model", "generate a tiny deterministic ONNX model")
    kinds = (*_LLVM_ADVISORS, "unroll")
    mock.add_argument("kind", metavar="KIND", choices=kinds, help=", ".join(kinds))
    mock.add_argument(
        "-o", "--output", metavar="DIR", type=Path, required=True, help="the folder to write it in"
    )
    mock.set_defaults(run=_mock_model)


def _add_compiler(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--advisor", choices=_LLVM_ADVISORS, help=f"whose decisions to take (default: {default})"
    )
    parser.add_argument(
        "compiler", metavar="COMMAND", nargs="+", help="the compiler and its arguments, after --"
    )


def _report(message: str) -> None:
    print(f"repro: {message}", file=sys.stderr)


def _show(args: argparse.Namespace) -> int:
    from repro.decisions.training_log import show_log

    for line in show_log(args.log, as_json=args.json):
        print(line)
    return 0


def _record(args: argparse.Namespace) -> int:
    from repro.decisions.llvm_host import record

    return record(
        args.compiler, args.output, model=args.model, advisor=args.advisor, report=_report
    )


def _replay(args: argparse.Namespace) -> int:
    from repro.decisions.llvm_host import replay

    return replay(args.compiler, args.log, advisor=args.advisor, report=_report)


def _mock_model(args: argparse.Namespace) -> int:
    from repro.decisions.onnx_model import write_mock_model

    print(write_mock_model(args.kind, args.output))
    return 0

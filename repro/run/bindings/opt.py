"""An opt tool over one copy of MLIR's Python bindings: `python opt.py PACKAGE FLAG...`.

`--tool python:PACKAGE` starts this file, perhaps with a Python that lacks our package, so it
imports only the standard library. It takes those flags of mlir-opt that our commands give a tool,
and words its messages as mlir-opt does.
"""

import argparse
import contextlib
import functools
import importlib
import mmap
import os
import pkgutil
import re
import runpy
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Any, NoReturn

_REGISTERS_DIALECTS = re.compile(r"register_(\w+_)?dialects?")
_REGISTERS_PASSES = re.compile(r"register_(\w+_)?passes")
_SWITCHES = (
    "--version",
    "--allow-unregistered-dialect",
    "--mlir-disable-threading",
    "--mlir-print-debuginfo",
    "--mlir-print-ir-before-all",
    "--mlir-print-op-generic",
    "--mlir-timing",
    # These are accepted, and do nothing.
    "--mlir-print-ir-after-all",
    "--mlir-print-skip-regions",
    "--mlir-very-unsafe-disable-verifier-on-parsing",
)


@functools.cache
def version_of(package: str) -> str | None:
    """The wheels that hold the package, if it was installed as any."""
    from importlib import metadata

    wheels = metadata.packages_distributions().get(package.partition(".")[0], ())
    return ", ".join(sorted({f"{w} version {metadata.version(w)}" for w in wheels})) or None


def errors_of(error: BaseException) -> list[str]:
    """The diagnostics that an `MLIRError` holds, as mlir-opt would print them."""
    lines = []
    for each in getattr(error, "error_diagnostics", ()):
        lines.append(f"{each.location}: error: {each.message}")
        lines += [f"{note.location}: note: {note.message}" for note in each.notes]
    return lines


def parse_bytes(ir: Any, data: bytes, context: Any) -> Any:
    """The module in `data`, which is text or bytecode.

    Bytecode with aligned blobs must lie at an aligned address, which Python's `bytes` do not give.
    LLVM maps a file to one, if the file has at least four pages and ends within a page.
    """
    if not (data.startswith(b"ML\xefR") and hasattr(ir.Module, "parseFile")):
        return ir.Module.parse(data, context)
    padding = 4 * mmap.PAGESIZE
    if len(data) % mmap.PAGESIZE == 0:
        padding += mmap.PAGESIZE // 2
    with tempfile.TemporaryFile() as file:
        # The padding goes in the producer's name, which is free text that begins after five bytes.
        file.writelines([data[:5], b" " * padding, memoryview(data)[5:]])
        file.seek(0)
        return ir.Module.parseFile(f"/dev/fd/{file.fileno()}", context)


def _usual_context(package: str, ir: Any) -> Any:
    """A context with all that the package and its extension modules offer to register."""
    context, modules = ir.Context(), [importlib.import_module(package)]
    libraries = importlib.import_module(f"{package}._mlir_libs")
    for found in pkgutil.iter_modules(libraries.__path__):
        # `_mlir` is the core, whose `register_dialect` is for dialects' Python classes.
        if found.name.startswith("_") and found.name != "_mlir":
            # An extension may need a library that is not installed, such as a GPU's.
            with contextlib.suppress(ImportError):
                modules.append(importlib.import_module(f"{libraries.__name__}.{found.name}"))
    registry = ir.DialectRegistry()
    for name, function in [item for module in modules for item in vars(module).items()]:
        if _REGISTERS_PASSES.fullmatch(name):
            function()
        elif _REGISTERS_DIALECTS.fullmatch(name):
            try:
                function(context)
            except TypeError:
                function(registry)
    context.append_dialect_registry(registry)
    context.load_all_available_dialects()
    return context


def _drivers_context(driver: str, ir: Any) -> Any:
    source, _, name = driver.rpartition(":")
    if not source:
        raise ValueError("it must be given as MODULE:NAME or FILE.py:NAME")
    is_file = source.endswith(".py") or os.sep in source
    source, sys.argv = os.path.expanduser(source), [source]
    sys.path.append(os.path.abspath(os.path.dirname(source)))
    # What the driver prints must not be taken for IR.
    with contextlib.redirect_stdout(sys.stderr):
        names = runpy.run_path(source) if is_file else vars(importlib.import_module(source))
        if name not in names:
            raise ValueError(f"{source} has no '{name}'")
        context = names[name]()
    # `ir.Context` is a Python subclass of the class that all contexts have.
    if not isinstance(context, ir.Context.__mro__[1]):
        raise TypeError(f"it gave a {type(context).__name__}, and not a {ir.__name__}.Context")
    return context


def _steps(pipeline: str) -> Iterator[tuple[str, str]]:
    """The name of each pass, and a pipeline of that pass alone."""
    anchors: list[str] = []
    item, braces = "", 0
    for character in pipeline:
        braces += {"{": 1, "}": -1}.get(character, 0)
        if braces or character not in "(),":
            item += character
            continue
        if character == "(":
            anchors.append(item)
        elif item.strip():
            yield item.partition("{")[0].strip(), "(".join([*anchors, item]) + ")" * len(anchors)
        if character == ")":
            anchors.pop()
        item = ""


def _run(args: argparse.Namespace, ir: Any, manager_class: Any, module: Any) -> None:
    """If IR dumps are asked for, it runs the passes one at a time, and prints only the headers.

    Our commands read from those which pass is running. The bindings' own dumps cost too much:
    older ones print the whole module for each function.
    """
    try:
        managers = [("", manager_class.parse(args.pass_pipeline))]
    except ValueError as error:
        _stop(str(error))
    if args.mlir_print_ir_before_all:
        managers = [(name, manager_class.parse(text)) for name, text in _steps(args.pass_pipeline)]
    began = time.perf_counter()
    for name, manager in managers:
        manager.enable_verifier(args.verify_each not in ("0", "false"))
        _dump_header("Before Pass", name)
        try:
            manager.run(module.operation)
        except ir.MLIRError as error:
            print(*errors_of(error), sep="\n", file=sys.stderr)
            _dump_header("After Pass Failed", name)
            _stop()
        _dump_header("After Pass", name)
    if args.mlir_timing:
        row = f"  {time.perf_counter() - began:.4f} (100.0%)"
        print(f"==={'-' * 73}===\n{row}  Passes\n{row}  Total", file=sys.stderr)


def _dump_header(when: str, pass_name: str) -> None:
    if pass_name:
        print(f"// -----// IR Dump {when} ({pass_name}) //----- //\n", file=sys.stderr, flush=True)


def _stop(*lines: str) -> NoReturn:
    print(*lines, sep="\n", file=sys.stderr)
    sys.exit(1)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("repro", allow_abbrev=False)
    parser.add_argument("package")
    parser.add_argument("input", nargs="?", default="-")
    for flag in ("--pass-pipeline", "--driver", "--verify-each"):
        parser.add_argument(flag, metavar="<value>")
    for flag in _SWITCHES:
        parser.add_argument(flag, action="store_true")
    return parser.parse_intermixed_args()


def main() -> None:
    args = _arguments()
    if args.version:
        print(version_of(args.package) or "")
        return
    try:
        ir = importlib.import_module(f"{args.package}.ir")
        manager_class = importlib.import_module(f"{args.package}.passmanager").PassManager
    except ImportError as error:
        _stop(
            f"{sys.executable}: for the --tool option: {error}. Name a Python that has these "
            f"bindings, as in --tool=VENV/bin/python:{args.package}"
        )
    try:
        context = (
            _drivers_context(args.driver, ir) if args.driver else _usual_context(args.package, ir)
        )
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        _stop(f"{args.driver or 'no context was made'}: for the --driver option: {cause}")
    context.allow_unregistered_dialects |= args.allow_unregistered_dialect
    if args.mlir_disable_threading:
        context.enable_multithreading(False)
    with context:
        try:
            with open(0 if args.input == "-" else args.input, "rb") as stream:
                module = parse_bytes(ir, stream.read(), context)
        except OSError as error:
            _stop(str(error))
        except ir.MLIRError as error:
            first, *rest = errors_of(error) or [str(error)]
            hint = "If a dialect is missing, give --driver a function that returns the context."
            _stop(first, hint, *rest)
        if args.pass_pipeline:
            _run(args, ir, manager_class, module)
        text = module.operation.get_asm(
            binary=True,
            print_generic_op_form=args.mlir_print_op_generic,
            enable_debug_info=args.mlir_print_debuginfo,
        )
        sys.stdout.buffer.write(text)


if __name__ == "__main__":
    # Our other files must not hide the user's modules of the same names.
    sys.path[:] = [each for each in sys.path if each != os.path.dirname(os.path.realpath(__file__))]
    main()

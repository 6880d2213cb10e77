"""A reproducer comes from a stranger: what its pipeline may not do unless the user says so."""

import os
import re
from pathlib import PurePath

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError, ParseError

from repro.display import shell_command
from repro.errors import UntrustedError
from repro.ir.symbols import op_name, walk
from repro.pipeline.fields import hyphenated
from repro.pipeline.model import Step
from repro.pipeline.option_text import natural_values
from repro.system.origins import is_from_xdsl

_FILE_OPTION = re.compile(
    r"(?<!pro)file|path|folder|directory|executable"
    r"|(^|-)(dir|exe|command|cmd|url|uri|libs?|librar(y|ies)|plugin|toolkit)s?($|-)"
)
_MAYBE_FILE_OPTION = re.compile(r"model|program|script|tool|config|input|output|out|log|dump|to$")
_FILE_NAME = re.compile(
    r"[/\\]|^~|\.(mlir|mlirbc|pdll?|json|ya?ml|toml|txt|log|csv|py|sh|so|dll|dylib|bc|ll|o|bin"
    r"|onnx|npy|npz|pb|pkl|pt|cfg|ini|dat|out|dot)$"
)
_SCALAR = re.compile(r"true|false|-?[0-9]+(\.[0-9]*)?(e[-+]?[0-9]+)?", re.IGNORECASE)
_ENDS_AS_FILE_OPTION = re.compile(r"(name|path|dir|file)s?$")
_PASS_RUNNER = "transform.apply_registered_pass"
# These run rewrites or passes held in the IR, which could build a step that we never saw.
_INTERPRETERS = re.compile(r"transform-interpreter|apply-(eqsat-)?pdl.*")


def names_a_file(cls: type[ModulePass] | None, option: str, value: object) -> bool:
    """Exact for xDSL's passes. For others it goes by the option's name, type and value."""
    if isinstance(value, tuple | list | set | frozenset):
        return any(names_a_file(cls, option, item) for item in value)
    if isinstance(value, dict):
        return any(names_a_file(cls, f"{option}-{key}", item) for key, item in value.items())
    if isinstance(value, PurePath):
        return True
    if cls is not None and is_from_xdsl(cls):
        # Any value, as `open` takes a number for a file descriptor.
        return option.endswith("file") and value is not None
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if not isinstance(value, str) or not value:
        return False
    if _FILE_OPTION.search(option):
        return True
    return bool(_FILE_NAME.search(value)) and (
        cls is None or bool(_MAYBE_FILE_OPTION.search(option)) or os.path.isfile(value)
    )


def starts_a_program(cls: type[ModulePass]) -> bool:
    return any(getattr(base, "name", None) == "mlir-opt" for base in cls.__mro__)


def check_pass(cls: type[ModulePass], name: str, options: dict[str, object]) -> None:
    """Called before the pass is built, as its constructor may already act on the options."""
    if starts_a_program(cls):
        arguments = options.get("arguments", ())
        words = [options.get("executable", "mlir-opt")]
        words += arguments if isinstance(arguments, tuple) else [arguments]
        raise UntrustedError(f"'{name}' would start the program {shell_command(map(str, words))}")
    for option, value in options.items():
        if names_a_file(cls, option, value):
            raise _opens(name, option, value)


def check_step_for_tool(step: Step) -> None:
    """An outside tool's passes are unknown to us, so the text is all there is to go by."""
    for option in step.options:
        value = option.value or ""
        for name, inner in re.findall(r"([\w-]+)=([^\s{}]+|\{[^{}]*\})", value):
            if names_a_file(None, name, inner):
                raise _opens(step.name, name, inner)
        texts = tuple(map(str, natural_values(option)))
        is_flag = _SCALAR.fullmatch(value) and not _ENDS_AS_FILE_OPTION.search(option.name)
        if not is_flag and names_a_file(None, hyphenated(option.name), texts):
            raise _opens(step.name, option.name, value)


def check_passes_named_in_ir(step: Step, module: Operation) -> None:
    """`transform-interpreter` runs pipelines that are written in the IR itself."""
    if step.name != "transform-interpreter":
        return
    for op in walk(module):
        text = op.get_attr_or_prop("pass_name")
        if op_name(op) == _PASS_RUNNER and isinstance(text, StringAttr) and _is_risky(text.data):
            raise UntrustedError(
                f"'{step.name}' would run '{text.data}' from the IR, "
                "which can start a program or open a file"
            )


def check_ir_for_tool(text: str) -> None:
    if _PASS_RUNNER in text:
        raise UntrustedError(
            f"the IR holds {_PASS_RUNNER}, which can run any pass with any file as an option"
        )


def _is_risky(text: str) -> bool:
    try:
        specs = list(parse_pipeline(text))
    except (ArgSpecParseError, ParseError):
        return False
    return any(
        spec.name == "mlir-opt"
        or _INTERPRETERS.fullmatch(spec.name)
        or any(names_a_file(None, *option) for option in spec.parameters.items())
        for spec in specs
    )


def _opens(pass_name: str, option: str, value: object) -> UntrustedError:
    return UntrustedError(f"'{pass_name}' would open '{value}', named by its option '{option}'")

"""What a stranger's file may not have an outside tool do. Its passes are unknown to us."""

import re

from repro.errors import UntrustedError
from repro.pipeline.model import Option, Step
from repro.pipeline.options import hyphenated, natural_values
from repro.pipeline.trust import is_named_as_a_file, names_a_file, opens

_PASS_RUNNER = "transform.apply_registered_pass"
# These run a GPU vendor's assembler and linker, with flags and files that the IR can name.
_STARTS_PROGRAMS = re.compile(r"gpu-module-to-binary|gpu-lower-to-\w+-pipeline|^sparsifier.*gpu-")
_LONGEST_INNER_VALUE = 500
_INNER_OPTION = re.compile(rf"(?<![\w-])([\w-]*+)=(?=([^\s{{}}]{{0,{_LONGEST_INNER_VALUE}}}))")
_SCALAR = re.compile(r"true|false|-?[0-9]+(\.[0-9]*)?(e[-+]?[0-9]+)?", re.IGNORECASE)
_ENDS_AS_FILE_OPTION = re.compile(r"(name|path|dir|file)s?$")


def check_step(step: Step) -> None:
    if found := _STARTS_PROGRAMS.search(str(step)):
        name = step.name if found.start() == 0 else found[0]
        raise UntrustedError(f"'{name}' would start a GPU toolchain's programs")
    for option in step.options:
        _check_inner_options(step, option)
        value = option.value or ""
        texts = tuple(map(str, natural_values(option)))
        if not _is_flag(option.name, value) and names_a_file(None, hyphenated(option.name), texts):
            raise opens(step.name, option.name, value)


def check_generic_print(text: str) -> None:
    """`text` is the tool's own print of the IR, in which a name has only one spelling."""
    if _PASS_RUNNER in text:
        raise UntrustedError(
            f"the IR holds {_PASS_RUNNER}, which can run any pass with any file as an option"
        )


def _check_inner_options(step: Step, option: Option) -> None:
    """An option may hold a pipeline, which only the tool can parse. Each `=` may set an option."""
    for name, value in _INNER_OPTION.findall(option.value or ""):
        # MLIR also takes a name in quotes or braces.
        if not name or len(value) == _LONGEST_INNER_VALUE:
            raise UntrustedError(
                f"there is no telling what the option '{option.name}' of '{step.name}' sets"
            )
        is_file = is_named_as_a_file(name) or names_a_file(None, name, value)
        if is_file and not _is_flag(name, value):
            raise opens(step.name, name, value or option.value)


def _is_flag(name: str, value: str) -> bool:
    return bool(_SCALAR.fullmatch(value)) and not _ENDS_AS_FILE_OPTION.search(name)

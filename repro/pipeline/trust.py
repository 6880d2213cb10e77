"""A reproducer comes from a stranger: what its pipeline may not do unless the user says so."""

import dataclasses
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePath

from immutabledict import immutabledict
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute
from xdsl.passes import ModulePass

from repro.compat.passes import guarded, starts_a_program
from repro.display import shell_command
from repro.errors import UntrustedError
from repro.pipeline.model import EMITTER, Pipeline, hyphenated, pass_name
from repro.pipeline.options import FILE_NAME, FILE_OPTION, opens, option_fields
from repro.system.origins import is_from_xdsl

_MAYBE_FILE_OPTION = re.compile(r"model|program|script|tool|config|input|output|out|log|dump|to$")
# Early releases of xDSL have a target that emulates the program, system calls included.
_PLAIN_TARGET = re.compile(r"(?!riscemu)[\w.-]*")


def names_a_file(cls: type[ModulePass], option: str, value: object) -> bool:
    """Exact for xDSL's passes. For others, a guess from the option's name, type and value."""
    return any(_is_file_name(cls, *part) for part in _parts(option, value))


def _parts(option: str, value: object) -> Iterator[tuple[str, object]]:
    """A value and everything inside it, each under the name of its option and its own key."""
    queue, seen = [(option, value)], set()
    for name, part in queue:
        yield name, part
        # A pass in an option is checked when it is built.
        if id(part) in seen or isinstance(part, ModulePass | Pipeline | type):
            continue
        seen.add(id(part))
        if isinstance(part, tuple | list | set | frozenset):
            queue += [(name, item) for item in part]
        elif isinstance(part, dict | immutabledict):
            queue += [(name, key) for key in part if isinstance(key, PurePath)]
            queue += [(f"{option}-{key}", item) for key, item in part.items()]
        elif isinstance(part, Attribute):
            if isinstance(part, StringAttr):
                queue.append((name, part.data))
        elif dataclasses.is_dataclass(part):
            keys = [field.name for field in dataclasses.fields(part)]
            queue += [(f"{option}-{hyphenated(key)}", getattr(part, key, None)) for key in keys]


def _is_file_name(cls: type[ModulePass], option: str, value: object) -> bool:
    if isinstance(value, PurePath):
        return True
    if option.endswith("file") and _xdsl_declares(cls, option):
        # Any value, as `open` takes a number for a file descriptor.
        return value is not None and not isinstance(value, tuple)
    if is_from_xdsl(cls):
        return False
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if not isinstance(value, str) or not value:
        return False
    if re.search(FILE_OPTION, option):
        return True
    return bool(re.search(FILE_NAME, value)) and (
        bool(_MAYBE_FILE_OPTION.search(option)) or os.path.isfile(value)
    )


def _xdsl_declares(cls: type[ModulePass], option: str) -> bool:
    """Whether the option comes from one of xDSL's passes, of which `cls` may be a subclass."""
    field = option.replace("-", "_")
    return any(
        is_from_xdsl(base) and field in getattr(base, "__dataclass_fields__", ())
        for base in cls.__mro__
    )


def runs_a_target(name: str, options: Mapping[str, object]) -> bool:
    """Whether this is the step for `-t`, with a target that may do more than print."""
    return name == EMITTER and not _PLAIN_TARGET.fullmatch(str(options.get("target", "")))


def vetted(cls: type[ModulePass], options: Mapping[str, object]) -> type[ModulePass]:
    """The class to build for a stranger, or `UntrustedError`. Every such pass comes through here.

    It is called before the pass is built, as a constructor may already act on the options.
    """
    name, fields = pass_name(cls), option_fields(cls)
    if starts_a_program(cls):
        given = (options.get("executable", "mlir-opt"), options.get("arguments", ()))
        words = [word for part in given for word in (part if isinstance(part, tuple) else [part])]
        raise UntrustedError(f"'{name}' would start the program {shell_command(map(str, words))}")
    if runs_a_target(name, options):
        raise UntrustedError(f"the target '{options['target']}' may run the IR or open a file")
    for option, value in options.items():
        key = hyphenated(option)
        # An advisor decides for itself whether it may open its model.
        if not (key in fields and fields[key].is_model) and names_a_file(cls, key, value):
            raise opens(name, key, value)
    return guarded(cls, vetted)

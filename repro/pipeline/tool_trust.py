"""The pipeline text that an outside tool is given, and what a stranger's file may not have it do.

The tool parses that text for itself, and its passes are unknown to us. So a stranger's pipeline is
held to a grammar that is narrow enough for MLIR to find just the passes and options that we check.
"""

import re
from dataclasses import replace

from repro.display import one_line, shorten
from repro.errors import ReproError, UntrustedError
from repro.pipeline.model import Option, Pipeline, Step, hyphenated
from repro.pipeline.options import FILE_NAME, FILE_OPTION, opens

_NAME = re.compile(r"[\w.$:+-]++", re.ASCII)
_WORD = re.compile(r"[\w.$:+@/~%*<>#!?^|&;\\-]++", re.ASCII)
_CLOSERS = {"{": "}", "(": ")", "[": "]", '"': '"', "'": "'"}
_QUOTES = "\"'"
_MAX_DEPTH = 50
_PLAIN_START = re.compile(r"unknown<[\w:]*+>?", re.ASCII)

_PASS_RUNNER = "transform.apply_registered_pass"
# These run a GPU vendor's assembler and linker, with flags and files that the IR can name.
_STARTS_PROGRAMS = re.compile(r"gpu-module-to-binary|gpu-lower-to-\w+-pipeline")
_EMPTY_VALUES = ("", "{}", '""', "''")
_SCALAR = re.compile(r"true|false|-?[0-9]+(\.[0-9]*)?(e[-+]?[0-9]+)?", re.IGNORECASE)
_ENDS_AS_FILE_OPTION = re.compile(r"(name|path|dir|file)s?$")


def text_for_tool(pipeline: Pipeline, *, trust: bool) -> str:
    """Without `trust`, it raises `UntrustedError` unless every part of the text passes a check."""
    steps = [_with_plain_name(step) for step in pipeline.steps]
    for step in steps:
        if step.exact:
            raise ReproError(f"'{step.name}' has options that MLIR's syntax cannot spell")
        if not trust:
            _check_step(step)
    return str(pipeline.with_steps(*steps))


def check_generic_print(text: str) -> None:
    """`text` is the tool's own print of the IR, in which a name has only one spelling."""
    if _PASS_RUNNER in text:
        raise UntrustedError(
            f"the IR holds {_PASS_RUNNER}, which can run any pass with any file as an option"
        )


def _with_plain_name(step: Step) -> Step:
    """MLIR prints a pass that was never registered as `unknown<C++ name>`, which no tool can run.

    The tool would take the brackets and commas of a C++ name for more of the pipeline. It is given
    only the start of the name, which is enough for it to say that it lacks the pass.
    """
    start = _PLAIN_START.match(step.name)
    return replace(step, name=start[0]) if start else step


def _check_step(step: Step) -> None:
    names = [*step.anchor, *(option.name for option in step.options)]
    if not _PLAIN_START.fullmatch(step.name):
        names.append(step.name)
    for name in names:
        if not _NAME.fullmatch(name):
            raise _unclear(f"the name '{name}'")
    text = str(step)
    if found := _STARTS_PROGRAMS.search(text):
        raise UntrustedError(f"'{found[0]}' would start a GPU toolchain's programs")
    if "sparsifier" in text and "gpu-" in text:
        raise UntrustedError("'sparsifier' would start a GPU toolchain's programs")
    for option in step.options:
        try:
            inner_options = _ValueReader(option.value or "").inner_options()
        except ValueError:
            raise _unclear(f"the option '{option.name}' of '{step.name}'") from None
        for each in (*inner_options, option):
            if _may_name_a_file(hyphenated(each.name), each.value or ""):
                raise opens(step.name, each.name, each.value)


def _unclear(what: str) -> UntrustedError:
    what = one_line(shorten(what, lines=1))
    return UntrustedError(f"there is no telling what the tool would make of {what}")


def _may_name_a_file(option: str, value: str) -> bool:
    is_flag = _SCALAR.fullmatch(value) and not _ENDS_AS_FILE_OPTION.search(option)
    if is_flag or value in _EMPTY_VALUES:
        return False
    words = (value, *_WORD.findall(value))
    return bool(re.search(FILE_OPTION, option)) or any(re.search(FILE_NAME, w) for w in words)


class _ValueReader:
    """Holds an option's value to the grammar, and raises ValueError where it strays.

    Only the tool knows whether a value is text, a list or a pipeline, so one grammar covers all
    three. A value is made of words, commas, and values in matching brackets or quotes. Each `=`
    follows a plain name, and is taken to set an option. A space needs braces or quotes around it,
    as MLIR ends an option at any other space.
    """

    def __init__(self, text: str) -> None:
        self._text, self._at = text, 0
        self._options: list[Option] = []

    def inner_options(self) -> list[Option]:
        """At any depth, the innermost first."""
        self._read(inside="", allows_spaces=False)
        if self._at < len(self._text):
            raise ValueError(self._text)
        return self._options

    def _read(self, inside: str, *, allows_spaces: bool) -> None:
        """Up to the first character that cannot go on the value. `inside` has what is open."""
        if len(inside) > _MAX_DEPTH:
            raise ValueError(self._text)
        while character := self._text[self._at : self._at + 1]:
            if word := _WORD.match(self._text, self._at):
                self._at = word.end()
                if _NAME.fullmatch(word[0]) and self._take("="):
                    start = self._at
                    self._read(f"{inside}=", allows_spaces=False)
                    self._options.append(Option(word[0], self._text[start : self._at]))
            elif character == "," or (character == " " and allows_spaces):
                self._at += 1
            elif character in _CLOSERS and not (character in _QUOTES and character in inside):
                self._at += 1
                self._read(inside + character, allows_spaces=allows_spaces or character not in "([")
                if not self._take(_CLOSERS[character]):
                    raise ValueError(self._text)
            else:
                return

    def _take(self, character: str) -> bool:
        found = self._text.startswith(character, self._at)
        if found:
            self._at += 1
        return found

"""Parse pipeline text, in xDSL's syntax or MLIR's, into steps. No pass is looked up."""

import re
from dataclasses import replace
from typing import NoReturn

from repro.limits import MAX_REGION_DEPTH
from repro.pipeline.model import NAME_CHARACTERS, Option, PipelineError, Step, TextPosition
from repro.system.literals import STRING

# MLIR prints a pass that has no name in pipelines as `unknown<C++ name>`.
_NAME = re.compile(rf"unknown<(?:[^<>]++|<(?:[^<>]++|<[^<>]*+>)*+>)*+>|[{NAME_CHARACTERS}]+")
_OPTION_NAME = re.compile(r"[\w.-]+")
_SPACE = re.compile(r"\s*")
_OUTER_ANCHOR = re.compile(rf"\s*[{NAME_CHARACTERS}]+\s*\(")
_MLIR_OPT_PIPELINE = re.compile(r"\[((?:\\.|[^\]\\])*+)\]")
_XDSL_QUOTED = re.compile(STRING)
_MLIR_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_TOP_ANCHORS = (("builtin.module",), ("any",))
_OLD_OP_NAMES = {"func": "func.func", "builtin.func": "func.func", "module": "builtin.module"}


def parse_pipeline(text: str) -> tuple[Step, ...]:
    """Text in one outer anchor follows MLIR's rules for options, and other text xDSL's."""
    mlir_error = None
    if _OUTER_ANCHOR.match(text):
        try:
            steps = (parser := _Parser(text, xdsl_syntax=False)).parse()
            if parser.outer_items == 1:
                return steps
        except PipelineError as error:
            mlir_error = error
    parser = _Parser(text, xdsl_syntax=True)
    try:
        return parser.parse()
    except PipelineError as error:
        raise (mlir_error if mlir_error and parser.outer_items < 2 else error) from None


def parse_stored_pipeline(text: str) -> tuple[Step, ...]:
    """The pipeline of a reproducer, which may come from an older MLIR."""
    return tuple(
        replace(step, anchor=tuple(_OLD_OP_NAMES.get(name, name) for name in step.anchor))
        for step in _Parser(text, xdsl_syntax=False, allow_empty_anchors=True).parse()
    )


def skip_value(text: str, start: int, stop_at: str, *, xdsl_syntax: bool = False) -> int:
    """The first position from `start` that holds one of `stop_at` outside quotes and brackets."""
    quoted = _XDSL_QUOTED if xdsl_syntax else _MLIR_QUOTED
    braces = parentheses = 0
    position = start
    while position < len(text):
        character = text[position]
        if not braces and (character == "}" or (not parentheses and character in stop_at)):
            break
        opens_value = position == start or text[position - 1] in ",{=( "
        if opens_value and (found := quoted.match(text, position)):
            position = found.end()
            continue
        if character in "{}":
            braces += 1 if character == "{" else -1
        elif character in "()" and not braces:
            parentheses = parentheses + 1 if character == "(" else max(0, parentheses - 1)
        position += 1
    return position


class _Parser:
    """Reads `anchor(pass{option=value}, ...)`. The two syntaxes quote strings differently."""

    def __init__(self, text: str, *, xdsl_syntax: bool, allow_empty_anchors: bool = False) -> None:
        self._text = text
        self._xdsl_syntax = xdsl_syntax
        self._allow_empty_anchors = allow_empty_anchors
        self._position = 0
        self.outer_items = 0

    def parse(self) -> tuple[Step, ...]:
        steps: list[Step] = []
        anchor: list[str] = []
        while not (self._at_end() and not anchor and self._may_end()):
            if not anchor:
                self.outer_items += 1
            place = self._place()
            name = self._expect(_NAME, "a pass or an op name")
            if self._take("("):
                anchor.append(name)
                if len(anchor) > MAX_REGION_DEPTH:
                    self._fail(f"anchors are nested more than {MAX_REGION_DEPTH} deep, the limit")
                may_be_empty = self._allow_empty_anchors or (self.outer_items == len(anchor) == 1)
                if not (may_be_empty and self._peek(")")):
                    continue
            else:
                steps.append(self._parse_pass(tuple(anchor), name, place))
            while anchor and self._take(")"):
                anchor.pop()
            if self._at_end() and not anchor:
                break
            if not self._take(","):
                self._fail("expected ',' or ')'" if anchor else "expected ',' or the end")
        # A sole outer `builtin.module` or `any` names the top op itself.
        if self.outer_items == 1 and steps and steps[0].anchor[:1] in _TOP_ANCHORS:
            return tuple(replace(step, anchor=step.anchor[1:]) for step in steps)
        return tuple(steps)

    def _may_end(self) -> bool:
        # xdsl-opt accepts a trailing comma.
        return self._xdsl_syntax or not self.outer_items

    def _parse_pass(self, anchor: tuple[str, ...], name: str, place: TextPosition) -> Step:
        if name == "mlir-opt" and self._peek("["):
            inner = self._expect(_MLIR_OPT_PIPELINE, "an MLIR pipeline closed by ']'")[1:-1]
            flags = ("--mlir-print-op-generic", "--allow-unregistered-dialect", "-p")
            arguments = ["tuple", *flags, f"builtin.module({inner})"]  # As a file stores a tuple.
            return Step(anchor, name, exact={"arguments": arguments}, place=place)
        options = []
        if self._take("{"):
            while not self._take("}"):
                options.append(self._parse_option())
        return Step(anchor, name, tuple(options), place=place)

    def _parse_option(self) -> Option:
        place = self._place()
        name = self._expect(_OPTION_NAME, "an option name or '}'")
        value = None
        if self._text.startswith("=", self._position):
            start = self._position + 1
            self._position = skip_value(self._text, start, " \t\r\n", xdsl_syntax=self._xdsl_syntax)
            value = self._text[start : self._position]
        return Option(name, value, self._xdsl_syntax, place)

    def _place(self) -> TextPosition:
        if spaces := _SPACE.match(self._text, self._position):
            self._position = spaces.end()
        return TextPosition(self._text, self._position)

    def _at_end(self) -> bool:
        return self._place().offset == len(self._text)

    def _peek(self, character: str) -> bool:
        return self._text.startswith(character, self._place().offset)

    def _take(self, character: str) -> bool:
        found = self._peek(character)
        if found:
            self._position += 1
        return found

    def _expect(self, pattern: re.Pattern[str], what: str) -> str:
        found = pattern.match(self._text, self._place().offset)
        if found is None:
            self._fail(f"expected {what}")
        self._position = found.end()
        return found[0]

    def _fail(self, message: str) -> NoReturn:
        if self._at_end():
            message += ", but the text ends here"
        raise PipelineError(message, self._place())

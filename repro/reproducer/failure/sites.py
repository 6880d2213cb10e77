"""The places in Python code that a failure went through, and whose code each one is."""

import ast
import contextlib
import functools
import itertools
import linecache
import os
import re
from collections.abc import Iterator, Sequence
from types import FrameType, TracebackType
from typing import NamedTuple

from repro import errors
from repro.compat import patches
from repro.compat.frames import is_messenger, is_shared_by_passes
from repro.pipeline import anchors
from repro.system.origins import package_path

# Whether these have a frame of their own depends on the version of Python.
COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>")

_OUR_LIBRARY = os.path.dirname(errors.__file__) + os.sep
# Our patches wrap passes and patterns. A failure is the same with and without their frames.
_OUR_PATCHES = os.path.dirname(patches.__file__) + os.sep
_PYTHON_LIBRARY = os.path.dirname(os.__file__)
_NAMELESS_INNER = re.compile(r"\.<locals>\.<\w+>")
_DUMPED_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)
_DUMPED_CHARACTER = re.compile(r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U00[0-9a-f]{6})")


class Site(NamedTuple):
    """One frame of a traceback, or of a stack that `faulthandler` wrote."""

    file: str
    line: int
    function: str
    column: int | None = None
    in_lambda: bool = False

    def source(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    def statement(self) -> str:
        return statement_at(self.file, self.line, self.column, in_lambda=self.in_lambda)

    def is_ours(self) -> bool:
        return is_our_file(self.file)

    def is_in_our_library(self) -> bool:
        return is_in_library(self.file)

    def is_pythons(self) -> bool:
        return self.file.startswith(_PYTHON_LIBRARY) and "-packages" not in self.file

    def is_shared(self) -> bool:
        """In code that every pass goes through, and so says nothing about this one."""
        return (
            self.is_pythons()
            or self.file[:1] == "<"
            or self.is_in_our_library()
            or is_shared_by_passes(package_path(self.file))
        )

    def __str__(self) -> str:
        return f"{self.file}:{self.line}, in {self.function}\n{self.source()}".strip()


def is_in_library(file: str) -> bool:
    return file.startswith(_OUR_LIBRARY)


def is_our_file(file: str) -> bool:
    """In the library or in the passes that ship with it."""
    return file.startswith(_OUR_LIBRARY) or os.path.dirname(file).endswith(os.sep + "repro_passes")


def frames_of(error: BaseException) -> list[FrameType]:
    return [entry.tb_frame for entry in _entries(error)]


def sites_of(error: BaseException) -> list[Site]:
    """Outermost first."""
    return [_site(entry) for entry in _entries(error) if not is_messenger(entry.tb_frame)]


def sites_in_dump(stack: str) -> list[Site]:
    """From what `faulthandler` wrote: the frames inside the step, outermost first."""
    current = stack.partition("Current thread")[2].partition("\n\n")[0] or stack
    sites = [
        Site(_unescaped(file), int(line), _unescaped(name), in_lambda=name == "<lambda>")
        for file, line, name in _DUMPED_FRAME.findall(current)
        if name not in COMPREHENSIONS
    ]
    # The frames outside the step are the host's or the command's, and a replay has other ones.
    unpatched = [site for site in sites if not _is_patch(site.file)]
    for count, (called, caller) in enumerate(itertools.pairwise(unpatched), 1):
        if called.function == "apply" and caller.is_in_our_library():
            return unpatched[:count][::-1]
    # The host called the pass itself, or a decorator has given `apply` another name. The step
    # then begins at the outermost frame of the code with which we wrap or apply passes.
    inside = list(itertools.dropwhile(lambda site: not _calls_passes(site.file), sites[::-1]))
    return [site for site in inside or sites[::-1] if not _calls_passes(site.file)]


def own_sites(sites: Sequence[Site]) -> list[Site]:
    """The two innermost functions that are not shared code, innermost first."""
    by_function: dict[str, Site] = {}
    for site in reversed(sites):
        if len(by_function) < 2 and site.function not in by_function and not site.is_shared():
            by_function[site.function] = site
    return list(by_function.values())


def _is_patch(file: str) -> bool:
    return file.startswith(_OUR_PATCHES)


def _calls_passes(file: str) -> bool:
    return _is_patch(file) or file == anchors.__file__


def _entries(error: BaseException) -> Iterator[TracebackType]:
    entry = error.__traceback__
    while entry is not None:
        # A patch that replaces one of xDSL's messengers keeps the frame that xDSL would have had.
        if not _is_patch(entry.tb_frame.f_code.co_filename) or is_messenger(entry.tb_frame):
            yield entry
        entry = entry.tb_next


def _site(entry: TracebackType) -> Site:
    code, line = entry.tb_frame.f_code, entry.tb_lineno or 0
    # There is one position for each two bytes of code.
    positions = itertools.islice(code.co_positions(), max(entry.tb_lasti, 0) // 2, None)
    first_line, _, column, _ = next(positions, (None,) * 4)
    function = _NAMELESS_INNER.sub("", code.co_qualname)
    column = column if first_line == line else None
    return Site(code.co_filename, line, function, column, code.co_name == "<lambda>")


def _unescaped(text: str) -> str:
    """`faulthandler` writes a character that is not ASCII as an escape."""
    return _DUMPED_CHARACTER.sub(lambda found: chr(int(found[0][2:], 16)), text)


_DEF = re.compile(r"([ \t]*)(async\s+)?def\s")
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases", "decorator_list")
_NOT_MEANING = ("ctx", "kind", "type_comment")


def statement_at(file: str, line: int, column: int | None, *, in_lambda: bool = False) -> str:
    """The statement there, without layout or comments. Empty if there is no source.

    Of a statement that has a block, such as `if`, only the head is taken.
    """
    lines = linecache.getlines(file)
    kinds = (ast.stmt, ast.Lambda) if in_lambda else (ast.stmt,)
    for tree, shift in _trees(lines, line):
        around = [
            node
            for node in ast.walk(tree)
            if isinstance(node, kinds) and _covers(node, line - shift, column)
        ]
        if around:
            return " ".join(_words(around[-1]))
    return "".join(lines[line - 1 : line]).strip()


def _trees(lines: list[str], line: int) -> Iterator[tuple[ast.AST, int]]:
    """The function around `line`, then the whole file, each with its offset in line numbers.

    A reduction needs this for every candidate, and parsing a whole file can take longer than the
    pass did, so the function comes first.
    """
    pieces = [(lines, 0)]
    if function := _function_around(lines, line):
        # An indented function can be parsed only inside a block.
        head = ["if 1:\n"] if lines[function.start][0].isspace() else []
        pieces.insert(0, (head + lines[function], function.start - len(head)))
    for piece, shift in pieces:
        if (tree := _parse("".join(piece))) is not None:
            yield tree, shift


@functools.lru_cache(maxsize=16)
def _parse(source: str) -> ast.AST | None:
    with contextlib.suppress(SyntaxError, ValueError, RecursionError, Warning):
        return ast.parse(source)
    return None


def _function_around(lines: list[str], line: int) -> slice | None:
    """A guess from the indentation."""
    for start in reversed(range(min(line, len(lines)))):
        if found := _DEF.match(lines[start]):
            outside = re.compile(rf"[ \t]{{0,{len(found[1])}}}[^\s#)\]]")
            ends = (n for n in range(start + 1, len(lines)) if outside.match(lines[n]))
            if (end := next(ends, len(lines))) >= line:
                return slice(start, end)
    return None


def _covers(node: ast.stmt | ast.Lambda, line: int, column: int | None) -> bool:
    end = node.end_lineno or node.lineno
    if column is None:
        return node.lineno <= line <= end
    return (node.lineno, node.col_offset) <= (line, column) <= (end, node.end_col_offset or 0)


def _words(root: ast.AST) -> Iterator[str]:
    """Unlike `ast.dump` and `ast.unparse`, the same in every version of Python."""
    stack: list[object] = [root]
    while stack:
        match item := stack.pop():
            case None | ast.Constant(value=""):  # Some versions put empty strings in f-strings.
                pass
            case ast.Constant():
                yield ascii(item.value)
            case ast.AST():
                yield type(item).__name__
                skipped = _NOT_MEANING + _BLOCKS if isinstance(item, ast.stmt) else _NOT_MEANING
                stack += [part for name, part in ast.iter_fields(item) if name not in skipped][::-1]
            case list():
                stack += item[::-1]
            case _:
                yield str(item)

"""The statement at a place in Python source, in a form that no comment or layout changes."""

import ast
import contextlib
import linecache
import re
from collections.abc import Iterator

_DEF = re.compile(r"([ \t]*)(async\s+)?def\s")
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases", "decorator_list")
_NOT_MEANING = ("ctx", "kind", "type_comment")


def statement_at(file: str, line: int, column: int | None, *, in_lambda: bool = False) -> str:
    """Of a statement that has a block, such as `if`, only the head. Empty if there is no source."""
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

    A reduction asks for every candidate, and a whole file can take longer than the pass did.
    """
    pieces = [(lines, 0)]
    if function := _function_around(lines, line):
        head = ["if 1:\n"] * lines[function.start][0].isspace()
        pieces.insert(0, (head + lines[function], function.start - len(head)))
    for piece, shift in pieces:
        if (tree := _parse("".join(piece))) is not None:
            yield tree, shift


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
                skipped = _NOT_MEANING + _BLOCKS * isinstance(item, ast.stmt)
                stack += [part for name, part in ast.iter_fields(item) if name not in skipped][::-1]
            case list():
                stack += item[::-1]
            case _:
                yield str(item)

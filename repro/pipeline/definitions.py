"""Load what a script defines, without running the work that it does at its top level."""

import ast
import dis
from collections.abc import Iterator
from pathlib import Path
from types import CodeType

_IMPORTS = (ast.Import, ast.ImportFrom)


def definitions_in(path: Path, needed: str | None = None) -> CodeType:
    """Its imports, its classes, `needed`, and the statements that set the names which those use."""
    tree = ast.parse(path.read_bytes(), path)
    # What comes before an import may be what makes it work, as a change to sys.path does.
    first_class = next((i for i, s in enumerate(tree.body) if isinstance(s, ast.ClassDef)), 0)
    header = max((i for i in range(first_class) if isinstance(tree.body[i], _IMPORTS)), default=0)
    names = [(set(_names_set(each)), set(_names_used(each, path))) for each in tree.body]
    kept = {
        index
        for index, statement in enumerate(tree.body)
        if index < header or isinstance(statement, (ast.ClassDef, *_IMPORTS))
    }
    while True:
        used = {needed, *(name for index in kept for name in names[index][1])}
        if not (more := {i for i, (sets, _) in enumerate(names) if sets & used} - kept):
            break
        kept |= more
    return compile(ast.Module([tree.body[index] for index in sorted(kept)], []), path, "exec")


def _names_set(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            yield name
        case ast.alias(name=name, asname=alias):
            yield alias or name.partition(".")[0]
        case (
            ast.Name(id=name, ctx=ast.Store())
            | ast.Subscript(value=ast.Name(id=name), ctx=ast.Store())
        ):
            yield name
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _names_set(child)


def _names_used(statement: ast.stmt, path: Path) -> Iterator[str]:
    """The global ones only, which the compiler knows how to tell from a function's own."""
    codes = [compile(ast.Module([statement], []), path, "exec", dont_inherit=True)]
    for code in codes:
        codes += [item for item in code.co_consts if isinstance(item, CodeType)]
        for instruction in dis.get_instructions(code):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                yield instruction.argval

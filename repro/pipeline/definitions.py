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
    tree.body = [inner for each in tree.body for inner in _unguarded(each)]
    # What comes before an import may be what makes it work, as a change to sys.path does.
    first_class = next((i for i, s in enumerate(tree.body) if isinstance(s, ast.ClassDef)), 0)
    header = max((i for i in range(first_class) if isinstance(tree.body[i], _IMPORTS)), default=0)
    names = [(set(_names_set(each)), set(_names_used(each, path))) for each in tree.body]
    assigned = {
        name
        for statement, (sets, _) in zip(tree.body, names, strict=True)
        for name in sets
        if isinstance(statement, ast.Assign | ast.AnnAssign)
    }
    kept = {
        index
        for index, statement in enumerate(tree.body)
        if index < header or _is_a_definition(statement)
    }
    while True:
        used = {needed, *(name for index in kept for name in names[index][1])}
        more = {index for index, (sets, _) in enumerate(names) if sets & used}
        # A change to what is used, such as `TABLE.update(...)`, if it draws in nothing else.
        absent = {name for i, (sets, _) in enumerate(names) if i not in kept for name in sets}
        more |= {
            index
            for index, statement in enumerate(tree.body)
            if _name_changed(statement) in used & assigned and not names[index][1] & absent
        }
        if more <= kept:
            break
        kept |= more
    return compile(ast.Module([tree.body[index] for index in sorted(kept)], []), path, "exec")


def _unguarded(statement: ast.stmt) -> list[ast.stmt]:
    """The body of `if __name__ == "__main__"`, if there are classes in it."""
    match statement:
        case ast.If(test=ast.Compare(left=ast.Name(id="__name__")), body=body):
            return body if any(isinstance(each, ast.ClassDef) for each in body) else []
    return [statement]


def _is_a_definition(statement: ast.stmt) -> bool:
    match statement:
        case ast.Assign(value=ast.Call(func=ast.Name(id="Dialect"))):
            return True
    return isinstance(statement, (ast.ClassDef, *_IMPORTS))


def _name_changed(statement: ast.stmt) -> str | None:
    match statement:
        case (
            ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name))))
            | ast.Assign(targets=[ast.Attribute(value=ast.Name(id=name))])
        ):
            return name
    return None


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

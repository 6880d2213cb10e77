"""`--load`: import a user's module or file, and register the passes and dialects in it.

A script that does its work as it is imported can be loaded for its classes alone. Then only the
statements that those classes need are run.
"""

import ast
import contextlib
import dis
import importlib
import importlib.util
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator, MutableMapping
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from xdsl.context import Context
from xdsl.ir import Dialect
from xdsl.passes import ModulePass
from xdsl.universe import Universe

from repro.compat.contexts import added_by, offer_dialect, replace_dialect
from repro.errors import ReproError
from repro.pipeline.options import pass_name
from repro.system.origins import (
    CLASSES_ONLY,
    LOADED_AS,
    UNSAVED,
    is_from_xdsl,
    names_a_file,
    script_path,
)

_IMPORTS = (ast.Import, ast.ImportFrom)
_CLASS_NAME = re.compile(r"_?[A-Z]\w*[a-z]\w*")
_WORDS_FOR_WORK = {"apply", "check", "compile", "main", "run", "test"}


def load_user_code(
    source: str, ctx: Context, passes: MutableMapping[str, Callable[[], type[ModulePass]]]
) -> ModuleType:
    """Import `source`, and add its dialects to `ctx` and its passes to `passes`."""
    module = import_source(source)
    for item in list(vars(module).values()):
        if isinstance(item, Universe):
            passes.update(added_by(item, "passes"))
            for name, factory in added_by(item, "dialects").items():
                offer_dialect(ctx, name, factory)
        elif isinstance(item, Dialect):
            add_own_dialect(ctx, item)
        elif _is_pass(item) and (item.__module__ == module.__name__ or not is_from_xdsl(item)):
            passes[pass_name(item)] = _constant(item)
    return module


def add_own_dialect(ctx: Context, dialect: Dialect) -> None:
    """Does nothing for one of xDSL's dialects, which a user's module has only imported."""
    if not all(map(is_from_xdsl, [*dialect.operations, *dialect.attributes])):
        replace_dialect(ctx, dialect)


def _is_pass(item: object) -> bool:
    return isinstance(item, type) and issubclass(item, ModulePass) and not inspect.isabstract(item)


def _constant(cls: type[ModulePass]) -> Callable[[], type[ModulePass]]:
    return lambda: cls


def import_source(source: str, needed: str | None = None) -> ModuleType:
    """Import a module or a file. `needed` is defined even if only a script's classes are loaded."""
    suffix = CLASSES_ONLY if source.endswith(CLASSES_ONLY) else ""
    path = Path(os.path.expanduser(source.removesuffix(suffix)))
    is_file = names_a_file(source)
    if source == UNSAVED:
        raise ReproError("--load cannot reach another program's __main__: give it a file")
    # The commands that we print take --load from the reproducer, which could name itself there.
    if is_file and path.suffix == ".mlir":
        raise ReproError(f"cannot load '{source}': it is IR, not a Python file")
    if is_file and not path.is_file():
        raise ReproError(f"cannot load '{source}': no such file")
    # The folder goes last, so that a script named repro.py or the like shadows nothing.
    folder = os.path.abspath(path.parent if is_file else os.curdir)
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        code = definitions_in(path.resolve(), needed) if suffix else None
        with no_command_line(str(path)):
            module = (
                _import_file(path.resolve(), code) if is_file else importlib.import_module(source)
            )
    except (Exception, SystemExit) as error:
        raise ReproError(f"cannot load '{source}': {type(error).__name__}: {error}") from error
    setattr(module, LOADED_AS, script_path(str(path)) + suffix if is_file else source)
    return module


@contextlib.contextmanager
def no_command_line(program: str) -> Iterator[None]:
    """The user's code would take our arguments for its own, and might write to a file in them."""
    ours, sys.argv = sys.argv, [program]
    try:
        yield
    finally:
        sys.argv = ours


def _import_file(path: Path, code: CodeType | None) -> ModuleType:
    name = path.stem
    while name in sys.modules:
        if getattr(sys.modules[name], "__file__", None) == str(path):
            return sys.modules[name]
        name += "_"
    # A script need not end in .py.
    loader = SourceFileLoader(name, str(path)) if code or not path.suffix else None
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    if spec is None or spec.loader is None:
        raise ImportError("not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        if code:
            exec(code, vars(module))
        else:
            spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def definitions_in(path: Path, needed: str | None = None) -> CodeType:
    """A script cut down to its imports, its classes, `needed`, and what sets the names they use.

    The statements that register a class stay too, as one pass may look another up by its name.
    """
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
        # Keep `TABLE.update(...)` too, if `TABLE` is used and the call needs nothing left out.
        absent = {name for i, (sets, _) in enumerate(names) if i not in kept for name in sets}
        more |= {
            index
            for index, statement in enumerate(tree.body)
            if _name_changed(statement) in used & assigned and not names[index][1] & absent
        }
        # A function of the script's own is taken to register only if it uses such a table.
        absent -= {
            statement.name
            for statement, (_, uses) in zip(tree.body, names, strict=True)
            if isinstance(statement, ast.FunctionDef) and uses & used & assigned
        }
        more |= {
            index
            for index, statement in enumerate(tree.body)
            if classes_registered_by(statement) and not names[index][1] & (absent - names[index][0])
        }
        if more <= kept:
            break
        kept |= more
    return compile(ast.Module([tree.body[index] for index in sorted(kept)], []), path, "exec")


def guarded_statements(statement: ast.stmt) -> list[ast.stmt] | None:
    """The body of `if __name__ == "__main__"`, or None for any other statement."""
    match statement:
        case ast.If(test=ast.Compare(left=ast.Name(id="__name__")), body=body):
            return body
    return None


def _unguarded(statement: ast.stmt) -> list[ast.stmt]:
    """Replaces the main guard by its body if that defines or registers a class, or by nothing."""
    if (body := guarded_statements(statement)) is None:
        return [statement]
    is_needed = any(isinstance(each, ast.ClassDef) or classes_registered_by(each) for each in body)
    return body if is_needed else []


def classes_registered_by(statement: ast.stmt) -> set[str]:
    """The names of the classes that it hands to a table, or to a call that takes nothing else.

    This goes by its looks: `enrol(Mine)`, `add("mine", lambda: Mine)`, `TABLE["mine"] = Mine`, or a
    loop that does so for `(Mine, Other)`.
    """
    match statement:
        case ast.Expr(ast.Call() as call) | ast.Assign(value=ast.Call() as call):
            words = re.split(r"\W|_", ast.unparse(call.func))
            if _WORDS_FOR_WORK & set(words):
                return set()
            given = [*call.args, *(keyword.value for keyword in call.keywords)]
        case ast.Assign([ast.Subscript()], value):
            given = [value]
        case ast.For(ast.Name(variable), ast.Tuple(given) | ast.List(given), [only]):
            # Put a class in the place of the variable, to see whether the body would register it.
            text = re.sub(rf"\b{variable}\b", "Each", ast.unparse(only))
            if not classes_registered_by(ast.parse(text).body[0]):
                return set()
        case _:
            return set()
    names = set()
    for argument in given:
        match argument.body if isinstance(argument, ast.Lambda) else argument:
            case ast.Name(name) | ast.Attribute(attr=name) if _CLASS_NAME.fullmatch(name):
                names.add(name)
            case ast.Constant(str(text)) if re.fullmatch(r"[\w-]+", text):
                pass
            case ast.Attribute(attr="name"):
                pass
            case _:
                return set()
    return names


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
    """The global names that it reads. Compiling it tells those from a function's local names."""
    codes = [compile(ast.Module([statement], []), path, "exec", dont_inherit=True)]
    for code in codes:
        codes += [item for item in code.co_consts if isinstance(item, CodeType)]
        for instruction in dis.get_instructions(code):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                yield instruction.argval

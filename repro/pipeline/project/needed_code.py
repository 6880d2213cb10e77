"""Which of the user's code a replay needs. This reads its source, and imports nothing.

A script that does its work as it is imported can be loaded for its classes alone. Then only the
statements that those classes need are run.
"""

import ast
import contextlib
import dis
import functools
import importlib.util
import linecache
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType

from xdsl.passes import ModulePass

from repro.compat.passes import unguarded
from repro.system.origins import (
    CLASSES_ONLY,
    is_from_xdsl,
    names_a_file,
    origin_of,
    origin_of_module,
)

# An indented import may never be run, so it does not count.
_IMPORT = re.compile(r"^(?:import ([\w.]+)|from ([\w.]+) import ([\w, ]*))", re.MULTILINE)
_LONG_STRING = re.compile(r"(\"{3}|'{3}).*?\1", re.DOTALL)
_OFFERS_MORE = re.compile(r"REPRO_REDUCTIONS|Universe\(")
_IMPORTS = (ast.Import, ast.ImportFrom)
_CLASS_NAME = re.compile(r"_?[A-Z][^\Wa-z]*+[a-z]\w*")
_WORDS_FOR_WORK = {"apply", "check", "compile", "main", "run", "test"}


@functools.lru_cache(maxsize=256)
def origins_for(cls: type[ModulePass]) -> tuple[str, ...]:
    """For a pass that another pass looks up: the code that defines it, and that registers it."""
    if is_from_xdsl(cls := unguarded(cls)) or cls.__module__.startswith("repro."):
        return ()
    origins, handles = [origin_of(cls)], {cls.__name__, *cls.__module__.split(".")}
    for name, module in list(sys.modules.items()):
        # Touching a module of another type may load it.
        is_near = type(module) is ModuleType and any(each in vars(module) for each in handles)
        if not is_near or cls.__name__ not in (source := _source(name)):
            continue
        body = ast.parse(source).body
        guarded = [inner for each in body for inner in _guarded_statements(each) or ()]
        if name == "__main__" and any(cls.__name__ in _classes_registered_by(s) for s in guarded):
            origin = origin_of_module(name).removesuffix(CLASSES_ONLY)
            origins.append(origin + CLASSES_ONLY if names_a_file(origin) else origin)
        elif any(cls.__name__ in _classes_registered_by(statement) for statement in body):
            origins.append(origin_of_module(name))
    return tuple(dict.fromkeys(origins))


@functools.lru_cache(maxsize=64)
def imported_by_others(given: tuple[str, ...], origins: tuple[str, ...]) -> tuple[str, ...]:
    """The origins that need no `--load`, as one of `given` or of the other origins imports them."""
    modules = {source: name for source in (*given, *origins) if (name := module_name(source))}
    packages = {name.partition(".")[0] for name in modules.values()}
    imports = functools.cache(lambda source: _all_imports(modules[source], packages))
    kept = dict(modules)
    for origin, name in reversed(modules.items()):
        # Loading a file also puts its folder on the path, which the importer may rely on.
        others = (
            other
            for other in kept
            if other != origin
            and (not names_a_file(origin) or os.path.dirname(origin) == os.path.dirname(other))
        )
        is_imported = origin not in given and any(name in imports(other) for other in others)
        if is_imported and not _OFFERS_MORE.search(_source(name)):
            del kept[origin]
    return tuple(origin for origin in modules if origin not in kept)


def module_name(origin: str) -> str | None:
    """The name in `sys.modules` of an origin that has been imported."""
    plain = origin.removesuffix(CLASSES_ONLY)
    for name in (plain, Path(plain).stem, "__main__"):
        if name in sys.modules and origin_of_module(name).removesuffix(CLASSES_ONLY) == plain:
            return name
    return None


def _all_imports(start: str, packages: set[str]) -> set[str]:
    """The modules of `packages` that are sure to be imported along with the module `start`."""
    found, waiting = set(), [start]
    while waiting:
        name = waiting.pop()
        if name in found or name not in sys.modules or name.partition(".")[0] not in packages:
            continue
        found.add(name)
        waiting.append(name.rpartition(".")[0])
        package = getattr(sys.modules[name], "__package__", None)
        for plain, source, members in _IMPORT.findall(_LONG_STRING.sub("", _source(name))):
            with contextlib.suppress(ImportError):  # For a relative import outside a package.
                base = importlib.util.resolve_name(plain or source, package)
                waiting += [base, *(f"{base}.{each.strip()}" for each in members.split(","))]
    return found - {start}


def _source(name: str) -> str:
    return "".join(linecache.getlines(getattr(sys.modules[name], "__file__", None) or ""))


def definitions_in(path: Path, needed: str | None = None) -> CodeType:
    """A script cut down to its imports, its classes, `needed`, and what sets the names they use.

    The statements that register a class stay too, as one pass may look another up by its name.
    """
    body = [inner for each in ast.parse(path.read_bytes(), path).body for inner in _unguarded(each)]
    sets = {each: set(_names_set(each)) for each in body}
    uses = {each: set(_names_used(each, path)) for each in body}
    assignments = [each for each in body if isinstance(each, ast.Assign | ast.AnnAssign)]
    functions = [each for each in body if isinstance(each, ast.FunctionDef)]
    registrations = list(filter(_classes_registered_by, body))
    # What comes before an import may be what makes it work, as a change to sys.path does.
    first_class = next((i for i, each in enumerate(body) if isinstance(each, ast.ClassDef)), 0)
    header = max((i for i in range(first_class) if isinstance(body[i], _IMPORTS)), default=0)
    kept = {*body[:header], *filter(_is_a_definition, body)}
    while True:
        used = {needed, *(name for each in kept for name in uses[each])}
        absent = {name for each in body if each not in kept for name in sets[each]}
        tables = {name for each in assignments for name in sets[each] & used}
        more = {each for each in body if sets[each] & used}
        # Keep `TABLE.update(...)` too, if `TABLE` is used and the call needs nothing left out.
        more |= {each for each in body if _name_changed(each) in tables and not uses[each] & absent}
        # A function of the script's own is taken to register only if it uses such a table.
        absent -= {each.name for each in functions if uses[each] & tables}
        more |= {each for each in registrations if not uses[each] & (absent - sets[each])}
        if more <= kept:
            return compile(ast.Module([each for each in body if each in kept], []), path, "exec")
        kept |= more


def _guarded_statements(statement: ast.stmt) -> list[ast.stmt] | None:
    """The body of `if __name__ == "__main__"`, or None for any other statement."""
    match statement:
        case ast.If(test=ast.Compare(left=ast.Name(id="__name__")), body=body):
            return body
    return None


def _unguarded(statement: ast.stmt) -> list[ast.stmt]:
    """Replaces the main guard by its body if that defines or registers a class, or by nothing."""
    if (body := _guarded_statements(statement)) is None:
        return [statement]
    is_needed = any(isinstance(each, ast.ClassDef) or _classes_registered_by(each) for each in body)
    return body if is_needed else []


def _classes_registered_by(statement: ast.stmt) -> set[str]:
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
            if not _classes_registered_by(ast.parse(text).body[0]):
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

"""Rules for the source that import-linter, which checks the order of the rooms, cannot state."""

import argparse
import ast
import collections
import graphlib
import re
import threading
from pathlib import Path

import pytest
import xdsl

from repro.compat.relied_on import INTERPRETER_NAMES, NAMES
from support.tools import ROOT

PRIVATE = re.compile(r"_[A-Za-z]\w*")
RELIED_ON = {name for names in NAMES.values() for name in names.split()} | {*INTERPRETER_NAMES}
OF_PYTHON = {
    *("_exit", "_getframe", "_current_frames", "_clear", "_run_exitfuncs", "_value_"),
    *("_registry", "_registered_with_atexit"),
    *dir(collections.namedtuple("Sample", "")),
    *dir(argparse.ArgumentParser()),
    *dir(threading),
}


SOURCES = {
    ".".join(path.relative_to(base).with_suffix("").parts).removesuffix(".__init__"): path
    for base, pattern in (
        (ROOT, "repro/**/*.py"),
        (ROOT, "pytest_repro.py"),
        (ROOT / "passes", "**/*.py"),
    )
    for path in base.glob(pattern)
}


@pytest.fixture(scope="module")
def trees():
    return {module: ast.parse(path.read_text()) for module, path in SOURCES.items()}


@pytest.fixture(scope="module")
def of_xdsl():
    """The private names of xDSL's core: its IR, parser, printer, rewriter and driver."""
    root = Path(xdsl.__file__).parent
    files = [*root.glob("*.py"), *root.glob("ir/*.py"), *root.glob("parser/*.py")]
    files += root.glob("utils/*lexer.py")
    return {name for file in files for name in defined(ast.parse(file.read_text()))}


def room(module):
    return ".".join(module.split(".")[: 2 if module.startswith("repro.") else 1])


def is_self(node):
    return isinstance(node, ast.Name) and node.id in ("self", "cls")


def defined(tree):
    for node in ast.walk(tree):
        match node:
            case (
                ast.FunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.Name(id=name, ctx=ast.Store())
                | ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store())
            ) if PRIVATE.fullmatch(name):
                yield name


def used(tree):
    """Each private member or import: its name, its line, and whether it is reached by `self`."""
    for node in ast.walk(tree):
        match node:
            case (
                ast.Attribute(value=owner, attr=name)
                | ast.Call(
                    func=ast.Name(id="getattr" | "hasattr" | "setattr" | "delattr"),
                    args=[owner, ast.Constant(value=str(name)), *_],
                )
                | ast.Subscript(value=owner, slice=ast.Constant(value=str(name)))
            ) if PRIVATE.fullmatch(name):
                yield name, node.lineno, is_self(owner)
            case ast.alias(name=name) if PRIVATE.fullmatch(name):
                yield name, node.lineno, False


def overridden(tree):
    """The private methods and fields of classes that derive from one of xDSL's."""
    imported = {
        alias.asname or alias.name
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module.startswith(("xdsl", "repro.compat"))
        for alias in node.names
    }
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef) and imported & set(map(ast.unparse, node.bases)):
            yield from ((name, node.lineno, False) for name in defined(node))


def trespasses(trees, of_xdsl):
    own = collections.defaultdict(set)
    for module, tree in trees.items():
        own[room(module)].update(defined(tree))
    for module, tree in trees.items():
        in_compat = room(module) == "repro.compat"
        overrides = (use for use in overridden(tree) if use[0] in of_xdsl)
        for name, line, by_self in (*used(tree), *overrides):
            is_own = name in own[room(module)]
            if name in of_xdsl and not (is_own and by_self):
                if not in_compat:
                    yield f"{module}:{line}: {name} is xDSL's, so it belongs in compat/"
                elif name not in RELIED_ON:
                    yield f"{module}:{line}: {name} is xDSL's, so list it in compat/relied_on.py"
            elif not is_own and name not in (OF_PYTHON | RELIED_ON if in_compat else OF_PYTHON):
                yield f"{module}:{line}: {name} is private to another room or package"


def circle(trees):
    """Imports inside functions count too. Importing a submodule is not importing its package."""
    imports = {module: set() for module in trees}
    for module, tree in trees.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                imports[module].update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                imports[module].update(name if name in trees else node.module for name in names)
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


BELOW_THE_MIDDLE_LAYER = (
    *("os.fork", "os.forkpty", "os.pipe", "os.pipe2", "os.popen", "os.system", "os.posix_spawn"),
    *("subprocess", "multiprocessing", "repro.run.events"),
    "repro.system.child",
)


def outside_names(tree):
    """The full name and the line of each import, and of each attribute of what was imported."""
    imported = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                imported[alias.asname or alias.name] = prefix + alias.name
                yield prefix + alias.name, node.lineno
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and (owner := imported.get(ast.unparse(node.value))):
            yield f"{owner}.{node.attr}", node.lineno


def classes_asked_about(tree):
    """The text and the line of each class that a value is tested for."""
    for node in ast.walk(tree):
        match node:
            case (
                ast.Call(func=ast.Name(id="isinstance" | "issubclass"), args=[_, classes])
                | ast.MatchClass(cls=classes)
                | ast.Compare(left=ast.Call(func=ast.Name(id="type")), comparators=[classes])
            ):
                yield ast.unparse(classes), node.lineno


def bypasses(tree):
    """Each place where a command does by hand what a `Case` or its backend should do for it."""
    for name, line in outside_names(tree):
        if any(f"{name}.".startswith(f"{banned}.") for banned in BELOW_THE_MIDDLE_LAYER):
            yield f"{line}: uses {name}"
    for classes, line in classes_asked_about(tree):
        if re.search(r"Backend\b", classes):
            yield f"{line}: asks which backend it has"


def test_private_names_stay_in_their_rooms(trees, of_xdsl):
    found = list(trespasses(trees, of_xdsl))
    assert not found, "\n".join(found)


def test_commands_are_built_on_the_middle_layer(trees):
    commands = ["repro.cli.commands", *(name for name in trees if room(name) == "repro.triage")]
    found = [f"{name}:{bypass}" for name in commands for bypass in bypasses(trees[name])]
    assert not found, "\n".join(found)


def test_there_is_no_circle_of_imports(trees):
    assert circle(trees) is None


@pytest.mark.parametrize(
    ("module", "source", "complaint"),
    [
        ("repro.ir.a", "op._next_op", "belongs in compat"),
        ("repro.ir.a", "self._name = value._name", "belongs in compat"),
        ("repro.ir.a", "getattr(op, '_operands')", "belongs in compat"),
        ("repro.ir.a", "from xdsl.xdsl_opt_main import _empty_post_init", "belongs in compat"),
        (
            "repro.ir.a",
            "from xdsl.parser import Parser\nclass P(Parser):\n def _parse_block(self): ...",
            "belongs in compat",
        ),
        ("repro.compat.a", "op._prev_op", "list it"),
        ("repro.cli.a", "manager._secret", "another room"),
        ("repro.cli.a", "from repro.run.b import _secret", "another room"),
    ],
)
def test_a_trespass_is_noticed(module, source, complaint, of_xdsl):
    trees = {module: ast.parse(source), "repro.run.b": ast.parse("_secret = 1")}
    [found] = trespasses(trees, of_xdsl)
    assert complaint in found


def test_a_circle_is_noticed():
    sources = {"p.a": "from p import b", "p.b": "def f():\n from p.a import g"}
    assert circle({name: ast.parse(text) for name, text in sources.items()}) is not None


@pytest.mark.parametrize(
    "source",
    [
        "import os\nos.fork()",
        "import os as system\nsystem.pipe()",
        "from os import fork",
        "def f():\n import subprocess",
        "from repro.run import events",
        "from repro.system.child import Send",
        "isinstance(case.backend, XdslBackend | None)",
        "type(backend) is tool.ToolBackend",
        "match backend:\n case ToolBackend(): pass",
    ],
)
def test_a_bypass_of_the_middle_layer_is_noticed(source):
    assert len(list(bypasses(ast.parse(source)))) == 1

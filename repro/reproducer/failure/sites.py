"""The places in Python code that a failure went through: whose code each one is, which statement
stands there, and which passes they belong to. They come from a traceback or a dead process's stack.
"""

import ast
import contextlib
import functools
import itertools
import linecache
import os
import re
from collections.abc import Iterator, Sequence
from operator import is_not
from types import CodeType, FrameType, TracebackType
from typing import NamedTuple

from xdsl.passes import ModulePass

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
_DEF = re.compile(r"([ \t]*)(async\s+)?def\s")
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases", "decorator_list")
_NOT_MEANING = ("ctx", "kind", "type_comment")
_CALLS_ITS_OWN_APPLY = re.compile(r"super\(|\bself\.apply\(|\.apply\(self,")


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
        """The statement here, without layout or comments. Empty if there is no source.

        Of a statement that has a block, such as `if`, only the head is taken.
        """
        kinds = (ast.stmt, ast.Lambda) if self.in_lambda else (ast.stmt,)
        for tree, shift in _trees(linecache.getlines(self.file), self.line):
            around = [
                node
                for node in ast.walk(tree)
                if isinstance(node, kinds) and _covers(node, self.line - shift, self.column)
            ]
            if around:
                return " ".join(_words(around[-1]))
        return self.source()

    def is_ours(self) -> bool:
        return is_our_file(self.file)

    def is_pythons(self) -> bool:
        return self.file.startswith(_PYTHON_LIBRARY) and "-packages" not in self.file

    def is_shared(self) -> bool:
        """In code that every pass goes through, and so says nothing about this one."""
        return (
            self.is_pythons()
            or self.file[:1] == "<"
            or is_in_library(self.file)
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
        if called.function == "apply" and is_in_library(caller.file):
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
    first_line, column = _position(code, entry.tb_lasti)
    function = _NAMELESS_INNER.sub("", code.co_qualname)
    column = column if first_line == line else None
    return Site(code.co_filename, line, function, column, code.co_name == "<lambda>")


@functools.lru_cache(maxsize=256)
def _position(code: CodeType, offset: int) -> tuple[int | None, int | None]:
    """The line and the column. Finding them is slow, and one diagnosis asks several times."""
    # There is one position for each two bytes of code.
    positions = itertools.islice(code.co_positions(), max(offset, 0) // 2, None)
    line, _, column, _ = next(positions, (None,) * 4)
    return line, column


def _unescaped(text: str) -> str:
    """`faulthandler` writes a character that is not ASCII as an escape."""
    return _DUMPED_CHARACTER.sub(lambda found: chr(int(found[0][2:], 16)), text)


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


def passes_in(error: BaseException, outer: ModulePass | None) -> list[ModulePass]:
    """The passes other than `outer` that `error` came out of, outermost first.

    A pass may catch an inner pass's error and raise its own from it, so causes count too.
    """
    chain, frames = [error], frames_of(error)
    while (cause := chain[-1].__cause__) is not None and not any(cause is e for e in chain):
        chain.append(cause)
        earlier = frames_of(cause)
        # If the frame that caught the cause went on to call another pass, that is what failed.
        if earlier and earlier[0] in frames:
            called_since = itertools.takewhile(
                functools.partial(is_not, earlier[0]), reversed(frames)
            )
            if any(_pass_of(frame) is not None for frame in called_since):
                break
        frames += earlier
    # By identity, as a pass that calls `super().apply` has several frames.
    found = {id(each): each for each in map(_pass_of, frames) if each is not None}
    return [each for each in found.values() if each is not outer]


def _pass_of(frame: FrameType) -> ModulePass | None:
    code = frame.f_code
    if code.co_name != "apply" or not code.co_argcount:
        return None
    held = frame.f_locals.get(code.co_varnames[0])
    return held if is_a_pass(held) else None


def is_a_pass(applied: object) -> bool:
    """False for a `PassPipeline` or an anchored step, which only hold passes."""
    return issubclass(type(applied), ModulePass) and type(applied) is not anchors.StepAsPass


def pass_names_in_dump(sites: Sequence[Site]) -> tuple[str, ...]:
    """As `passes_in`, for the frames of a step.

    A dump names no classes, so this reads the source. It leaves out a pass that it cannot name.
    """
    applies = [
        site
        for caller, site in zip([None, *sites], sites, strict=False)
        if site.function == "apply"
        and not site.file.endswith("xdsl/passes.py")
        and not (caller and _CALLS_ITS_OWN_APPLY.search(caller.source()))
    ]
    return tuple(filter(None, map(_pass_name_at, dict.fromkeys(applies[1:]))))


def _pass_name_at(site: Site) -> str | None:
    tree = _parse("".join(linecache.getlines(site.file)))
    classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)] if tree else []
    around = [each for each in classes if each.lineno <= site.line <= (each.end_lineno or 0)]
    if not around:
        return None
    # Other classes may also have a `name` and an `apply`.
    owner = around[-1]
    if "pass" not in " ".join([owner.name, *map(ast.unparse, owner.bases)]).lower():
        return None
    # The pass that is running may be a subclass that inherits this `apply`, and has another name.
    for heir in (each for each in classes if owner.name in map(ast.unparse, each.bases)):
        if not any(isinstance(f, ast.FunctionDef) and f.name == "apply" for f in heir.body):
            return None
    for statement in owner.body:
        match statement:
            case ast.Assign([ast.Name("name")], ast.Constant(str(name))) | ast.AnnAssign(
                ast.Name("name"), value=ast.Constant(str(name))
            ):
                return name
    return None

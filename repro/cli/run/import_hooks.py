"""Copied beside our `sitecustomize`, which calls `install` as each Python of the program starts.

Until the program imports xDSL or MLIR's bindings it imports nothing and does nothing, so it must
also suit Python 3.6. In that folder, `package` is a link to the package `repro`.
"""

import os
import sys
from time import monotonic as _monotonic  # Taken now, as a test may replace the clock.

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Our modules cannot be imported yet to ask them for their names, so a test checks these.
APPLY_HOOK = "repro.compat.patches.apply_hook"
ENTRY_MODULES = ("repro.run.manager", "repro.cli.opt.mixin", "repro.run.capture.capture_all")
"""A program that uses this package runs its passes through one of these."""

_ANY_BINDINGS = "*._mlir_libs"
"""Each copy of MLIR's Python bindings keeps its extension modules in a package of this name."""
_POSITION_OF_ENV = 11
"""Among the arguments of `Popen.__init__`."""
_FOLDER = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = os.path.realpath(os.path.join(_FOLDER, "package"))
_started = set()  # type: set[str]
_members = []  # type: list[Any]


class _AfterImport:
    """A finder that calls a function once the module of that name has been imported."""

    def __init__(self, actions: "dict[str, Callable[[Any], object]]") -> None:
        self._actions = actions
        self._finding = set()  # type: set[str]
        self._seen = set()  # type: set[str]

    def go_first(self) -> None:
        """Get ahead of the other finders, and act on what was imported without this one."""
        sys.meta_path[:] = [self, *(finder for finder in sys.meta_path if finder is not self)]
        for name, action in self._actions.items():
            if name in sys.modules and name not in self._seen:
                self._seen.add(name)
                _attempt(action, sys.modules[name])

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        action = self._actions.get(name) or self._actions.get("*." + name.rpartition(".")[2])
        if action is None or name in self._finding:
            return None
        import importlib.util

        self._finding.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._finding.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            self._seen.add(name)
            spec.loader = _Loader(spec.loader, action)  # type: ignore[assignment]
        return spec


class _Loader:
    """Wraps a module's real loader, to call `action` once the module has run."""

    def __init__(self, loader: "Any", action: "Callable[[Any], object]") -> None:
        self._loader, self._action = loader, action

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        try:
            self._loader.exec_module(module)
        except BaseException as error:
            _hide_our_frame(error)
            raise
        _attempt(self._action, module)


class _PytestPlugin:
    """Tells the spool how each test ended. The program's pytest may not have our own plug-in."""

    def pytest_load_initial_conftests(self) -> None:
        # pytest has just put a finder in front, which takes each package that has a plug-in.
        _finder.go_first()

    def pytest_runtest_logreport(self, report: "Any") -> None:
        if report.failed or report.when == "teardown":
            line = str(_monotonic()) + " " + report.nodeid
            _tell("failed" if report.failed else "ended", line)


def _hide_our_frame(error: BaseException) -> None:
    """Call this before a bare `raise`, so that the traceback is as it would be without us."""
    BaseException.with_traceback(error, getattr(error.__traceback__, "tb_next", None))


def _tell(entry: str, line: str) -> None:
    """Add a line to an entry of the spool."""
    if __package__:  # This is not the copy, but the original, which our pytest plug-in imports.
        return
    try:
        with open(os.path.join(_FOLDER, entry), "ab") as stream:
            stream.write((line + "\n").encode(errors="replace"))
    except OSError:
        pass


def _wrap(
    owner: "Any",
    name: str,
    before: "Callable[..., object] | None" = None,
    after: "Callable[..., object] | None" = None,
) -> "Callable[[], None]":
    """Call `before` or `after` with the arguments and options of each call. Returns the undoing."""
    import functools

    function = getattr(owner, name)

    @functools.wraps(function)
    def wrapper(*args: "Any", **options: "Any") -> "Any":
        if before:
            _attempt(before, args, options)
        try:
            result = function(*args, **options)
        except BaseException as error:
            _hide_our_frame(error)
            raise
        if after:
            _attempt(after, args, options)
        return result

    setattr(owner, name, wrapper)
    return lambda: setattr(owner, name, function) if getattr(owner, name) is wrapper else None


def _attempt(action: "Callable[..., object]", *arguments: "Any") -> None:
    """Leave any error in the spool for `repro run` to report, and let the program go on."""
    try:
        action(*arguments)
    except Exception as error:
        line = " ".join([sys.executable + ":", type(error).__name__ + ":", *str(error).split()])
        _tell("problems", line)


def _import_ours(name: str, file: str) -> "Any":
    """Import by path, as this package may not be installed in the program's environment."""
    import importlib.util

    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, os.path.join(_PACKAGE, file))
        assert spec is not None
        assert spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _wrap_passes(_: "Any") -> None:
    """Hook every pass now, and import the rest of this package when one is first applied."""
    import threading

    hook = _import_ours(APPLY_HOOK, os.path.join(*APPLY_HOOK.split(".")[1:]) + ".py")
    locks = {}  # type: dict[int, Any]
    tried = []  # type: list[bool]

    def start() -> None:
        _import_ours("repro", "__init__.py")
        _start_capture(None)

    def observe_the_first_call(*call: "Any") -> "Any":
        # Other threads wait here for the imports. A forked child has a lock of its own.
        with locks.setdefault(os.getpid(), threading.RLock()):
            if not tried:
                tried.append(True)
                _attempt(start)
        has_started = hook.watchers.observer is not observe_the_first_call
        return hook.watchers.observe(*call) if has_started else None

    hook.install(observe_the_first_call)
    _note_exit_codes()


def _note_exit_codes() -> None:
    """This cannot wait for a failure, as `sys.exit(main())` looks `exit` up before `main` runs."""
    import builtins
    import functools

    def note(args: "Any", options: "Any") -> None:
        for member in _members:
            member.exit_watcher.note_exit([*args, *options.values(), None][0])

    shown_as = repr(sys.exit)
    _wrap(sys, "exit", note)

    class Exit:
        """Like a built-in, and unlike a function, it is not bound when a class holds it."""

        __call__ = staticmethod(sys.exit)

        def __reduce__(self) -> str:
            return "exit"

        def __repr__(self) -> str:
            return shown_as

    sys.exit = functools.update_wrapper(Exit(), sys.exit)
    if type(getattr(builtins, "exit", None)).__name__ == "Quitter":
        _wrap(type(builtins.exit), "__call__", lambda args, options: note(args[1:], options))


def _start_capture(_: "Any") -> None:
    """Runs once, though its own imports trigger it again."""
    if "xdsl" not in _started:
        _started.add("xdsl")
        from repro.cli.run.inside import start

        start(_member())


def _capture_bindings(_: "Any") -> None:
    if "bindings" not in _started:
        _started.add("bindings")
        _import_ours("repro", "__init__.py")
        from repro.cli.run.inside_bindings import start

        start(_member())
        _note_exit_codes()


def _member() -> "Any":
    from repro.cli.run.member import Member

    if not _members:
        _members.append(Member(_FOLDER))
    return _members[0]


def reach_children(folder: str) -> "Callable[[], None]":
    """Put `folder` on the PYTHONPATH of each child that lacks it, as those of lit do.

    Returns the function that undoes this.
    """
    import subprocess

    def add_the_folder(args: "Any", options: "dict[str, Any]") -> None:
        if len(args) > _POSITION_OF_ENV:
            return
        # Names may be bytes, and under `python -bb` it is an error to compare those with text.
        given = os.environ if options.get("env") is None else options["env"]
        env = {os.fsdecode(name): value for name, value in given.items()}
        path = os.fsdecode(env.get("PYTHONPATH", ""))
        if folder not in path.split(os.pathsep):
            options["env"] = dict(env, PYTHONPATH=os.pathsep.join(filter(None, [folder, path])))

    return _wrap(subprocess.Popen, "__init__", add_the_folder)


def _follow_tests(config: "Any") -> None:
    def register(args: "Any", _: "Any") -> None:
        args[0].register(_PytestPlugin())

    _wrap(config.PytestPluginManager, "__init__", after=register)


_finder = _AfterImport(
    {
        "xdsl.passes": _wrap_passes,
        **dict.fromkeys(ENTRY_MODULES, _start_capture),
        _ANY_BINDINGS: _capture_bindings,
        "subprocess": lambda _: reach_children(_FOLDER),
        # The command `pytest` may make its plug-in manager before it imports `pytest` itself.
        "_pytest.config": _follow_tests,
    }
)
install = _finder.go_first

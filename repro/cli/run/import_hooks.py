"""Copied beside our `sitecustomize`, which calls `install` as each Python of the program starts.

Until the program imports xDSL it imports nothing and does nothing, so it must also suit
Python 3.6. In that folder, `package` is a link to the package `repro`.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Our modules cannot be imported yet to ask them for their names, so a test checks these.
APPLY_HOOK = "repro.compat.patches.apply_hook"
ENTRY_MODULES = ("repro.run.manager", "repro.cli.opt.mixin", "repro.run.capture.capture_all")
"""A program that uses this package runs its passes through one of these."""

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = os.path.realpath(os.path.join(_FOLDER, "package"))
_started = []  # type: list[bool]


class _AfterImport:
    """A finder that calls a function once the module of that name has been imported."""

    def __init__(self, actions: "dict[str, Callable[[Any], None]]") -> None:
        self._actions = actions
        self._finding = set()  # type: set[str]

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name not in self._actions or name in self._finding:
            return None
        import importlib.util

        self._finding.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._finding.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec.loader, self._actions[name])  # type: ignore[assignment]
        return spec


class _Loader:
    """Wraps a module's real loader, to call `action` once the module has run."""

    def __init__(self, loader: "Any", action: "Callable[[Any], None]") -> None:
        self._loader, self._action = loader, action

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _attempt(self._action, module)


def _attempt(action: "Callable[..., None]", *arguments: "Any") -> None:
    """Leave any error in the spool for `repro run` to report, and let the program go on."""
    try:
        action(*arguments)
    except Exception as error:
        line = " ".join([sys.executable + ":", type(error).__name__ + ":", *str(error).split()])
        try:
            with open(os.path.join(_FOLDER, "problems"), "a", encoding="utf-8") as problems:
                problems.write(line + "\n")
        except (OSError, ValueError):
            pass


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
        has_started = hook.observer() is not observe_the_first_call
        return hook.observe(*call) if has_started else None

    hook.install(observe_the_first_call)


def _start_capture(_: "Any") -> None:
    """Runs once, though its own imports trigger it again."""
    if not _started:
        _started.append(True)
        from repro.cli.run.inside import start

        start(_FOLDER)


def _reach_children(subprocess: "Any") -> None:
    """Put our folder back on PYTHONPATH where a program, such as lit, gives a child its `env`."""
    import functools

    start_child = subprocess.Popen.__init__

    def add_our_folder(options: "dict[str, Any]") -> None:
        # Names may be bytes, and under `python -bb` it is an error to compare those with text.
        env = {os.fsdecode(name): value for name, value in options["env"].items()}
        given = os.fsdecode(env.get("PYTHONPATH", ""))
        if _FOLDER not in given.split(os.pathsep):
            options["env"] = dict(env, PYTHONPATH=os.pathsep.join(filter(None, [_FOLDER, given])))

    @functools.wraps(start_child)
    def __init__(self: "Any", *args: "Any", **options: "Any") -> None:
        if options.get("env") is not None:
            _attempt(add_our_folder, options)
        start_child(self, *args, **options)

    subprocess.Popen.__init__ = __init__


def install() -> None:
    actions = dict.fromkeys(ENTRY_MODULES, _start_capture)  # type: dict[str, Callable[[Any], None]]
    actions = {"xdsl.passes": _wrap_passes, **actions, "subprocess": _reach_children}
    for name in [name for name in actions if name in sys.modules]:
        _attempt(actions.pop(name), sys.modules[name])
    sys.meta_path.insert(0, _AfterImport(actions))

"""Wrap `PassManager.run` in each copy of the bindings, whether it is imported now or later.

A copy is known by its shape: every project builds it as `PACKAGE._mlir_libs._mlir`.
"""

import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from repro.run.capture.destinations import Request, each_once
from repro.system.fields import Frozen
from repro.system.guard import Guard

if TYPE_CHECKING:
    from repro.run.bindings.capture import BindingsRun

_LIBRARIES = "._mlir_libs"
_EXTENSION = f"{_LIBRARIES}._mlir.passmanager"


class Client(Frozen):
    """One party that wants the runs captured: `capture_all`, or `repro run`."""

    request: Callable[[], Request]
    """For the next run. The bindings cannot give a local reproducer, so `local` does nothing."""
    follow: Callable[["BindingsRun"], Callable[[], None]]
    """Called once the pending files are written. What it returns is called after the run."""
    python: str = "python"
    """How `--tool` is to name this Python."""


class _Finder:
    """Finds no module. It only hears that a package's `passmanager` is about to be imported."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        package, _, last = name.rpartition(".")
        if package and last == "passmanager":
            with Guard("look for MLIR's bindings"):
                if importlib.util.find_spec(package + _LIBRARIES):
                    importlib.import_module(package + _LIBRARIES)
                    _wrap_imported()


_finder = _Finder()
_clients: list[Client] = []
_wrapped: dict[Any, tuple[Any, Any]] = {}
"""For each class: its own `run`, and ours."""


def add(client: Client, *, first: bool = False) -> None:
    """If there are several clients, files record the `python` of the first."""
    _clients.insert(0 if first else len(_clients), client)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    _wrap_imported()


def remove(client: Client) -> None:
    """After the last one, the classes are as they were, unless others have patched them since."""
    _clients.remove(client)
    if not _clients:
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not _finder]
        for cls, (own, ours) in list(_wrapped.items()):
            if vars(cls)["run"] is ours:
                cls.run = own
                del _wrapped[cls]


def _wrap_imported() -> None:
    for name in [name for name in list(sys.modules) if name.endswith(_EXTENSION)]:
        with Guard("wrap a PassManager"):
            if (cls := sys.modules[name].PassManager) not in _wrapped:
                own = vars(cls)["run"]
                cls.run = ours = _captured(name.removesuffix(_EXTENSION), cls.run)
                _wrapped[cls] = own, ours


def _captured(package: str, method: Callable[..., Any]) -> Callable[..., Any]:
    # Imported only now, as most programs that are captured have no bindings.
    from repro.run.bindings.capture import BindingsRun

    @functools.wraps(method)
    def run(manager: Any, *args: Any, **kwargs: Any) -> Any:
        captured, endings, failure = None, [], None
        with Guard("begin to capture"):
            # Clients may name the same place, as two of `repro run` do if the program uses xDSL
            # too. Then the latest counts, as it does for xDSL's passes.
            if requests := each_once(client.request() for client in reversed(_clients)):
                op = args[0] if args else kwargs["operation"]
                captured = BindingsRun(package, _clients[0].python, manager, op, requests)
                endings = [client.follow(captured) for client in _clients]
        try:
            return method(manager, *args, **kwargs)
        except BaseException as error:
            # Take this frame out, so that the traceback looks as it does without the patch.
            if error.__traceback__ is not None:
                BaseException.with_traceback(error, error.__traceback__.tb_next)
            failure = error
            raise
        finally:
            if captured:
                with Guard("end a run"):
                    captured.end(failure)
            for ending in endings:
                with Guard("report the end of a run"):
                    ending()

    return run

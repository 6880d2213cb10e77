"""Wrap the `apply` of every pass, and of `PassPipeline`, so that calls to them can be observed.

This is the patch that `capture_all` asks for. It imports nothing of ours, because `repro run`
installs it in the middle of a program's `import xdsl`, when little of xDSL can be imported yet.
"""

import contextlib
import functools
import inspect
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from xdsl.passes import ModulePass, PassPipeline

Observer = Callable[[Any, tuple[Any, ...]], AbstractContextManager[object] | None]
"""Takes the pass or pipeline and the arguments. What it returns is entered around the call."""

_observer: Observer | None = None
_wrappers: weakref.WeakSet[Callable[..., Any]] = weakref.WeakSet()
_wrapped: weakref.WeakKeyDictionary[type, tuple[str, bool]] = weakref.WeakKeyDictionary()
"""The name of the method, and whether the class defined it itself."""
_NOTHING = contextlib.nullcontext()


def install(observer: Observer) -> None:
    global _observer
    was_installed, _observer = _observer is not None, observer
    if was_installed:
        return

    def init_subclass(cls: type, /, **options: Any) -> None:
        super(ModulePass, cls).__init_subclass__(**options)  # type: ignore[misc]
        _wrap(cls)

    ModulePass.__init_subclass__ = classmethod(init_subclass)  # type: ignore[assignment]
    classes: list[type] = [PassPipeline, ModulePass]
    for cls in classes:
        _wrap(cls)
        classes += cls.__subclasses__() if cls is not PassPipeline else []


def observer() -> Observer | None:
    return _observer


def observe(applied: Any, arguments: tuple[Any, ...]) -> AbstractContextManager[object] | None:
    return _observer(applied, arguments) if _observer else None


def uninstall() -> None:
    global _observer
    _observer = None
    del ModulePass.__init_subclass__
    for cls, (name, was_its_own) in list(_wrapped.items()):
        wrapper: Any = vars(cls).get(name)
        # A test may have patched the method in its turn. It keeps a wrapper that does nothing.
        if wrapper in _wrappers and was_its_own:
            setattr(cls, name, wrapper.__wrapped__)
        elif wrapper in _wrappers:
            delattr(cls, name)
    _wrapped.clear()


def observe_emitters_too() -> None:
    """The observer is then also given each driver that is about to print for its `-t`."""
    from xdsl.xdsl_opt_main import xDSLOptMain

    _wrap(xDSLOptMain, "output_resulting_program")


def _wrap(cls: type, name: str = "apply") -> None:
    # It may be inherited from a mixin that is no pass itself.
    original = inspect.getattr_static(cls, name, None)
    is_plain = inspect.isfunction(original) and not hasattr(original, "__isabstractmethod__")
    if original is None or not is_plain or original in _wrappers:
        return

    @functools.wraps(original)
    def wrapper(self: object, *args: Any, **kwargs: Any) -> Any:
        try:
            with observe(self, (*args, *kwargs.values())) or _NOTHING:
                if is_its_own:
                    return original(self, *args, **kwargs)
                return getattr(super(cls, self), name)(*args, **kwargs)
        except BaseException as error:
            # The program's traceback is to look as it does without this frame.
            if error.__traceback__ is not None:
                BaseException.with_traceback(error, error.__traceback__.tb_next)
            raise

    is_its_own = name in vars(cls)
    _wrapped[cls] = name, is_its_own
    _wrappers.add(wrapper)
    setattr(cls, name, wrapper)

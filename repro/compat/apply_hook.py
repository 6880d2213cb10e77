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
_wrapped_classes: weakref.WeakKeyDictionary[type, bool] = weakref.WeakKeyDictionary()
"""Whether each one defined `apply` itself."""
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


def observe(applied: Any, arguments: tuple[Any, ...]) -> AbstractContextManager[object] | None:
    return _observer(applied, arguments) if _observer else None


def uninstall() -> None:
    global _observer
    _observer = None
    del ModulePass.__init_subclass__
    for cls, was_its_own in list(_wrapped_classes.items()):
        wrapper: Any = vars(cls).get("apply")
        # A test may have patched the method in its turn. It keeps a wrapper that does nothing.
        if wrapper in _wrappers and was_its_own:
            cls.apply = wrapper.__wrapped__  # type: ignore[attr-defined]
        elif wrapper in _wrappers:
            del cls.apply  # type: ignore[attr-defined]
    _wrapped_classes.clear()


def _wrap(cls: type) -> None:
    # It may be inherited from a mixin that is no pass itself.
    original = inspect.getattr_static(cls, "apply", None)
    is_plain = inspect.isfunction(original) and not hasattr(original, "__isabstractmethod__")
    if original is None or not is_plain or original in _wrappers:
        return

    @functools.wraps(original)
    def apply(self: object, *args: Any, **kwargs: Any) -> Any:
        try:
            with observe(self, (*args, *kwargs.values())) or _NOTHING:
                if is_its_own:
                    return original(self, *args, **kwargs)
                return super(cls, self).apply(*args, **kwargs)  # type: ignore[arg-type]
        except BaseException as error:
            # The program's traceback is to look as it does without this frame.
            if error.__traceback__ is not None:
                BaseException.with_traceback(error, error.__traceback__.tb_next)
            raise

    is_its_own = _wrapped_classes[cls] = "apply" in vars(cls)
    _wrappers.add(apply)
    cls.apply = apply  # type: ignore[attr-defined]

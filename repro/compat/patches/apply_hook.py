"""The one patcher of pass classes: it wraps each `apply`, so that calls to it can be observed.

`capture_all` and the patches in `walker.py` share the same wrappers. This file imports nothing of
ours, because `repro run` loads it by its path in the middle of a program's `import xdsl`, when
little of xDSL can be imported yet.
"""

import contextlib
import functools
import inspect
import sys
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from xdsl.passes import ModulePass, PassPipeline

Method = Callable[..., Any]
Around = AbstractContextManager[object] | None
"""What is entered around a call. None leaves the call alone."""
CallObserver = Callable[[Any, tuple[Any, ...]], Around]
"""Is given the pass or pipeline that is about to be applied, and the arguments."""


class Patch:
    """Wraps methods, and remembers what it replaced so that it can be undone."""

    def __init__(self, make_wrapper: Callable[[Method], Method]) -> None:
        self._make_wrapper = make_wrapper
        self._wrappers: weakref.WeakSet[Method] = weakref.WeakSet()
        self._wrapped: weakref.WeakKeyDictionary[type, str] = weakref.WeakKeyDictionary()
        """Each class that holds a wrapper, with the name of the method."""
        self._bases: dict[Any, Any] = {}
        """The classes whose `__init_subclass__` was replaced, each with the one that it had."""

    def wrap(self, cls: type, name: str) -> None:
        """Wrap it where it is defined, even in a plain mixin, so that inheritance is unchanged."""
        owner = next((base for base in cls.__mro__ if name in vars(base)), cls)
        method = vars(owner).get(name)
        if inspect.isfunction(method) and not hasattr(method, "__isabstractmethod__"):
            # `dataclass(slots=True)` makes a second class, which has the first one's wrapper.
            self._wrapped[owner] = name
            if method not in self._wrappers:
                wrapper = functools.wraps(method)(self._make_wrapper(method))
                self._wrappers.add(wrapper)
                setattr(owner, name, wrapper)

    def wrap_in_subclasses(self, base: Any, name: str) -> None:
        """Also in those that are defined later: xDSL imports passes only when they are needed."""
        if base in self._bases:
            return
        stock = self._bases[base] = vars(base).get("__init_subclass__")

        def init_subclass(cls: Any, /, **options: Any) -> None:
            (stock.__get__(None, cls) if stock else super(base, cls).__init_subclass__)(**options)
            self.wrap(cls, name)

        base.__init_subclass__ = classmethod(init_subclass)
        classes: list[type] = [base]
        for cls in classes:
            self.wrap(cls, name)
            classes += cls.__subclasses__()

    def undo(self) -> None:
        for base, stock in self._bases.items():
            del base.__init_subclass__
            if stock is not None:
                base.__init_subclass__ = stock
        for cls, name in list(self._wrapped.items()):
            wrapper: Any = vars(cls).get(name)
            # If the program has since patched the method over our wrapper, both are left in place.
            if wrapper in self._wrappers:
                setattr(cls, name, wrapper.__wrapped__)
        self._bases.clear()
        self._wrapped.clear()


def _observed(method: Method) -> Method:
    hook_name = __name__

    def wrapper(self: object, /, *args: Any, **kwargs: Any) -> Any:
        # cloudpickle sends a script's class with all the globals that its methods use, perhaps to
        # a machine that lacks this package. So this function uses none of ours.
        found: Any = getattr(sys.modules.get(hook_name), "watchers", None)
        nothing = contextlib.nullcontext()
        try:
            with (
                (found and found.observe(self, (*args, *kwargs.values()))) or nothing,
                (found and found.follow(self, (*args, *kwargs.values()))) or nothing,
            ):
                return method(self, *args, **kwargs)
        except BaseException as error:
            # Take this frame out, so that the traceback looks as it does without the patch.
            if error.__traceback__ is not None:
                BaseException.with_traceback(error, error.__traceback__.tb_next)
            raise

    return wrapper


class _Watchers:
    """Who is shown the calls."""

    observer: CallObserver | None = None
    follower: CallObserver | None = None

    def observe(self, applied: Any, arguments: tuple[Any, ...]) -> Around:
        # A mixin that gives passes their `apply` may have other users too.
        is_ours = isinstance(applied, ModulePass | PassPipeline) or hasattr(type(applied), _EMIT)
        observer = self.observer
        return observer(applied, arguments) if observer and is_ours else None

    def follow(self, applied: object, arguments: tuple[Any, ...]) -> Around:
        is_pass = isinstance(applied, ModulePass)
        return self.follower(applied, arguments) if self.follower and is_pass else None


_EMIT = "output_resulting_program"
_patch = Patch(_observed)
watchers = _Watchers()


def install(observer: CallObserver) -> None:
    """Show `observer` each pass and each `PassPipeline` that is applied, until `uninstall`."""
    watchers.observer = observer
    _patch.wrap(PassPipeline, "apply")
    _patch.wrap_in_subclasses(ModulePass, "apply")


def observe_emitters_too() -> None:
    """Also show the observer each driver that is about to print the output for its `-t`."""
    from xdsl.xdsl_opt_main import xDSLOptMain

    _patch.wrap(xDSLOptMain, _EMIT)


def uninstall() -> None:
    """Drop the observer, and put xDSL's classes back unless `follow_passes` still needs them."""
    watchers.observer = None
    if watchers.follower is None:
        _patch.undo()


def follow_passes(follower: CallObserver) -> None:
    """Show `follower` each pass that is applied, for the rest of this process."""
    watchers.follower = follower
    _patch.wrap_in_subclasses(ModulePass, "apply")

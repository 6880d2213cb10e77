"""The one patcher of pass classes: it wraps each `apply`, so that calls to it can be observed.

`capture_all` and the patches in `walker.py` share the same wrappers. This file imports nothing of
ours, because `repro run` loads it by its path in the middle of a program's `import xdsl`, when
little of xDSL can be imported yet.
"""

import contextlib
import functools
import inspect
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

    def __init__(self, make_wrapper: Callable[[type, str, Method], Method]) -> None:
        """`make_wrapper` is given the class, the method's name and the method."""
        self._make_wrapper = make_wrapper
        self._wrappers: weakref.WeakSet[Method] = weakref.WeakSet()
        self._wrapped: weakref.WeakKeyDictionary[type, tuple[str, bool]]
        """For each class: the name of the method, and whether the class defined it itself."""
        self._wrapped = weakref.WeakKeyDictionary()
        self._bases: dict[Any, Any] = {}
        """The classes whose `__init_subclass__` was replaced, each with the one that it had."""

    def wrap(self, cls: type, name: str) -> None:
        # An inherited method is wrapped already, unless it comes from a plain mixin.
        method = inspect.getattr_static(cls, name, None)
        is_abstract = hasattr(method, "__isabstractmethod__")
        if inspect.isfunction(method) and not is_abstract and method not in self._wrappers:
            wrapper = functools.wraps(method)(self._make_wrapper(cls, name, method))
            self._wrapped[cls] = name, name in vars(cls)
            self._wrappers.add(wrapper)
            setattr(cls, name, wrapper)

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
        for cls, (name, was_its_own) in list(self._wrapped.items()):
            wrapper: Any = vars(cls).get(name)
            # If the program has since patched the method over our wrapper, both are left in place.
            if wrapper in self._wrappers and was_its_own:
                setattr(cls, name, wrapper.__wrapped__)
            elif wrapper in self._wrappers:
                delattr(cls, name)
        self._bases.clear()
        self._wrapped.clear()


def _observed(cls: type, name: str, method: Method) -> Method:
    is_its_own = name in vars(cls)

    def wrapper(self: object, *args: Any, **kwargs: Any) -> Any:
        try:
            with observe(self, (*args, *kwargs.values())) or _NOTHING, _follow(self) or _NOTHING:
                if is_its_own:
                    return method(self, *args, **kwargs)
                return getattr(super(cls, self), name)(*args, **kwargs)
        except BaseException as error:
            # Take this frame out, so that the traceback looks as it does without the patch.
            if error.__traceback__ is not None:
                BaseException.with_traceback(error, error.__traceback__.tb_next)
            raise

    return wrapper


_NOTHING = contextlib.nullcontext()
_patch = Patch(_observed)
_observer: CallObserver | None = None
_follower: Callable[[ModulePass], Around] | None = None


def install(observer: CallObserver) -> None:
    """Show `observer` each pass and each `PassPipeline` that is applied, until `uninstall`."""
    global _observer
    _observer = observer
    _patch.wrap(PassPipeline, "apply")
    _patch.wrap_in_subclasses(ModulePass, "apply")


def observe_emitters_too() -> None:
    """Also show the observer each driver that is about to print the output for its `-t`."""
    from xdsl.xdsl_opt_main import xDSLOptMain

    _patch.wrap(xDSLOptMain, "output_resulting_program")


def observer() -> CallObserver | None:
    return _observer


def observe(applied: Any, arguments: tuple[Any, ...]) -> Around:
    return _observer(applied, arguments) if _observer else None


def uninstall() -> None:
    """Drop the observer, and put xDSL's classes back unless `follow_passes` still needs them."""
    global _observer
    _observer = None
    if _follower is None:
        _patch.undo()


def follow_passes(follower: Callable[[ModulePass], Around]) -> None:
    """Show `follower` each pass that is applied, for the rest of this process."""
    global _follower
    _follower = follower
    _patch.wrap_in_subclasses(ModulePass, "apply")


def _follow(applied: object) -> Around:
    return _follower(applied) if _follower and isinstance(applied, ModulePass) else None

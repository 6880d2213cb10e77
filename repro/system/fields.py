"""Classes that are only their fields, and the types that such fields declare."""

import dataclasses
import types
import typing
from typing import Any


@typing.dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Frozen:
    """Each subclass is a dataclass whose fields are set once. It is compared by them.

    `@dataclass(frozen=True)` compiles six methods for each class, in every process that imports
    it. This compiles only `__init__`, and so suits the classes that every captured run needs.
    """

    def __init_subclass__(cls) -> None:
        # For a class with no docstring, `dataclass` would take longer still to make one up.
        cls.__doc__ = cls.__doc__ or cls.__name__
        dataclasses.dataclass(cls, eq=False, repr=False)

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.__dict__:
            raise dataclasses.FrozenInstanceError(f"cannot assign to field '{name}'")
        self.__dict__[name] = value

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"


def type_choices(declared: Any) -> list[Any]:
    """The members of a union, also behind an alias, or else the type alone."""
    declared = getattr(declared, "__value__", declared)
    if typing.get_origin(declared) in (typing.Union, types.UnionType):
        return [choice for part in typing.get_args(declared) for choice in type_choices(part)]
    return [declared]

"""Classes that are only their fields, and the types that such fields declare."""

import dataclasses
import types
import typing
from typing import Any


class _SharedMethods:
    """Each subclass is a dataclass, compared by its fields, that is quick to define.

    `@dataclass` compiles up to six methods for each class, in every process that imports it. These
    classes share theirs, which suits those that every captured run needs. A field may have a
    default or a factory, and no other option of `dataclass` works. `inspect.signature` does not
    show the fields, so a class that users build should be a plain dataclass.
    """

    def __init_subclass__(cls) -> None:
        # For a class with no docstring, `dataclass` would take longer still to make one up.
        cls.__doc__ = cls.__doc__ or cls.__name__
        dataclasses.dataclass(cls, init=False, eq=False, repr=False)

    def __init__(self, /, *args: object, **named: object) -> None:
        fields, values = vars(type(self))["__dataclass_fields__"], vars(self)
        for place, (name, field) in enumerate(fields.items()):
            if place < len(args):
                values[name] = args[place]
            elif (value := named.pop(name, field.default)) is not dataclasses.MISSING:
                values[name] = value
            elif field.default_factory is not dataclasses.MISSING:
                values[name] = field.default_factory()
        if named or len(values) < len(fields) or len(args) > len(fields):
            raise TypeError(f"{type(self).__name__} takes the fields {', '.join(fields)}")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"


@typing.dataclass_transform(field_specifiers=(dataclasses.field,))
class Fields(_SharedMethods):
    """The base of such a class whose fields may be changed."""


@typing.dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Frozen(_SharedMethods):
    """The base of such a class whose fields are set once."""

    def __setattr__(self, name: str, value: object) -> None:
        raise dataclasses.FrozenInstanceError(f"cannot assign to field '{name}'")

    def __delattr__(self, name: str) -> None:
        raise dataclasses.FrozenInstanceError(f"cannot delete field '{name}'")

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))


def type_choices(declared: Any) -> list[Any]:
    """The members of a union, also behind an alias, or else the type alone."""
    declared = getattr(declared, "__value__", declared)
    if typing.get_origin(declared) in (typing.Union, types.UnionType):
        return [choice for part in typing.get_args(declared) for choice in type_choices(part)]
    return [declared]

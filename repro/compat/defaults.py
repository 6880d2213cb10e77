"""When xDSL's parser would not give an op back as it is written.

It adds the defaults that are missing, and turns an attribute named like a property into one.
"""

from xdsl.ir import Attribute, Operation
from xdsl.irdl import AttrOrPropDef, IRDLOperation, OptionalDef


def may_be_altered(cls: type[Operation], properties: int, attributes: int) -> bool:
    """From the numbers of entries alone, which rule out nearly every op."""
    if not issubclass(cls, IRDLOperation):
        return False
    definition = cls.get_irdl_definition()
    declared = [*definition.properties.values(), *definition.attributes.values()]
    is_short = properties != len(definition.properties) or attributes or definition.attributes
    return bool(
        is_short and (any(map(_has_default, declared)) or (attributes and definition.properties))
    )


def is_altered(
    cls: type[Operation], properties: dict[str, Attribute], attributes: dict[str, Attribute]
) -> bool:
    assert issubclass(cls, IRDLOperation)
    definition = cls.get_irdl_definition()
    return any(
        name not in present and (name in attributes or _has_default(item))
        for declared, present in (
            (definition.properties, properties),
            (definition.attributes, attributes),
        )
        for name, item in declared.items()
    )


def _has_default(item: AttrOrPropDef) -> bool:
    return item.default_value is not None and not isinstance(item, OptionalDef)

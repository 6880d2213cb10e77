"""The kinds of location that the installed release has."""

import re

from xdsl.dialects import builtin

from repro.literals import STRING, STRING_OR_COMMENT

OPS_HAVE_LOCATIONS = hasattr(builtin.ModuleOp([]), "location")

LOCATION_CLASSES: tuple[type, ...] = tuple(
    getattr(builtin, name)
    for name in ("UnknownLoc", "FileLineColLoc", "NameLoc", "CallSiteLoc", "FusedLoc")
    if hasattr(builtin, name)
)

_MOST_NESTING = 16


def drop_unkept_locations(text: str) -> str:
    """For the parser of a release whose ops keep no locations: it refuses most of them."""
    if OPS_HAVE_LOCATIONS:
        return text
    inside = ""
    for _ in range(_MOST_NESTING):
        inside = rf'(?:{STRING}|[^()"]|\({inside}\))*+'
    # After `=` or `,` a location is the value of an attribute.
    pattern = rf"({STRING_OR_COMMENT})|^#loc\d* = loc\(.*\n?|(?<![=,]) loc\({inside}\)"
    return re.sub(pattern, r"\1", text, flags=re.MULTILINE)

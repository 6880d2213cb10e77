"""The kinds of location that the installed release has."""

from xdsl.dialects import builtin

LOCATION_CLASSES: tuple[type, ...] = tuple(
    getattr(builtin, name)
    for name in ("UnknownLoc", "FileLineColLoc", "NameLoc", "CallSiteLoc", "FusedLoc")
    if hasattr(builtin, name)
)

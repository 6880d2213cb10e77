"""Bring the stored options of a format 1 file up to date.

Format 1 named our classes by the modules that they were in then, and stored a pipeline, or a pass
under an anchor, as the fields of private classes.
"""

from typing import Any

from repro.ir.text.values import OUR_ORIGIN

_PIPELINE, _STEP = "repro.pipeline.model:Pipeline", "repro.pipeline.model:Step"
_ANCHORED_STEP_ORIGIN = "repro.pipeline.binding"


def upgrade(data: Any) -> Any:
    """What does not have a shape that format 1 wrote is left for the decoder to refuse."""
    match data:
        case ["dataclass", name, {"_steps": ["tuple", *steps]}] if name == _PIPELINE:
            return ["pipeline", *map(_upgrade_step, steps)]
        case ["pass", {"origin": origin, "exact": {"step": step}}] if (
            origin == _ANCHORED_STEP_ORIGIN
        ):
            return ["pass", _upgrade_step(step)]
        case ["dataclass", str(name), dict(fields)] if name.startswith("repro."):
            return ["dataclass", f"{OUR_ORIGIN}:{name.rpartition(':')[2]}", upgrade(fields)]
        case list():
            return list(map(upgrade, data))
        case dict():
            return dict(zip(data, map(upgrade, data.values()), strict=True))
    return data


def _upgrade_step(step: Any) -> Any:
    match step:
        case [
            "dataclass",
            name,
            {"anchor": ["tuple", *anchor], "pass_": ["pass", {"text": str(text)} as description]},
        ] if name == _STEP:
            opened = "".join(f"{op}(" for op in ("builtin.module", *anchor))
            return upgrade(description) | {"text": opened + text + ")" * (len(anchor) + 1)}
    return step

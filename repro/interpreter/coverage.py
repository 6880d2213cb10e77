"""How much of a module a comparison covered, and why not the rest."""

from dataclasses import dataclass, field

_SHOWN_NAMES = 3
_SHOWN_REASONS = 8


@dataclass
class Coverage:
    compared: list[str] = field(default_factory=list)
    """The functions that were compared across every change to them, or that never changed."""
    unchanged: int = 0
    inputs: int = 0
    dropped: int = 0
    partly: dict[str, str] = field(default_factory=dict)
    """Those compared across only some changes, and why."""
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        return not self.compared and not self.partly

    def __str__(self) -> str:
        total = len(self.compared) + len(self.partly) + len(self.skipped)
        if not total:
            return "no results were compared: the module defines no function"
        line = f"compared the results of {len(self.compared)} of {_count(total, 'function')}"
        if self.is_empty:
            line = f"no results were compared: 0 of {_count(total, 'function')}"
        if self.partly:
            line += f", and {len(self.partly)} more in part"
        if self.inputs:
            line += f", on {_count(self.inputs, 'input')}"
        notes = [f"{self.dropped} more dropped"] * bool(self.dropped and self.inputs)
        notes += [f"{_count(self.unchanged, 'function')} did not change"] * bool(self.unchanged)
        line += f" ({'; '.join(notes)})" * bool(notes)
        return "\n".join([line, *_reasons("in part", self.partly), *_reasons("not", self.skipped)])


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _reasons(title: str, reasons: dict[str, str]) -> list[str]:
    groups: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        groups.setdefault(reason, []).append(name)
    lines = [
        f"  {title} {', '.join(names[:_SHOWN_NAMES])}"
        + f" and {len(names) - _SHOWN_NAMES} more" * (len(names) > _SHOWN_NAMES)
        + f": {reason}"
        for reason, names in groups.items()
    ]
    if len(lines) > _SHOWN_REASONS + 1:
        lines[_SHOWN_REASONS:] = [f"  and {len(lines) - _SHOWN_REASONS} more reasons"]
    return lines

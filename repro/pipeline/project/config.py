"""`[tool.repro]`: the driver and loads that a project gives once, in its pyproject.toml.

The table is looked for from the working directory up, and never beside a reproducer, which must
not choose what is imported. This module imports no xDSL and none of the code that the table names.
"""

import contextlib
import json
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from repro.display import one_line, suggestion
from repro.errors import ReproError
from repro.system.guard import import_late
from repro.system.origins import CLASSES_ONLY, names_a_file

_KEYS = ("driver", "load")


class Config(NamedTuple):
    """A table, whose files are spelled as flags would spell them in the working directory."""

    folder: Path | None = None
    """That of its pyproject.toml. None if there is no table."""
    driver: str | None = None
    load: tuple[str, ...] = ()

    def with_flags(self, driver: str | None, load: Iterable[str]) -> tuple[str | None, list[str]]:
        """The driver and loads to use. The flags' loads come last, so their definitions win.

        This also lets the project's modules be imported from any of its subfolders.
        """
        if self.folder is not None and str(self.folder) not in sys.path:
            sys.path.append(str(self.folder))
        given = list(load)
        return driver or self.driver, [*(each for each in self.load if each not in given), *given]


def read_config() -> Config:
    """Raises `ReproError` if the table is wrong."""
    path = _nearest_pyproject()
    if path is None or b"repro" not in (data := path.read_bytes()):
        return Config()
    import_late("tomllib")  # For a message, after a pass has failed.
    import tomllib

    try:
        tools: Any = tomllib.loads(data.decode()).get("tool")
    except ValueError as error:
        if b"tool.repro" not in data:
            return Config()  # It only depends on xdsl-repro, so its fault is not ours to report.
        raise ReproError(f"cannot look for [tool.repro] in {path}: {error}") from None
    if not isinstance(tools, dict) or (table := tools.get("repro")) is None:
        return Config()
    if (fault := _fault_in(table)) is not None:
        raise ReproError(f"[tool.repro] in {path}: {fault}")
    driver = table.get("driver") and _moved_driver(table["driver"], path.parent, Path.cwd())
    load = (_moved(source, path.parent, Path.cwd()) for source in table.get("load", ()))
    return Config(path.parent, driver, tuple(load))


def config_for_messages() -> Config:
    """Ignores a wrong table, so that a message about a failure is still printed."""
    try:
        return read_config()
    except (ReproError, OSError):
        return Config()


def without_table_flags(flags: Iterable[str]) -> list[str]:
    """Those of `flags` that a command in the working directory does not get from the table."""
    if not (flags := list(flags)):
        return []
    config = config_for_messages()
    given = {f"--driver={config.driver}", *(f"--load={source}" for source in config.load)}
    return [flag for flag in flags if flag not in given]


def table_advice(flags: Sequence[str]) -> str | None:
    """The lines that would stand for `flags`. None if there is a table, or none would do."""
    drivers = [flag.partition("=")[2] for flag in flags if flag.startswith("--driver=")]
    load = [flag.partition("=")[2] for flag in flags if flag.startswith("--load=")]
    if len(drivers) > 1 or not (drivers or load) or config_for_messages().folder is not None:
        return None
    path = _nearest_pyproject() or Path("pyproject.toml")
    values: dict[str, object] = {}
    if drivers:
        values["driver"] = _moved_driver(drivers[0], Path(), path.parent)
    if load:
        values["load"] = [_moved(source, Path(), path.parent) for source in load]
    lines = [f"to leave these flags out, add to {os.path.relpath(path)}:", "[tool.repro]"]
    lines += [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items()]
    return "\n".join(map(one_line, lines))


def _nearest_pyproject() -> Path | None:
    with contextlib.suppress(FileNotFoundError):  # The working directory has been deleted.
        for folder in (Path.cwd(), *Path.cwd().parents):
            if os.path.isfile(path := folder / "pyproject.toml"):
                return path
    return None


def _fault_in(table: object) -> str | None:
    if not isinstance(table, dict):
        return "it must be a table, with the keys 'driver' and 'load'"
    for key, value in table.items():
        if key not in _KEYS:
            hint = suggestion(key, _KEYS) or "; the keys are 'driver' and 'load'"
            return f"unknown key '{one_line(key)}'{hint}"
        if key == "driver" and not (isinstance(value, str) and ":" in value):
            return f"'driver' must be a string such as \"pkg.opt:MyOpt\", not {value!r}"
        if key == "load" and not (
            isinstance(value, list) and all(each and isinstance(each, str) for each in value)
        ):
            return f"'load' must be a list of strings such as [\"pkg.passes\"], not {value!r}"
    return None


def _moved_driver(driver: str, old: Path, new: Path) -> str:
    source, _, name = driver.rpartition(":")
    return f"{_moved(source, old, new)}:{name}"


def _moved(source: str, old: Path, new: Path) -> str:
    """A module or file as `--load` takes it in the folder `old`, spelled for the folder `new`."""
    if not names_a_file(source) or os.path.isabs(os.path.expanduser(source)):
        return source
    suffix = CLASSES_ONLY if source.endswith(CLASSES_ONLY) else ""
    path = os.path.relpath(old / source.removesuffix(suffix), new)
    return (path if names_a_file(path) else f"./{path}") + suffix

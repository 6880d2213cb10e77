"""`repro triage`: replay a folder of reproducers, and group them by signature or slow pass."""

import contextlib
import itertools
import json
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from repro.artifacts.transaction_folder import MARKER
from repro.backends.attempt import attempt
from repro.backends.case import Setup
from repro.display import ShownAsMessage, labelled, one_line, plural, shell_command, shorten
from repro.errors import ReproError
from repro.pipeline.project.config import table_advice, without_table_flags
from repro.reproducer.advice import as_argument
from repro.reproducer.failure.model import Failure, cause_of, way_through
from repro.reproducer.reading import parse_reproducer, read_bytes, read_file
from repro.system.files import PathLike, cannot_write, write_output
from repro.system.watchdog import reusing_watchdogs
from repro.triage.summary import Bug, append_summary, made_by_rows
from repro.triage.workers import Examined, Job, code_flags, distribute, examine, shrink

_REDUCED = ".reduced.mlir"
_MARKS = (b"mlir_reproducer", b"// configuration:")


@dataclass(frozen=True, kw_only=True)
class Group:
    """The files that fail with one signature."""

    signature: str
    files: tuple[Path, ...]
    """The smallest first."""
    smallest_ops: int | None
    failure: Failure
    """That of the smallest file, as replayed."""
    reduced: Path | None = None
    reduce_error: str | None = None
    made_by: tuple[str, ...] = ()
    command: str = ""
    """Reduces the smallest file, or replays `reduced`."""


@dataclass(frozen=True, kw_only=True)
class SlowGroup:
    """The files that are still slow, and whose slowest pass is the same."""

    pass_name: str
    files: tuple[Path, ...]
    """The slowest first."""
    seconds: float
    """Of that pass in the slowest file, now."""
    recorded_seconds: float | None
    reduced: Path | None = None
    reduce_error: str | None = None
    made_by: tuple[str, ...] = ()
    command: str = ""
    """Profiles the slowest file, or `reduced`."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Triage(ShownAsMessage):
    """Each file of a folder is in one of `groups`, `slow`, `succeeding` and `unreadable`."""

    groups: tuple[Group, ...]
    """The largest first."""
    succeeding: tuple[Path, ...]
    unreadable: dict[Path, str]
    """Files that could not be read or run here, and why."""
    slow: tuple[SlowGroup, ...] = ()
    """The slowest first."""
    _no_longer_slow: dict[Path, float] = field(default_factory=dict)
    """Those of `succeeding` that were kept for being slow, with their seconds now."""
    _no_failure_recorded: tuple[Path, ...] = ()
    """The others of `succeeding` that record no failure, such as those kept by `always`."""
    _advice: str = ""
    """How to give triage the flags that some files lack."""

    def to_json(self) -> str:
        groups = [
            {"count": len(group.files), "smallest": group.files[0], **asdict(group)}
            for group in self.groups
        ]
        slow = [{"count": len(group.files), **asdict(group)} for group in self.slow]
        unreadable = [{"file": path, "error": why} for path, why in self.unreadable.items()]
        report = {"groups": groups, "succeeding": self.succeeding, "unreadable": unreadable}
        return json.dumps({**report, "slow": slow}, indent=2, default=os.fspath)

    def __str__(self) -> str:
        parts = []
        for count, bug in _bugs(self):
            rows = [("cause", bug.cause), *made_by_rows(bug.made_by), *bug.rows]
            title = f"{plural(count, 'file')}: {one_line(bug.signature)}"
            parts.append(f"{title}\n{labelled([*rows, ('next', bug.command)])}")
        others = {*self._no_longer_slow, *self._no_failure_recorded}
        fixed = [str(path) for path in self.succeeding if path not in others]
        faster = [f"{path} ({seconds:.3g} s)" for path, seconds in self._no_longer_slow.items()]
        parts += [_listed("No longer failing", fixed), _listed("No longer slow", faster)]
        unrecorded = [str(path) for path in self._no_failure_recorded]
        parts.append(_listed("Succeeding, with no failure recorded", unrecorded))
        return "\n\n".join(filter(None, [*parts, _unreadable(self), self._advice, _totals(self)]))


_AnyGroup = TypeVar("_AnyGroup", Group, SlowGroup)
_Members = dict[Path, Examined]
"""The files of one group, in the order of their paths."""


def triage(
    folder: PathLike,
    *,
    reduce_to: PathLike | None = None,
    executor: Executor | None = None,
    jobs: int | None = None,
    tool: PathLike | None = None,
    runner: str | None = None,
    driver: str | None = None,
    load: Iterable[PathLike] = (),
    trust: bool = False,
    timeout: float | None = None,
) -> Triage:
    """With `reduce_to`, a folder, the smallest file of each group is reduced into it.

    The work goes to `executor`, or else to `jobs` children at a time (by default, one a core).
    """
    if not os.path.isdir(folder):
        raise ReproError(f"'{folder}' is not a folder")
    if reduce_to is not None and os.path.exists(reduce_to) and not os.path.isdir(reduce_to):
        raise ReproError(f"'{reduce_to}' is not a folder, so reduced files cannot go in it")
    setup = Setup.of(tool, load, trust, driver, runner)
    with reusing_watchdogs(), ExitStack() as cleanup:
        if executor is None:
            setup.backend()  # A fault in the setup is one error, not one for each file.
            executor = ThreadPoolExecutor(jobs or os.cpu_count())
            cleanup.callback(executor.shutdown, wait=False, cancel_futures=True)
        return _triage(Path(folder), reduce_to, Job.template(setup, timeout), executor)


def _triage(folder: Path, reduce_to: PathLike | None, template: Job, executor: Executor) -> Triage:
    paths = list(_reproducers_in(folder))
    # What an earlier call reduced is no new case, unless the folder holds nothing else.
    paths = [path for path in paths if not path.name.endswith(_REDUCED)] or paths
    results = {
        path: Examined(problem=result) if isinstance(result, str) else result
        for path, result in distribute(examine, paths, template, executor).items()
    }
    by_signature: dict[str, _Members] = {}
    by_slow_pass: dict[str, _Members] = {}
    succeeding, no_longer_slow, no_failure_recorded, unreadable = [], {}, [], {}
    for path in paths:
        if (result := results[path]).problem is not None:
            unreadable[path] = result.problem
        elif result.failure is not None:
            by_signature.setdefault(result.failure.signature, {})[path] = result
        elif (timing := result.timing) and timing.total_seconds > timing.limit:
            by_slow_pass.setdefault(timing.pass_name, {})[path] = result
        else:
            succeeding.append(path)
            if timing:
                no_longer_slow[path] = timing.total_seconds
            elif not result.records_failure:
                no_failure_recorded.append(path)
    groups = [_group(members, template) for members in by_signature.values()]
    groups.sort(key=lambda group: (-len(group.files), group.signature))
    slow = [_slow_group(members, template) for members in by_slow_pass.values()]
    slow.sort(key=lambda group: -group.seconds)
    if reduce_to is not None:
        texts = distribute(shrink, [group.files[0] for group in groups], template, executor)
        # One at a time, as reductions that measure time would disturb each other.
        for path in (group.files[0] for group in slow):
            keep_slow = partial(shrink, timing=results[path].timing)
            texts |= distribute(keep_slow, [path], template, executor)
        numbers = itertools.count(1)
        groups = [_saved(each, texts, reduce_to, next(numbers), template) for each in groups]
        slow = [_saved(each, texts, reduce_to, next(numbers), template) for each in slow]
    lacking = sorted({result.lacks for result in results.values() if result.lacks})
    return Triage(
        groups=tuple(groups),
        slow=tuple(slow),
        succeeding=tuple(succeeding),
        unreadable=unreadable,
        _no_longer_slow=no_longer_slow,
        _no_failure_recorded=tuple(no_failure_recorded),
        _advice=_advice(folder, lacking, template),
    )


def _reproducers_in(folder: Path) -> Iterator[Path]:
    """Every file that holds a pipeline, and outside a dumper's transactions, every `.mlir` file."""
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not any(part[0] == "." for part in path.relative_to(folder).parts):
            in_transaction = path.with_name(MARKER).exists()
            if (path.suffix in (".mlir", ".mlirbc") and not in_transaction) or _has_pipeline(path):
                yield path


def _has_pipeline(path: Path) -> bool:
    try:
        data, _ = read_bytes(path)
    except (OSError, ReproError):
        return False
    return any(mark in data for mark in _MARKS)


def _group(members: _Members, template: Job) -> Group:
    files = sorted(members, key=lambda path: (members[path].ops or math.inf, members[path].size))
    smallest = members[files[0]]
    assert smallest.failure is not None
    return Group(
        signature=smallest.failure.signature,
        files=tuple(files),
        smallest_ops=smallest.ops,
        failure=smallest.failure,
        made_by=_made_by(members),
        command=_command("reduce", files[0], ["-o", "reduced.mlir"], template),
    )


def _slow_group(members: _Members, template: Job) -> SlowGroup:
    timings = {path: examined.timing for path, examined in members.items() if examined.timing}
    files = sorted(timings, key=lambda path: -timings[path].seconds)
    slowest = timings[files[0]]
    return SlowGroup(
        pass_name=slowest.pass_name,
        files=tuple(files),
        seconds=slowest.seconds,
        recorded_seconds=slowest.recorded_seconds,
        made_by=_made_by(members),
        command=_command("profile", files[0], [], template),
    )


def _made_by(members: _Members) -> tuple[str, ...]:
    return tuple(sorted({examined.made_by for examined in members.values() if examined.made_by}))


def _command(name: str, operand: Path, words: Sequence[str], template: Job) -> str:
    """Another command, with the flags that this triage was given and then `words`."""
    setup = template.setup
    flags = [f"--tool={setup.tool}"] if setup.tool else without_table_flags(code_flags(setup))
    if setup.runner and name != "profile":
        flags.append(f"--runner={setup.runner}")
    if template.timeout:
        flags.append(f"--timeout={template.timeout:g}")
    if setup.trust:
        flags.append("--trust")
    each_once = dict.fromkeys([*flags, *words])
    return shell_command(["repro", name, as_argument(str(operand)), *each_once])


def _advice(folder: Path, lacking: list[tuple[str, ...]], template: Job) -> str:
    """One command with all the flags that the files lack, or one for each driver and tool."""
    if not lacking:
        return ""
    for_xdsl: dict[str, list[str]] = {}
    for_tools: dict[str, list[str]] = {}
    for flags in lacking:
        if flags[0].startswith("--tool="):
            tool_and_runner = shell_command([flag for flag in flags if flag != "--trust"])
            for_tools.setdefault(tool_and_runner, []).extend(flags)
        else:
            driver = flags[0] if flags[0].startswith("--driver=") else ""
            for_xdsl.setdefault(driver, []).extend(flags)
    # Files that name no driver can go with any.
    common = for_xdsl.pop("", []) if len(for_xdsl) > 1 else []
    choices = [[*flags, *common] for flags in for_xdsl.values()]
    rows = [("run", _command("triage", folder, flags, template)) for flags in choices]
    # A tool takes the place of the driver and loads that this triage was given.
    bare = template._replace(setup=Setup(trust=template.setup.trust))
    rows += [("run", _command("triage", folder, flags, bare)) for flags in for_tools.values()]
    if any("--trust" in flags for flags in lacking):
        rows.append(("note", "--trust lets the files run programs; give it only for your own"))
    elif len(choices) == 1:
        flags = tuple(dict.fromkeys([*code_flags(template.setup), *choices[0]]))
        if lines := table_advice(flags):
            rows.append(("or", lines))
    return f"Some files need flags that were not given:\n{labelled(rows)}"


def _saved(
    group: _AnyGroup, texts: dict[Path, bytes | str], folder: PathLike, number: int, template: Job
) -> _AnyGroup:
    if isinstance(text := texts[group.files[0]], str):
        return replace(group, reduce_error=text)
    # In a child, as importing filelock would make this process's later forks unsafe.
    save = partial(_save_reduced, text.decode(), Path(folder), number, group.files[0].stem)
    reduced = attempt(save).checked().value
    assert reduced is not None
    command = _command("replay" if isinstance(group, Group) else "profile", reduced, [], template)
    return replace(group, reduced=reduced, command=command)


def _save_reduced(text: str, folder: Path, number: int, stem: str) -> Path:
    """Overwrite an earlier result only if it is of the same bug, as triages may share `folder`."""
    from filelock import FileLock

    def is_same_bug(path: Path) -> bool:
        with contextlib.suppress(ReproError):
            old, new = read_file(path), parse_reproducer(text, "the result")
            if old.failure and new.failure:
                return old.failure.signature == new.failure.signature
            return old.failure == new.failure and str(old.pipeline) == str(new.pipeline)
        return False

    ending = f"-{stem}{_REDUCED}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".reduced.lock"):
            earlier = (path for path in sorted(folder.iterdir()) if path.name.endswith(ending))
            numbered = (folder / f"{each}{ending}" for each in itertools.count(number))
            free = (path for path in numbered if not path.exists())
            target = next(itertools.chain(filter(is_same_bug, earlier), free))
            write_output(text, target)
    except OSError as error:
        raise cannot_write(folder, error) from error
    return target


def is_clean(triage: Triage) -> bool:
    """For `--exit-code`. A file that succeeded without its driver may still fail with it."""
    return not (triage.groups or triage.unreadable or triage._advice)


def summarise(triage: Triage, path: PathLike) -> None:
    details = "\n\n".join(filter(None, [triage._advice, _unreadable(triage)]))
    bugs = [bug._replace(rows=[("files", f"{n:,}"), *bug.rows]) for n, bug in _bugs(triage)]
    append_summary(path, f"`repro triage`: {_totals(triage)}", bugs, details)


def _bugs(triage: Triage) -> list[tuple[int, Bug]]:
    """Each group, after the number of its files."""
    bugs = []
    groups: list[Group | SlowGroup] = [*triage.groups, *triage.slow]
    for group in groups:
        if isinstance(group, Group):
            signature, cause = group.signature, shorten(cause_of(group.failure), lines=1)
            size = f" ({plural(group.smallest_ops, 'op')})" if group.smallest_ops else ""
            rows = [("smallest", one_line(f"{group.files[0]}{size}"))]
            if inner := group.failure.inner_passes:
                way = way_through((str(group.failure.pass_name), *inner))
                rows.insert(0, ("pass", one_line(way)))
        else:
            signature = f"{group.pass_name}:slow"
            cause = f"pass '{one_line(group.pass_name)}' takes {group.seconds:.3g} s"
            if group.recorded_seconds is not None:
                cause += f" now, and took {group.recorded_seconds:.3g} s when recorded"
            rows = [("slowest", one_line(str(group.files[0])))]
        if group.reduced or group.reduce_error:
            rows.append(("reduced", one_line(str(group.reduced or f"no: {group.reduce_error}"))))
        bugs.append((len(group.files), Bug(signature, cause, group.made_by, group.command, rows)))
    return bugs


def _unreadable(triage: Triage) -> str:
    lines = []
    for path, text in triage.unreadable.items():
        why = text.partition("\n")[0]
        lines.append(why if why.startswith(str(path)) else f"{path}: {why}")
    return _listed("Cannot be read or run", lines)


def _listed(title: str, lines: list[str]) -> str:
    return "\n  ".join([f"{title}:", *map(one_line, lines)]) if lines else ""


def _totals(triage: Triage) -> str:
    failing = sum(len(group.files) for group in triage.groups)
    faster = len(triage._no_longer_slow)
    totals = [f"{failing} failing in {plural(len(triage.groups), 'group')}"]
    if triage.slow or faster:
        slow = sum(len(group.files) for group in triage.slow)
        totals.append(f"{slow} slow in {plural(len(triage.slow), 'group')}")
        totals.append(f"{faster} no longer slow")
    unrecorded = len(triage._no_failure_recorded)
    totals.append(f"{len(triage.succeeding) - faster - unrecorded} no longer failing")
    if unrecorded:
        totals.append(f"{unrecorded} succeeding with no failure recorded")
    return ", ".join([*totals, f"{len(triage.unreadable)} unreadable"])

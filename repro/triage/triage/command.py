"""`repro triage`: replay a folder of reproducers, and group them by signature or slow pass."""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from repro.artifacts.transaction_folder import MARKER
from repro.backends.attempt import attempt
from repro.backends.case import Setup
from repro.display import labelled, shell_command
from repro.errors import ReproError
from repro.pipeline.project.config import table_advice, without_table_flags
from repro.reproducer.advice import as_argument
from repro.reproducer.reading import parse_reproducer, read_bytes, read_file
from repro.system.files import PathLike, cannot_write, write_output
from repro.system.watchdog import reusing_watchdogs
from repro.triage.triage.result import Group, SlowGroup, Triage
from repro.triage.triage.workers import Examined, Job, code_flags, distribute, examine, shrink

_AnyGroup = TypeVar("_AnyGroup", Group, SlowGroup)
_Members = list[tuple[Examined, Path]]

_REDUCED = ".reduced.mlir"
_MARKS = (b"mlir_reproducer", b"// configuration:")


def reproducers_in(folder: Path) -> Iterator[Path]:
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
    paths = list(reproducers_in(folder))
    # What an earlier call reduced is no new case, unless the folder holds nothing else.
    paths = [path for path in paths if not path.name.endswith(_REDUCED)] or paths
    results = distribute(examine, paths, template, executor)
    by_signature: dict[str, _Members] = {}
    by_slow_pass: dict[str, _Members] = {}
    succeeding, no_longer_slow, unreadable = [], {}, {}
    for path in paths:
        if isinstance(result := results[path], str):
            unreadable[path] = result
        elif result.problem is not None:
            unreadable[path] = result.problem
        elif result.failure is not None:
            by_signature.setdefault(result.failure.signature, []).append((result, path))
        elif (timing := result.timing) and timing.total_seconds > timing.limit:
            by_slow_pass.setdefault(timing.pass_name, []).append((result, path))
        else:
            succeeding.append(path)
            if timing:
                no_longer_slow[path] = timing.total_seconds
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
        groups = [_saved(each, texts, reduce_to, n) for n, each in enumerate(groups, 1)]
        slow = [_saved(each, texts, reduce_to, n) for n, each in enumerate(slow, len(groups) + 1)]
    lacking = [result.lacks for result in results.values() if isinstance(result, Examined)]
    return Triage(
        groups=tuple(groups),
        slow=tuple(slow),
        succeeding=tuple(succeeding),
        unreadable=unreadable,
        _no_longer_slow=no_longer_slow,
        _advice=_advice(folder, sorted(set(filter(None, lacking))), template),
    )


def _group(members: _Members, template: Job) -> Group:
    members.sort(key=lambda member: (member[0].ops or float("inf"), member[0].size, member[1]))
    smallest, path = members[0]
    assert smallest.failure is not None
    return Group(
        signature=smallest.failure.signature,
        files=tuple(path for _, path in members),
        smallest_ops=smallest.ops,
        failure=smallest.failure,
        made_by=_made_by(members),
        command=_command("reduce", path, ["-o", "reduced.mlir"], template),
    )


def _slow_group(members: _Members, template: Job) -> SlowGroup:
    members.sort(key=lambda member: -member[0].timing.seconds if member[0].timing else 0)
    slowest, path = members[0]
    assert slowest.timing is not None
    return SlowGroup(
        pass_name=slowest.timing.pass_name,
        files=tuple(path for _, path in members),
        seconds=slowest.timing.seconds,
        recorded_seconds=slowest.timing.recorded_seconds,
        made_by=_made_by(members),
        command=_command("profile", path, [], template),
    )


def _made_by(members: _Members) -> tuple[str, ...]:
    return tuple(sorted({examined.made_by for examined, _ in members if examined.made_by}))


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
    return shell_command(
        ["repro", name, as_argument(str(operand)), *dict.fromkeys([*flags, *words])]
    )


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
    group: _AnyGroup, texts: dict[Path, bytes | str], folder: PathLike, number: int
) -> _AnyGroup:
    if isinstance(text := texts[group.files[0]], str):
        return replace(group, reduce_error=text)
    # In a child, as importing filelock would make this process's later forks unsafe.
    save = partial(_save_reduced, text.decode(), Path(folder), number, group.files[0].stem)
    return replace(group, reduced=attempt(save).checked().value)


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

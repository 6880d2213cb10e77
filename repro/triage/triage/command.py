"""`repro triage`: replay a folder of reproducers, and group them by signature."""

import json
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from repro.artifacts.transaction_folder import MARKER
from repro.backends.case import Setup
from repro.display import labelled, one_line, plural, shorten
from repro.errors import ReproError
from repro.reproducer.failure.model import Failure, cause_of
from repro.reproducer.reading import read_bytes
from repro.system.files import PathLike, write_output
from repro.system.watchdog import reusing_watchdogs
from repro.triage.triage.workers import Examined, Job, distribute, examine, shrink


@dataclass(frozen=True, kw_only=True)
class Group:
    signature: str
    files: tuple[Path, ...]
    """The smallest first."""
    smallest_ops: int | None
    failure: Failure
    """That of the smallest file, as replayed."""
    reduced: Path | None = None
    reduce_error: str | None = None


@dataclass(frozen=True, kw_only=True)
class Triage:
    groups: tuple[Group, ...]
    """The largest first."""
    succeeding: tuple[Path, ...]
    unreadable: dict[Path, str]
    """Files that could not be read or run here, and why."""

    def to_json(self) -> str:
        groups = [
            {"count": len(group.files), "smallest": group.files[0], **asdict(group)}
            for group in self.groups
        ]
        unreadable = [{"file": path, "error": why} for path, why in self.unreadable.items()]
        report = {"groups": groups, "succeeding": self.succeeding, "unreadable": unreadable}
        return json.dumps(report, indent=2, default=os.fspath)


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
    setup = Setup.of(tool, load, trust, driver)
    with reusing_watchdogs(), ExitStack() as cleanup:
        if executor is None:
            setup.backend()  # A fault in the setup is one error, not one for each file.
            executor = ThreadPoolExecutor(jobs or os.cpu_count())
            cleanup.callback(executor.shutdown, wait=False, cancel_futures=True)
        return _triage(Path(folder), reduce_to, Job.template(setup, timeout), executor)


def _triage(folder: Path, reduce_to: PathLike | None, template: Job, executor: Executor) -> Triage:
    paths = list(reproducers_in(folder))
    # What an earlier call reduced is no new case, unless the folder holds nothing else.
    paths = [path for path in paths if not path.name.endswith(".reduced.mlir")] or paths
    results = distribute(examine, paths, template, executor)
    by_signature: dict[str, list[tuple[Examined, Path]]] = {}
    succeeding, unreadable = [], {}
    for path in paths:
        if isinstance(result := results[path], str):
            unreadable[path] = result
        elif result.failure is None:
            succeeding.append(path)
        else:
            by_signature.setdefault(result.failure.signature, []).append((result, path))
    groups = sorted(map(_group, by_signature.values()), key=lambda g: (-len(g.files), g.signature))
    if reduce_to is not None:
        texts = distribute(shrink, [group.files[0] for group in groups], template, executor)
        for index, group in enumerate(groups):
            if isinstance(result := texts[group.files[0]], str):
                groups[index] = replace(group, reduce_error=result)
                continue
            target = Path(reduce_to, f"{index + 1}-{group.files[0].stem}.reduced.mlir")
            write_output(result.decode(), target)
            groups[index] = replace(group, reduced=target)
    return Triage(groups=tuple(groups), succeeding=tuple(succeeding), unreadable=unreadable)


def _group(members: list[tuple[Examined, Path]]) -> Group:
    members.sort(key=lambda member: (member[0].ops or float("inf"), member[0].size, member[1]))
    smallest = members[0][0]
    assert smallest.failure is not None
    return Group(
        signature=smallest.failure.signature,
        files=tuple(path for _, path in members),
        smallest_ops=smallest.ops,
        failure=smallest.failure,
    )


def print_triage(triage: Triage) -> None:
    for group in triage.groups:
        size = f" ({plural(group.smallest_ops, 'op')})" if group.smallest_ops else ""
        rows = [
            ("cause", shorten(cause_of(group.failure), lines=1)),
            ("smallest", one_line(f"{group.files[0]}{size}")),
        ]
        if group.reduced or group.reduce_error:
            rows.append(("reduced", one_line(str(group.reduced or f"no: {group.reduce_error}"))))
        print(
            f"{plural(len(group.files), 'file')}: {one_line(group.signature)}\n{labelled(rows)}\n"
        )
    unreadable = [
        one_line(why if why.startswith(str(path)) else f"{path}: {why}")
        for path, text in triage.unreadable.items()
        for why in [text.partition("\n")[0]]
    ]
    succeeding = [one_line(str(path)) for path in triage.succeeding]
    for title, lines in (("No longer failing", succeeding), ("Cannot be read or run", unreadable)):
        if lines:
            print("\n  ".join([f"{title}:", *lines]) + "\n")
    failing = sum(len(group.files) for group in triage.groups)
    print(
        f"{failing} failing in {plural(len(triage.groups), 'group')}, "
        f"{len(succeeding)} no longer failing, {len(unreadable)} unreadable"
    )

"""What a triage worker does with one file. A result that is a string says why there is none.

A worker starts up once and then forks for each file, so nothing in a file can bring it down.
"""

import functools
import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from repro.backends.backend import Backend, Setup
from repro.backends.trial import Outcome, run_trial
from repro.errors import ReproError
from repro.failure.model import Failure
from repro.oracles.oracle import SameFailure
from repro.reduce.reducer import Reducer
from repro.reproducer.reading import decode, parse_reproducer
from repro.system.child import fork_lock
from repro.triage.replaying import default_timeout, replay_file


class Job(NamedTuple):
    setup: Setup
    sources: tuple[tuple[str, bytes], ...]
    """The contents of the files among `setup.load`."""
    timeout: float | None
    name: str = ""
    data: bytes = b""

    @staticmethod
    def template(setup: Setup, timeout: float | None) -> "Job":
        files = (source for source in setup.load if os.path.isfile(source))
        return Job(setup, tuple((file, Path(file).read_bytes()) for file in files), timeout)


class Examined(NamedTuple):
    failure: Failure | None
    ops: int | None
    bytes: int


def examine(job: Job) -> Examined | str:
    try:
        file = parse_reproducer(decode(job.data, job.name), job.name)
        with fork_lock:
            _, backend, _ = _start_up(job.setup, job.sources)
        return Examined(replay_file(file, backend, job.timeout).failure, file.ir.ops, len(job.data))
    except ReproError as error:
        return str(error)


def shrink(job: Job) -> bytes | str:
    file = parse_reproducer(decode(job.data, job.name), job.name)
    # The group is of how the file fails now, whatever it records.
    timeout, file = job.timeout or default_timeout(file), replace(file, failure=None)
    with fork_lock:
        setup, _, _ = _start_up(job.setup, job.sources)
    with tempfile.TemporaryDirectory(prefix="repro-") as folder:
        output = Path(folder, "reduced.mlir")

        def work(_: object) -> Outcome:
            Reducer(replace(file, timeout=timeout), setup, SameFailure(), output, None).run()
            return Outcome(value=output.read_bytes())

        outcome = run_trial(work, None)
    return outcome.value or str(outcome.problem)


@functools.lru_cache(maxsize=4)
def _start_up(
    setup: Setup, sources: tuple[tuple[str, bytes], ...]
) -> tuple[Setup, Backend, object]:
    """The third item keeps copies of the user's files alive, on a machine that lacks them."""
    absent = {name: data for name, data in sources if not os.path.isfile(name)}
    folder = tempfile.TemporaryDirectory(prefix="repro-") if absent else None
    if folder is not None:
        copies = {name: os.path.join(folder.name, os.path.basename(name)) for name in absent}
        for name, copy in copies.items():
            Path(copy).write_bytes(absent[name])
        setup = setup._replace(load=tuple(copies.get(source, source) for source in setup.load))
    return setup, setup.backend(), folder

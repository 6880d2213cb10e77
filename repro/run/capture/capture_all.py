"""`capture_all`: capture the passes that a program applies itself, with no pass manager."""

import os
import threading
from collections import deque
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass, PassPipeline
from xdsl.xdsl_opt_main import xDSLOptMain

from repro.artifacts.dumper import ArtifactDumper, Transaction
from repro.compat.driver import is_stock, running_tool
from repro.compat.patches import apply_hook
from repro.display import one_line, plural
from repro.pipeline.describe import pipeline_applied_by
from repro.pipeline.model import current_journal
from repro.run.bindings import hook as bindings
from repro.run.capture.capture import (
    NO_TRANSACTION,
    captures_for,
    standing_instruments,
    standing_requests,
)
from repro.run.capture.destinations import Request, checked_request
from repro.run.events import Event, Saved
from repro.run.recording import CALLBACK, ModuleSnapshot, Recording, RunView
from repro.system.files import Destination
from repro.system.guard import Guard, import_late, warn

if TYPE_CHECKING:
    from repro.run.bindings.capture import BindingsRun

_lock = threading.RLock()
_current_run: ContextVar["_HostRun | None"] = ContextVar("current_run", default=None)


class _WrittenFiles:
    """The instrument that notes the latest files, as a host may capture for weeks."""

    def __init__(self) -> None:
        self.paths: deque[Path] = deque(maxlen=1000)

    def instrument(self) -> Self:
        return self

    def observe(self, event: Event, run: RunView) -> None:
        if isinstance(event, Saved) and event.path is not None:
            self.paths.append(event.path.absolute())

    def follow_bindings(self, run: "BindingsRun") -> Callable[[], None]:
        return lambda: self.paths.extend(target.path for target in run.saved if target.path)


class CaptureAll:
    """In force from when it is made until `close`, or the end of its `with` block."""

    def __init__(self, request_for_a_run: Callable[[], Request]) -> None:
        self._request_for_a_run = request_for_a_run
        self._written = _WrittenFiles()
        self._bindings = bindings.Client(request_for_a_run, self._written.follow_bindings)
        with _lock:
            standing_requests.append(request_for_a_run)
            standing_instruments.append(self._written.instrument)
            apply_hook.install(_observe)
            apply_hook.observe_emitters_too()
            bindings.add(self._bindings)

    @property
    def files(self) -> list[Path]:
        """The reproducers that were written while this was in force, and still exist."""
        return [path for path in dict.fromkeys(self._written.paths.copy()) if path.exists()]

    def __repr__(self) -> str:
        names = [one_line(str(path)) for path in self.files]
        return "\n  ".join([f"capture_all wrote {plural(len(names), 'reproducer')}", *names])

    def close(self) -> None:
        with _lock:
            if self._request_for_a_run in standing_requests:
                standing_requests.remove(self._request_for_a_run)
                bindings.remove(self._bindings)
                standing_instruments.remove(self._written.instrument)
                if not standing_requests:
                    apply_hook.uninstall()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def capture_all(
    destination: Destination | ArtifactDumper | Transaction,
    local: bool = False,
    always: bool = False,
    write_ahead: bool = True,
    slower_than: float | None = None,
) -> CaptureAll:
    """Capture every outermost `ModulePass.apply` and `PassPipeline.apply`, in every thread.

    It also captures `PassManager.run` of MLIR's Python bindings, for which `local` does nothing.

    The arguments are those of `PassManager.enable_reproducer`, but a path that does not end in
    `.mlir` is an artifact folder. The program's errors stay its own.
    """
    if isinstance(destination, str | os.PathLike) and destination != "-":
        is_file = os.fspath(destination).endswith(".mlir")
        destination = os.path.abspath(destination) if is_file else ArtifactDumper(destination)
    request = checked_request(destination, local, always, write_ahead, slower_than)
    return CaptureAll(lambda: request)


class _HostRun:
    """A run that the host's own code drives. We only hear of its calls, and record them."""

    def __init__(self, applied: Any, ctx: Context, module: ModuleOp) -> None:
        """`applied` is a pass or a `PassPipeline`."""
        callback = applied.callback if isinstance(applied, PassPipeline) else None
        self._has_callback = callback is not None and not is_stock(callback)
        self._verifies = False
        if callback is not None and not self._has_callback:
            # xdsl-opt's own callback changes nothing, and verifies unless it was told not to.
            self._verifies = (tool := running_tool(ctx)) is None or not tool.args.disable_verify
        self._recording = Recording(pipeline_applied_by(applied), ctx, module, captures_for(()))
        self._next_index = 0
        self._before_callback: ModuleSnapshot | None = None

    def begin(self) -> None:
        self._recording.begin(self._recording.pipeline, self._verifies)
        self._callback_may_begin()

    def comes_next(self, pass_: object, module: object) -> bool:
        following = self._recording.pipeline.steps[self._next_index :][:1]
        return module is self._recording.module and any(step.pass_ is pass_ for step in following)

    def begin_step(self) -> None:
        recording, index = self._recording, self._next_index
        self._next_index += 1
        self._callback_has_ended()
        recording.step_begins(index)
        recording.pass_begins(recording.pipeline.steps[index], 1, trusted=True, lenient=False)
        recording.target = recording.module

    def inner_pass_runs(self, pass_: ModulePass) -> None:
        self._recording.inner_pass_runs(pass_)

    def end_step(self, error: BaseException | None) -> None:
        self._recording.pass_ends()
        if error is None:
            self._callback_may_begin()
        else:
            self._recording.fail(error, "exception")

    def end(self, error: BaseException | None) -> None:
        try:
            if error is not None and not self._recording.has_failed:
                self._callback_has_ended()
                self._fail_in_callback(error)
        finally:
            self._recording.end()
        if self._recording.has_failed:
            # The error is the host's own, so it cannot tell of a file that was not written.
            for saved in self._recording.record().saved:
                # A dumper that cannot start a transaction has given its own warning.
                if saved.problem not in (None, NO_TRANSACTION):
                    warn("could not write the reproducer to %s: %s", saved.name, saved.problem)

    def _callback_may_begin(self) -> None:
        if self._has_callback:
            self._before_callback = self._recording.host_code_begins()

    def _callback_has_ended(self) -> None:
        if self._has_callback:
            self._recording.host_code_ends(CALLBACK, self._before_callback)

    def _fail_in_callback(self, error: BaseException) -> None:
        whole, verifying = error.__traceback__, None
        # If this cannot be imported, the run must still be recorded as failed.
        with Guard("tell whether the verifier raised"):
            import_late("repro.compat.frames")
            from repro.compat.frames import inside_the_verifier

            verifying = inside_the_verifier(whole)
        if verifying is None:
            self._recording.fail(error, "exception", lacks=f"{CALLBACK}, which is what raised")
            return
        # A replay calls the verifier itself, so the callback's frames are no part of the failure.
        BaseException.with_traceback(error, verifying)
        try:
            self._recording.fail(error, "verify" if self._next_index else "input")
        finally:
            BaseException.with_traceback(error, whole)


class _Call:
    """Entered around one call of `apply`: a whole run, one step of a run, or both."""

    def __init__(self, run: _HostRun, *, is_run: bool, is_step: bool) -> None:
        self._run, self._is_run, self._is_step = run, is_run, is_step

    def __enter__(self) -> None:
        with Guard("begin to capture"):
            if self._is_run:
                self._token = _current_run.set(self._run)
                self._run.begin()
            if self._is_step:
                self._run.begin_step()

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if self._is_step:
            with Guard("end a step"):
                self._run.end_step(error)
        if self._is_run:
            with Guard("end a run"):
                _current_run.reset(self._token)
                self._run.end(error)


def _observe(applied: Any, arguments: tuple[Any, ...]) -> _Call | None:
    """Hears of every call of `apply`. Returns None for a call that is not to be recorded."""
    # A pass that another pass calls is reproduced by the outer pass's file.
    if current_journal.get() is not None:
        if isinstance(applied, ModulePass) and (run := _current_run.get()) is not None:
            run.inner_pass_runs(applied)
        return None
    with Guard("set up a capture"):
        module = next((each for each in arguments if isinstance(each, ModuleOp)), None)
        if (run := _current_run.get()) is not None:
            is_step = run.comes_next(applied, module)
            return _Call(run, is_run=False, is_step=True) if is_step else None
        if isinstance(applied, xDSLOptMain):
            # Plain printing is not worth the cost of capture.
            if applied.args.target == "mlir":
                return None
            import_late("repro.pipeline.project.driver")
            from repro.pipeline.project.driver import EmitPass

            applied, arguments = EmitPass(applied.args.target), (applied.ctx,)
        if module is not None:
            ctx = next((each for each in arguments if isinstance(each, Context)), None) or Context()
            run = _HostRun(applied, ctx, module)
            return _Call(run, is_run=True, is_step=not isinstance(applied, PassPipeline))
    return None

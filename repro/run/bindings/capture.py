"""Capture one call of the bindings' `PassManager.run`.

The passes run in C++, so we see only the beginning and the end of the run. The input is written
ahead as bytecode, which is several times cheaper than text. It becomes text if the file is kept.
"""

import contextlib
import io
import time
from collections.abc import Sequence
from importlib import import_module
from json import dumps
from typing import Any

from repro._version import __version__
from repro.display import shorten
from repro.errors import os_cause
from repro.reproducer.bytecode import with_trailer
from repro.reproducer.failure.signature import message_shape, signature
from repro.reproducer.trailer import Group, format_trailer
from repro.run.bindings.opt import errors_of, parse_bytes, version_of
from repro.run.capture.destinations import CaptureTarget, Claim, Request
from repro.system.files import Destination, deliver, path_of, write_atomically
from repro.system.guard import Guard, warn
from repro.system.made_by import made_by
from repro.system.origins import without_home


class BindingsRun:
    """One call of `run`. Make it just before the passes begin: that writes the pending files."""

    def __init__(
        self, package: str, python: str, manager: Any, op: Any, requests: Sequence[Request]
    ) -> None:
        self._package, self._context, self.made_by = package, op.context, made_by()
        self.tool = f"{python}:{package}"
        self.signature = ""
        """Of the failure, once the run has ended with one."""
        self.saved: list[CaptureTarget] = []
        self.unwritten: list[tuple[CaptureTarget, str]] = []
        """Each with the reason."""
        stream = io.BytesIO()
        op.write_bytecode(stream)
        self._bytecode = stream.getvalue()
        self._keys: Group = {
            "format_version": "3",
            "allow_unregistered_dialect": op.context.allow_unregistered_dialects,
            "made_by": self.made_by,
            "tool": dumps([without_home(self.tool)]),
            "version.xdsl_repro": __version__,
        }
        # A replay wraps an op that is no module in one, and the anchor `any` would then match that
        # module. So the anchor is given the op's name.
        name, (anchor, _, passes) = op.operation.name, str(manager).partition("(")
        self._pipeline = f"{name if anchor == 'any' else anchor}({passes}"
        self._text = None
        if name != "builtin.module":
            self._keys["missing"] = dumps([f"the ops around the {name} that the passes ran on"])
        elif any(mode.always for _, mode in requests) and _is_outermost(op):
            # The file is sure to be kept, so the bytecode need not be read back afterwards.
            self._text = _generic(op)
        self._claims = list(map(Claim, requests))
        self.targets = [claim.target for claim in self._claims if claim.target]
        for target in self.targets:
            target.write_ahead(
                lambda: with_trailer(self._bytecode, self._trailer({"pending": True}))
            )
        self._began_at = time.perf_counter()

    def end(self, error: BaseException | None) -> None:
        took = time.perf_counter() - self._began_at
        failure = _failure_keys(error) if error else {}
        self.signature = str(failure.get("failure.signature", ""))
        for claim in self._claims:
            with Guard("end a capture"), contextlib.closing(claim):
                if (target := claim.settle(self.signature or None, took)) is None:
                    continue
                slow = {} if target.exceeded is None else {"slower_than": dumps(target.exceeded)}
                try:
                    self._save(target.destination, {**failure, **slow})
                except Exception as problem:  # The pending file stays in its place.
                    self.unwritten.append((target, os_cause(problem)))
                    warn("could not write the reproducer to %s: %s", target.name, os_cause(problem))
                    continue
                target.remove_pending()
                if claim.is_wanted:
                    self.saved.append(target)

    def _save(self, destination: Destination, keys: Group) -> None:
        with Guard("find the version of the bindings"):
            if version := version_of(self._package):
                keys["tool.version"] = version
        ir = import_module(f"{self._package}.ir")
        try:
            if self._text is None:
                self._text = _generic(parse_bytes(ir, self._bytecode, self._context).operation)
        except ir.MLIRError:
            # The input did not verify, so only the bytecode can hold it.
            if (path := path_of(destination)) is None:
                raise
            write_atomically(path, with_trailer(self._bytecode, self._trailer(keys)))
        else:
            deliver(self._text.rstrip() + "\n" + self._trailer(keys), destination)

    def _trailer(self, keys: Group) -> str:
        """The bindings do not tell whether threads or the verifier are on. By default both are."""
        run: Group = {"pipeline": self._pipeline, "disable_threading": False, "verify_each": True}
        groups = {"mlir_reproducer": run, "xdsl_repro": self._keys | keys}
        return format_trailer({"external_resources": groups})


def _is_outermost(op: Any) -> bool:
    """Only such an op is printed with the aliases and resources that it uses."""
    try:
        return op.operation.parent is None
    except ValueError:  # The bindings' answer for an op that was parsed, built or cloned alone.
        return True


def _generic(op: Any) -> str:
    return str(op.get_asm(print_generic_op_form=True, enable_debug_info=True))


def _failure_keys(error: BaseException) -> Group:
    kind = "exception" if isinstance(error, Exception) else "interrupt"
    type_name, diagnostics = type(error).__name__, getattr(error, "error_diagnostics", None)
    # A pass may fail without a word, and the exception's own text then tells nothing.
    message = str(error) if diagnostics is None else next((d.message for d in diagnostics), "")
    message = without_home(message)
    return {
        "failure.kind": kind,
        "failure.signature": signature(None, kind, type_name, "", [message_shape(message)]),
        "failure.type": type_name,
        "failure.message": shorten(message, lines=50, width=2000),
        "failure.traceback": without_home(shorten("\n".join(errors_of(error)), lines=50)),
    }

"""The policy that asks another program, speaking the compiler's side of LLVM's protocol."""

import contextlib
import os
import shlex
import subprocess
from collections.abc import Iterator, Mapping, Sequence

from repro.decisions.channel import open_channel
from repro.decisions.policy import Policy, RichPolicy
from repro.decisions.tensors import TensorSpec, Value, byte_size, unpack
from repro.decisions.training_log.writer import LogWriter
from repro.errors import ReproError

_SECONDS_TO_EXIT = 5


class PolicyProcess:
    """A policy factory. It starts `command` with one more argument, BASE.

    The program reads a header and observations from `BASE.out`, and answers each with the raw
    bytes of the decision on `BASE.in`.
    """

    def __init__(self, command: Sequence[str | os.PathLike[str]]) -> None:
        if isinstance(command, str) or not command:
            raise ReproError("a policy's command is a list: the program, then its arguments")
        self._command = [os.fspath(word) for word in command]
        self._action = f"it would run {shlex.join(self._command)!r}"

    def __call__(self, inputs: Sequence[TensorSpec], decision: TensorSpec) -> Policy:
        return _ProcessPolicy(self._command, inputs, decision)


class _ProcessPolicy(RichPolicy):
    def __init__(
        self, command: Sequence[str], inputs: Sequence[TensorSpec], decision: TensorSpec
    ) -> None:
        self._program = command[0]
        self._decision = decision
        with contextlib.ExitStack() as cleanup:
            self._channel = cleanup.enter_context(
                open_channel(
                    lambda base: [*command, base],
                    read=".in",
                    write=".out",
                    stdin=subprocess.DEVNULL,
                )
            )
            if self._channel.outgoing is None:
                raise self._gone("opening its pipes")
            self._outgoing = self._channel.outgoing
            with self._sending():
                self._writer = LogWriter(self._outgoing, inputs, advice=decision)
            self._cleanup = cleanup.pop_all()

    def advise(self, inputs: Mapping[str, Value]) -> tuple[Value, Sequence[Value]]:
        with self._sending():
            self._writer.observe(inputs)
        reply = self._channel.incoming.read(byte_size(self._decision))
        if len(reply) < byte_size(self._decision):
            raise self._gone("answering")
        return unpack(self._decision, reply), ()

    def close(self) -> None:
        with self._cleanup:
            with contextlib.suppress(BrokenPipeError):
                self._outgoing.close()
            self._let_exit()

    @contextlib.contextmanager
    def _sending(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise self._gone("answering") from None

    def _let_exit(self) -> int | None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._channel.process.wait(_SECONDS_TO_EXIT)
        return self._channel.process.returncode

    def _gone(self, step: str) -> ReproError:
        """The error for a program that stopped before `step`."""
        status = self._let_exit()
        ending = "closed its pipe" if status is None else f"ended with status {status}"
        return ReproError(f"the policy program {self._program} {ending} without {step}")

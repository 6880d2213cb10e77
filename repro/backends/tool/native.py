"""Run the `main` of a tool's IR as native code, and compare what it prints from step to step."""

import functools
import os
import re
import shlex
import shutil
import signal
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from repro.backends.backend import Check, EditableIR, Results
from repro.backends.tool.program import Program, split_command
from repro.backends.tool.runs import print_with
from repro.backends.watcher import deadline
from repro.display import shell_command, shorten
from repro.errors import ReproError, UntrustedError
from repro.ir.text.model import IRText
from repro.pipeline.model import Pipeline
from repro.pipeline.syntax import parse_stored_pipeline
from repro.reproducer.failure.model import Miscompile
from repro.reproducer.failure.tool_output import Transcript
from repro.reproducer.model import ReproducerFile
from repro.reproducer.writing import format_ir, format_reproducer
from repro.run.results import MiscompileError

_TO_LOOPS = (
    "func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith{include-apply-rescale},"
    "tosa-to-tensor,tosa-to-scf,lower-vector-mask,lower-vector-multi-reduction),"
    "convert-elementwise-to-linalg,one-shot-bufferize{bufferize-function-boundaries},"
    "convert-linalg-to-loops,convert-bufferization-to-memref,convert-vector-to-scf,lower-affine"
)
_TO_LLVM = (
    "expand-strided-metadata,lower-affine,convert-scf-to-cf,convert-complex-to-standard,"
    "convert-vector-to-llvm,convert-math-to-llvm,convert-math-to-libm,convert-to-llvm,"
    "reconcile-unrealized-casts"
)
_RUNTIME_CHECKS = "generate-runtime-verification"
_LIBRARIES = ("mlir_runner_utils", "mlir_c_runner_utils")
_TAKES_ONLY_LLVM = re.compile(r"mlir-(runner|cpu-runner|translate)")
_MAIN = re.compile(r"func @main\(\)(?: -> (\w+))?")

# glibc fills fresh memory with the complement of such a byte, unless that memory comes from its
# per-thread cache. One of the two fillings makes numbers positive, and the other negative.
_FILLINGS = (0xA5, 0x3C)
_FILL = "export GLIBC_TUNABLES=glibc.malloc.tcache_count=0 MALLOC_PERTURB_={}"
_MOST_OUTPUT_KIB = 32 << 10

_ANY = "<any>"
# A correct pass may change an address, the layout in `printMemref`'s header, and a NaN's sign.
_MAY_VARY = re.compile(
    r"(?<=base@ = )\S+|\b0x[0-9a-f]{9,12}\b|(?<= offset = )\d+(?= sizes = )"
    r"|(?<=\] strides = )\[.*?\]|-?\bnan\b"
)
_SPECIAL_IN_A_CHECK = re.compile(r"\{|\[\[+|(?<=[A-Z])[:.]")
_SLOWDOWN = 10
"""How many times the input's CPU time a candidate of a reduction may use."""
_PATIENCE = 3
"""A program is reported as endless only after this many times the limit for a candidate."""
_NEXT_CHUNK = "// --- the same IR, for another pipeline"


class Outcome(NamedTuple):
    """What a program printed, and how it ended if that was not well."""

    printed: str
    ending: str | None = None
    is_endless: bool = False

    @property
    def effect(self) -> str:
        """The kind of miscompile, if a program that ended well has this outcome after a pass."""
        return "Endless" if self.is_endless else "Undefined" if self.ending else "WrongResult"

    def lines(self) -> list[str]:
        return [*self.printed.splitlines(), *([f"({self.ending})"] if self.ending else [])]


class NativeRunner:
    """Lowers IR with the tool, and runs it with `mlir-runner`; or hands it to the user's command.

    A command that starts with `mlir-runner` or `mlir-translate` takes only the LLVM dialect, so
    the IR is lowered for it too. The methods raise `ReproError` for IR that cannot be run.
    """

    def __init__(self, program: Program, command: str | None, timeout: float | None) -> None:
        """`timeout` is for each call. With None, the limit is that of the attempt's runs."""
        if not program.trust:
            raise UntrustedError("comparing what it prints would run its code natively")
        self._program, self._command, self._timeout = program, command, timeout
        first = os.path.basename("".join(split_command(command or "")[:1]))
        lowers = command is None or bool(_TAKES_ONLY_LLVM.match(first))
        self.lowering = _lowering(True, with_checks=False) if lowers else None
        self._checked_lowering = _lowering(lowers, with_checks=True)
        self._default = None if command else _find_mlir_runner(program)

    def lower(self, ir: IRText, *, with_checks: bool = False) -> str:
        """The runner's input. `with_checks`, it has MLIR's runtime checks, and no stack buffer."""
        text, lowering = format_ir(ir), self._checked_lowering if with_checks else self.lowering
        if lowering is None:
            return text
        if with_checks:
            # Only memory from the heap can be filled.
            text = text.replace('"memref.alloca"(', '"memref.alloc"(')
        with deadline("the IR had been lowered", self._timeout):
            return print_with(self._program, text, lowering, (), ()).output

    def run(self, lowered: str, filling: int = 0, cpu_seconds: int | None = None) -> Outcome:
        """A program that uses up `cpu_seconds` is endless. A busy machine cannot cause that."""
        command = self._command or f"exec {shlex.join(self._default_command(lowered))}"
        script = f"{_FILL.format(_FILLINGS[filling])}; ulimit -f {_MOST_OUTPUT_KIB}\n{command}"
        # Without pipefail, a failure early in the user's pipe would look like a change of output.
        shell = Program(["bash", "-o", "pipefail", "-c", script], trust=True)
        with deadline("@main had ended", self._timeout, at_least=_SLOWDOWN * (cpu_seconds or 0)):
            call = shell.call(
                lowered, None, for_output=True, cpu_seconds=cpu_seconds, on_progress=_has_crashed
            )
        # A shell gives 128 and the signal's number for a program that a signal ended.
        status = call.returncode
        death = call.said.death(128 - status if 128 < status < 128 + signal.NSIG else status)
        printed = _MAY_VARY.sub(lambda found: "nan" if "nan" in found[0] else _ANY, call.output)
        if death.signal_number == signal.SIGKILL and _has_crashed(call.said):
            return Outcome(printed, "it crashes")
        if death.signal_number in (signal.SIGKILL, signal.SIGXFSZ):
            return Outcome("", "it meets the limit on time, memory or output", is_endless=True)
        if death.exit_code:
            raise ReproError(f"the runner ends with {death}: {shorten(call.said.text(), lines=2)}")
        # SIGPIPE only means that a command such as `head` had read enough.
        ending = None if death.signal_number in (None, signal.SIGPIPE) else f"it dies of {death}"
        return Outcome(printed, ending)

    def run_first(self, lowered: str) -> tuple[Outcome, int]:
        """Also returns the `cpu_seconds` to allow the same program after some passes."""
        began, outcome, ended = os.times(), self.run(lowered), os.times()
        took = sum(ended[2:4]) - sum(began[2:4])  # The user and system time of children.
        return outcome, max(1, round(_SLOWDOWN * took))

    def lower_both(self, ir: IRText, pipeline: Pipeline) -> tuple[str, str] | None:
        """Lower `ir` both as it is and after `pipeline`. None if one call cannot do that.

        Starting the tool costs more than its work. So its input has two chunks, and each is a
        reproducer, which is the only way to give them different pipelines.
        """
        if self.lowering is None:
            return None
        # Verifying `whole` saves the call that would show the pipeline's output to be valid.
        whole = pipeline.with_steps(*pipeline.steps, *self.lowering.steps)
        files = (
            ReproducerFile(ir, self.lowering, verify_each=False, format_version=None),
            ReproducerFile(ir, whole, verify_each=True, format_version=None),
        )
        text = f"{_NEXT_CHUNK}\n".join(map(format_reproducer, files))
        flags = [f"--{flag}={_NEXT_CHUNK}" for flag in ("split-input-file", "output-split-marker")]
        with deadline("the IR had been lowered", self._timeout):
            call = self._program.call(text, None, ["--run-reproducer", *flags], for_output=True)
        if call.returncode and call.said.refusals:
            return None
        if call.returncode:
            raise ReproError(f"the IR cannot be lowered: {shorten(call.said.text(), lines=2)}")
        before, _, after = map(str.strip, call.output.partition(_NEXT_CHUNK))
        return before, after

    def require_defined(self, ir: IRText, outcome: Outcome) -> None:
        """Raises `ReproError` if `outcome`, which `ir` gave, may be due to undefined behaviour."""
        try:
            checked = self.lower(ir, with_checks=True)
            first = self.run(checked)
        except ReproError:
            if self.lowering is not None:
                raise
            # The user's runner need not know the ops that the checks are made of.
            checked, first = self.lower(ir), outcome
        if first.ending:
            said = shorten(first.printed[max(0, first.printed.find("ERROR: ")) :], lines=3)
            raise ReproError(f"the input is undefined: it fails MLIR's runtime checks\n{said}")
        if first != outcome or self.run(checked, filling=1) != outcome:
            raise ReproError(
                "the input is undefined: what @main prints varies from run to run, or with the "
                "contents of fresh memory"
            )

    def lit_lines(self, ir: IRText) -> list[str]:
        """To follow a RUN line: they run its output, and expect what `ir` prints."""
        lowered = self.lower(ir)
        commands = []
        if self.lowering is not None:
            flag = self._program.pipeline_flag(self.lowering)
            commands.append(shell_command([os.path.basename(self._program.name), flag]))
        if self._command:
            commands.append(" ".join(self._command.split("\n")).replace("%", "%%"))
        else:
            # MLIR's own lit configuration defines a substitution for each library.
            libraries = ",".join(f"%{name}" for name in _LIBRARIES)
            flags = " ".join(self._default_command(lowered)[1:-1])
            commands.append(f"mlir-runner {flags} --shared-libs={libraries}")
        commands.append(
            "FileCheck %s --match-full-lines --implicit-check-not='{{.}}' --allow-empty"
        )
        printed = filter(None, map(str.strip, self.run(lowered).lines()))
        runs = " \\\n".join(f"// RUN:   | {command}" for command in commands)
        return [runs, *(f"// CHECK: {_for_filecheck(line)}" for line in printed)]

    def _default_command(self, lowered: str) -> list[str]:
        assert self._default is not None
        if (main := _MAIN.search(lowered)) is None:
            raise ReproError("there is no function @main without arguments")
        folder = self._default.parents[1] / "lib"
        found = (sorted(folder.glob(f"lib{name}.[sd]*"))[:1] for name in _LIBRARIES)
        libraries = ",".join(str(path) for paths in found for path in paths)
        result = f"--entry-point-result={main[1] or 'void'}"
        return [str(self._default), "-e", "main", result, f"--shared-libs={libraries}"]


@functools.cache
def _lowering(to_llvm: bool, with_checks: bool) -> Pipeline:
    before, after = (_TO_LOOPS, _TO_LLVM) if to_llvm else ("lower-affine", None)
    parts = [before, _RUNTIME_CHECKS if with_checks else None, after]
    return Pipeline(parse_stored_pipeline(f"builtin.module({','.join(filter(None, parts))})"))


def _find_mlir_runner(program: Program) -> Path:
    beside = Path(program.path).resolve().with_name("mlir-runner")
    if (found := shutil.which(beside) or shutil.which("mlir-runner")) is None:
        raise ReproError(
            f"there is no mlir-runner beside {program.name} or on the PATH; "
            "give --runner a command that runs the IR on its standard input"
        )
    return Path(found).resolve()


def _has_crashed(said: Transcript) -> bool:
    """Only LLVM's own heading counts, as a healthy runner may also say where to report bugs."""
    return "Stack dump:" in said.text().splitlines()


def _for_filecheck(line: str) -> str:
    """Text that FileCheck or lit would act on is spelled as a regular expression."""
    line = _SPECIAL_IN_A_CHECK.sub(lambda found: "{{[" + "][".join(found[0]) + "]}}", line)
    return re.sub(r"\bnan\b", "{{-?nan}}", line).replace(_ANY, "{{.*}}")


class PrintedResults(Results):
    """Compares what `main` prints after each step with what it printed when it could first run.

    The costly check that this first program is defined is made only once there is a difference.
    """

    def __init__(self, runner: NativeRunner, pipeline: Pipeline) -> None:
        self._runner, self._pipeline = runner, pipeline
        self._original: tuple[IRText, Outcome] | None = None
        self._lowered: str | None = None
        """Of the last stage that could be run. A step that leaves it the same needs no run."""
        self._last_run = self._cpu_seconds = 0
        self._gaps: dict[int, str] = {}
        """Why the IR could not be run, by the number of steps done."""
        self._known: dict[int, Outcome] = {}
        """What `may_show` has run already, by the number of steps done."""

    def may_show(self, effect: str, ir: IRText, cpu_seconds: int) -> bool:
        """A quick look at both ends of the pipeline, which turns most candidates away."""
        if (lowered := self._runner.lower_both(ir, self._pipeline)) is None:
            return True
        run = functools.partial(self._runner.run, cpu_seconds=cpu_seconds)
        if lowered[0] == lowered[1] or (before := run(lowered[0])).ending:
            return False
        if not (after := run(lowered[1])).is_endless:  # Or else `compare` waits longer for it.
            self._known, self._cpu_seconds = {0: before, len(self._pipeline): after}, cpu_seconds
        # With several steps, an earlier one may show `effect` although the last does not.
        return before != after and (after.effect == effect or len(self._pipeline) > 1)

    def knows_every_stage(self) -> bool:
        return len(self._known) > len(self._pipeline)

    def compare(self, ir: EditableIR, steps_done: int) -> None:
        text = ir.write()
        try:
            outcome = self._known.get(steps_done) or self._outcome(text)
        except ReproError as error:
            self._gaps[steps_done] = shorten(str(error), lines=3)
            if self._original is None and steps_done >= len(self._pipeline) - 1:
                raise ReproError(f"cannot compare results: {self._gaps[0]}") from None
            return
        if self._original is None:
            if outcome.ending:
                raise ReproError(f"cannot compare results: when the input runs, {outcome.ending}")
            self._original = text, outcome
        elif outcome != self._original[1]:
            self._runner.require_defined(*self._original)
            raise _difference(self._original[1], outcome, steps_done - self._last_run)
        self._last_run = steps_done

    def _outcome(self, text: IRText) -> Outcome:
        lowered = self._runner.lower(text)
        if self._original is None:
            outcome, self._cpu_seconds = self._runner.run_first(lowered)
        elif lowered == self._lowered:
            outcome = self._original[1]
        else:
            outcome = self._runner.run(lowered, cpu_seconds=_PATIENCE * self._cpu_seconds)
        self._lowered = lowered
        return outcome

    def coverage(self) -> str:
        if self._original is not None and not self._original[1].printed:
            return "@main prints nothing, so only a crash or a hang would have shown"
        gaps = map(self.gap, (len(self._pipeline), *self._gaps))
        said = next(filter(None, gaps), "@main prints the same throughout")
        ours = {step.name for step in self._runner.lowering.steps} if self._runner.lowering else ()
        if shared := {step.name for step in self._pipeline.steps if step.name in ours}:
            said += f"\na bug in {', '.join(sorted(shared))} may not show: we lower with it too"
        return said

    def gap(self, steps_done: int) -> str | None:
        """Why the IR could not be run at that point, if it could not."""
        if (reason := self._gaps.get(steps_done)) is None:
            return None
        stage = f"the IR after step {steps_done}" if steps_done else "the input"
        return f"{stage} cannot be run: {reason}"

    def check_for(self, local: ReproducerFile) -> Check:
        runner = self._runner

        @functools.cache
        def run_the_input() -> tuple[Outcome, int]:
            return runner.run_first(runner.lower(local.ir))

        def check(ir: EditableIR) -> str | None:
            before, cpu_seconds = run_the_input()
            after = runner.run(runner.lower(ir.write()), cpu_seconds=_PATIENCE * cpu_seconds)
            return None if before == after else str(_difference(before, after, 1))

        return check


def _difference(before: Outcome, after: Outcome, steps_blamed: int) -> MiscompileError:
    """The texts start at the first line that differs."""
    pairs = enumerate(zip_longest(before.lines(), after.lines()))
    start = next((number for number, (old, new) in pairs if old != new), 0)
    skipped = f"(from line {start + 1}) " if start else ""
    old, new = (
        skipped + (shorten("\n".join(side.lines()[start:]), lines=4) or "(nothing)")
        for side in (before, after)
    )
    facts = Miscompile(
        function="@main", input="", arguments="", before=old, after=new, steps_blamed=steps_blamed
    )
    return MiscompileError(after.effect, facts)

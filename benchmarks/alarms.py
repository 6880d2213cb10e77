"""Compare results across real passes, and check each alarm with mlir-runner.

An alarm is confirmed if mlir-runner gives different results before and after, or dies only after.
The rest are printed whole, to be read: undefined behaviour need not show on any one machine.
"""

import argparse
import io
import json
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from xdsl.printer import Printer
from xdsl.utils.exceptions import ParseError, VerifyException

from repro import PassManager
from repro.interpreter.behaviour import observe
from repro.interpreter.comparison import Comparison
from repro.interpreter.data import input_text
from repro.interpreter.executable import Executable
from repro.interpreter.values import Poison
from support.native import run_natively
from support.random_programs import random_module
from support.shaped_programs import MLIR_PIPELINES, compare_across, shaped_module
from support.tools import parse

XDSL_PASSES = """canonicalize cse dce licm lower-affine control-flow-hoist constant-fold-interp
    loop-hoist-memref scf-for-loop-range-folding scf-for-loop-flatten scf-for-loop-unroll"""
MLIR_PASSES = """--canonicalize --cse --loop-invariant-code-motion --sccp --lower-affine
    --math-uplift-to-fma --arith-expand --convert-scf-to-cf --canonicalize"""


def mlir_opt():
    folder = subprocess.check_output(["llvm-config-22", "--bindir"], text=True).strip()
    return Path(folder, "mlir-opt")


def generic(module):
    stream = io.StringIO()
    printer = Printer(stream=stream, print_generic_format=True)
    for op in module.ops:
        printer.print_op(op)
        printer.print_string("\n")
    return stream.getvalue()


def verdict(before, after, difference):
    program = Executable(parse(before, allow_unregistered=True)[1])
    results = []
    try:
        function = program.lookup(difference.function[1:])
        seen = observe(program, function, difference.input, 10**6)
        call = function, difference.input, [output.datum.shape for output in seen.outputs]
        for text in (before, after):
            (outputs,) = run_natively(mlir_opt(), text, [call])
            results.append(
                [
                    repr(number)
                    for output, numbers in zip(seen.outputs, outputs, strict=True)
                    for ours, number in zip(output.datum.elements, numbers, strict=True)
                    if not isinstance(ours, Poison)
                ]
            )
    except Exception as error:
        died_after = results and str(error).startswith("mlir-runner: -")
        return "confirmed" if died_after else f"MLIR cannot run it: {str(error)[:100]}"
    return "confirmed" if results[0] != results[1] else "not confirmed"


def survey(name, text, steps, totals):
    """`steps` are xDSL's passes, or flags of mlir-opt."""
    ctx, module = parse(text, allow_unregistered=True)
    comparison = Comparison(module)
    # A function that no pass changes is never run, so see whether it could be.
    trial = Comparison(module.clone())
    trial.advance(module, 1)
    runnable = trial.coverage(str).compared
    for stage, step in enumerate(steps, 1):
        before = generic(module)
        try:
            if str(step).startswith("--"):
                command = [mlir_opt(), step, "--mlir-print-op-generic"]
                ctx, module = parse(subprocess.check_output(command, input=before, text=True))
            else:
                PassManager(step).run(ctx, module)
        except Exception:
            totals["pipelines that failed"] += 1
            return
        if (difference := comparison.advance(module, stage)) is not None:
            result = verdict(before, after := generic(module), difference)
            totals[f"alarms in {step}, {result}"] += 1
            call = f"{difference.function}{input_text(difference.input)}"
            print(f"{name}: {step}: {result}: {call}: {difference.before} -> {difference.after}")
            if result != "confirmed":
                print(parse(before, True)[1], parse(after, True)[1], sep="\n", file=sys.stderr)
            return
    count_coverage(comparison, totals)
    totals["functions that can be run before the passes"] += len(runnable)
    compared = set(comparison.coverage(str).compared)
    totals["functions that can be run before and after"] += len(compared.intersection(runnable))


def survey_shaped(seed, totals):
    """Alarms are printed with their program, as `run_natively` lacks some of these signatures."""
    text, flags = shaped_module(seed, 5), MLIR_PIPELINES[seed % len(MLIR_PIPELINES)].split()
    try:
        difference, comparison = compare_across(mlir_opt(), text, flags)
    except (subprocess.CalledProcessError, ParseError, VerifyException) as error:
        print(f"shaped seed {seed}: {str(error)[-200:]}", file=sys.stderr)
        totals["pipelines that failed"] += 1
        return
    if difference is None:
        count_coverage(comparison, totals)
        return
    step = flags[difference.since - 1]
    totals[f"alarms in {step}, not checked"] += 1
    call = f"{difference.function}{input_text(difference.input)}"
    print(f"shaped seed {seed}: {step}: {call}: {difference.before} -> {difference.after}")
    (program,) = (each for each in text.split("func.func ") if each.startswith(difference.function))
    print(f"func.func {program}", flush=True)


def count_coverage(comparison, totals):
    coverage = comparison.coverage(str)
    totals["functions compared"] += len(coverage.compared)
    totals["functions compared, but unchanged"] += coverage.unchanged
    totals["functions compared in part"] += len(coverage.partly)
    totals["functions not compared"] += len(coverage.skipped)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, help="see tests/README.md")
    parser.add_argument("--seeds", type=int, default=0, help="random functions for xDSL's passes")
    parser.add_argument("--mlir-seeds", type=int, default=0, help="sets of ten for MLIR's passes")
    parser.add_argument("--shaped-seeds", type=int, default=0, help="sets of five with arrays")
    args, totals = parser.parse_args(), Counter()
    for case in json.loads((args.corpus / "pipelines.json").read_text()) if args.corpus else ():
        text = (args.corpus / "files" / case["file"]).read_text()
        text = text if case["chunk"] is None else text.split("// -----")[case["chunk"]]
        if case["succeeds"]:
            pipeline = PassManager(case["pipeline"]).pipeline
            steps = [pipeline.with_steps(step) for step in pipeline.steps]
            survey(f"{case['file']} {case['chunk']}", text, steps, totals)
    for seed in range(args.seeds):
        passes = random.Random(seed).sample(XDSL_PASSES.split(), k=7)
        steps = [*passes, "convert-scf-to-cf", "canonicalize"]
        survey(f"seed {seed}", random_module(seed), steps, totals)
    for seed in range(args.mlir_seeds):
        survey(f"seed {seed}", random_module(seed, 10), MLIR_PASSES.split(), totals)
    for seed in range(args.shaped_seeds):
        survey_shaped(seed, totals)
    for what, count in sorted(totals.items()):
        print(f"{count:6} {what}")


if __name__ == "__main__":
    main()

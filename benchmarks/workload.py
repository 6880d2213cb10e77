"""The workload that the speed figures are measured on, and how two sides are compared."""

import argparse
import gc
import multiprocessing
import os
import random
import resource
import statistics
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.parser import Parser

BIN = Path(sys.executable).parent
_FORK = multiprocessing.get_context("fork")

PIPELINE = ",".join(
    [
        *("canonicalize", "cse", "licm", "lower-affine", "cse", "dce", "control-flow-hoist"),
        *("reconcile-unrealized-casts", "convert-scf-to-cf"),
        *("cse", "dce", "reconcile-unrealized-casts"),
    ]
)

# A process inherits its parent's peak memory, so a small one starts the command.
_PEAK_OF_COMMAND = """
import resource, subprocess, sys
result = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak * (1 if sys.platform == "darwin" else 1024), result.stdout)
"""

_LOOP = """\
{result} = scf.for %i{n} = %zero to %length step %one iter_args(%sum{n} = {start}) -> (i32) {{
  %item{n} = memref.load %data[%i{n}] : memref<64xi32>
  %scaled{n} = arith.muli {invariant}, %x : i32
  %term{n} = arith.addi %item{n}, %scaled{n} : i32
  %next{n} = arith.addi %term{n}, %sum{n} : i32
  scf.yield %next{n} : i32
}}"""


def generate(functions):
    """Functions of 80 statements, about 105 ops: 80% arithmetic, 15% constants and 5% loops."""
    rng = random.Random(0)
    lines = []
    for index in range(functions):
        lines.append(f"func.func @kernel{index}(%x: i32, %y: i32, %data: memref<64xi32>) -> i32 {{")
        for name, number in (("zero", 0), ("one", 1), ("length", 64)):
            lines.append(f"%{name} = arith.constant {number} : index")
        recent = ["%x", "%y"]
        for n, kind in enumerate(
            rng.choices(["arithmetic", "constant", "loop"], [80, 15, 5], k=80)
        ):
            result, last, other = f"%r{n}", recent[-1], rng.choice(recent)
            operation = rng.choice(["addi", "subi", "muli", "xori"])
            lines.append(
                {
                    "arithmetic": f"{result} = arith.{operation} {last}, {other} : i32",
                    "constant": f"{result} = arith.constant {rng.randint(2, 100)} : i32",
                    "loop": _LOOP.format(result=result, n=n, start=last, invariant=other),
                }[kind]
            )
            recent = [*recent[-5:], result]
        lines += [f"func.return {recent[-1]} : i32", "}"]
    return "builtin.module {\n" + "\n".join(lines) + "\n}\n"


def argument_parser(description, rows, rounds=11):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(rows)} (default: all)")
    parser.add_argument("--rounds", type=int, default=rounds)
    parser.add_argument("--generator", help="a script that prints a module of N functions")
    return parser


def module_text(args, functions):
    if args.generator is None:
        return generate(functions)
    return subprocess.check_output([sys.executable, args.generator, str(functions)], text=True)


def context(allow_unregistered=False):
    ctx = Context(allow_unregistered=allow_unregistered)
    for name, factory in get_all_dialects().items():
        ctx.register_dialect(name, factory)
    return ctx


def parsed(text):
    ctx = context()
    return ctx, Parser(ctx, text).parse_module()


def seconds(work):
    gc.collect()
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def command_seconds(*words, status=0, says=""):
    began = time.perf_counter()
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True)
    took = time.perf_counter() - began
    if result.returncode != status or says not in result.stderr:
        sys.exit(f"{words[0]} exited with {result.returncode}: {result.stderr[-2000:]}")
    return took


def command_cpu_seconds(*words, **expected):
    """Of all of its processes."""
    before = _children_cpu_seconds()
    command_seconds(*words, **expected)
    return _children_cpu_seconds() - before


def _children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def command_memory(*words):
    """The peak resident bytes of the largest of its processes, and what it printed."""
    launch = [sys.executable, "-c", _PEAK_OF_COMMAND, *map(str, words)]
    peak, output = subprocess.check_output(launch, text=True).split(" ", 1)
    return int(peak), output


def allocated(work):
    """The most bytes that Python held at once for it."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def compare(title, ours, theirs, rounds, target, unit="s"):
    """Each side returns one measurement. They take turns, and take turns at going first."""
    pairs = []
    for round_ in range(rounds):
        if round_ % 2:
            pairs.append((ours(), theirs()))
        else:
            pairs.append((theirs(), ours())[::-1])
    report(title, pairs, target, unit)


def compare_cpu(title, ours, theirs, rounds, target, *, collect_garbage=True):
    """Each side is work to do in a fork of this process; its children's CPU time counts too.

    The two run at once on one core, so the kernel alternates them every few milliseconds, and
    whatever else slows the machine slows both alike.
    """
    pairs = []
    for _ in range(rounds):
        both_ready = _FORK.Barrier(2)
        times = _FORK.Array("d", 2)
        sides = [
            _FORK.Process(target=_time_cpu, args=(work, collect_garbage, both_ready, times, index))
            for index, work in enumerate((ours, theirs))
        ]
        for side in sides:
            side.start()
        for side in sides:
            side.join()
        if any(side.exitcode for side in sides):
            sys.exit(f"{title}: a side failed")
        pairs.append(tuple(times))
    report(title, pairs, target, "CPU s")


def _time_cpu(work, collect_garbage, both_ready, times, index):
    def used():
        return time.process_time() + _children_cpu_seconds()

    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    gc.collect()  # This also copies the pages that the fork shares, which is no cost of the work.
    if not collect_garbage:
        gc.disable()
    both_ready.wait()
    began = used()
    work()
    times[index] = used() - began


def command(*words, **expected):
    return lambda: command_seconds(*words, **expected)


def report(title, pairs, target, unit):
    ratios = sorted(mine / other for mine, other in pairs)
    mine, other = (statistics.median(side) for side in zip(*pairs, strict=True))
    print(
        f"{title}: {statistics.median(ratios):.3f} (at most {target}; "
        f"{ratios[0]:.2f} to {ratios[-1]:.2f}; {mine:.3g} against {other:.3g} {unit})",
        flush=True,
    )

"""Runs each case in the JSON file that it is given, as a program of its own would.

It imports once and forks for each, and the forks exit as Python does. Each case's folder gets the
files `stdout`, `stderr` and `status`.
"""

import gc
import json
import os
import random
import resource
import signal
import sys
import tempfile
import traceback
from pathlib import Path

from xdsl.passes import PassPipeline

from repro import ArtifactDumper, PassManager, PipelineFailure, capture_all
from repro.cli.opt.main import main
from support import unruly
from support.tools import parse


def use_library(case):
    manager = PassManager(case["pipeline"])
    if case["capture"]:
        mode = case["mode"]
        place = ArtifactDumper("kept") if mode == "dumper" else "kept/r.mlir"
        manager.enable_reproducer(place, local=mode == "local", always=mode == "always")
    ctx, module = parse()
    try:
        manager.run(ctx, module)
    except PipelineFailure as failure:
        print(repr(failure), repr(failure.__cause__), failure.failure.message)
        sys.exit(1)
    print(module)


def use_capture_all(case):
    """The other side is plain xDSL."""
    passes = [step.pass_ for step in PassManager(case["pipeline"]).pipeline.steps]
    if case["capture"]:
        mode = case["mode"]
        place = "kept" if mode == "dumper" else "kept/r.mlir"
        capture_all(place, local=mode == "local", always=mode == "always")
    ctx, module = parse()
    try:
        PassPipeline(tuple(passes)).apply(ctx, module)
    except Exception as error:
        print(repr(error), [frame.name for frame in traceback.extract_tb(error.__traceback__)])
        sys.exit(1)
    print(module)


def use_repro_opt(case):
    flags = {
        "crash": ["--crash-reproducer=kept/r.mlir"],
        "local": ["--crash-reproducer=kept/r.mlir", "--local-reproducer"],
        "always": ["--generate-reproducer=kept/r.mlir"],
        "dumper": ["--timeout=60"],
    }[case["mode"]] * case["capture"]
    if case["capture"] and case["mode"] == "dumper":
        os.environ["XDSL_REPRO_DIR"] = "kept"
    sys.argv = ["repro-opt", "in.mlir", f"--load={unruly.PATH}", "-p", case["pipeline"], *flags]
    sys.argv += ["-o", "host/out.mlir"] * case["to_file"]
    main()


def become(case):
    os.chdir(case["folder"])
    os.environ.update(CASE_FOLDER=case["folder"], TMPDIR=os.path.abspath("tmp"))
    tempfile.tempdir = None
    for number, name in ((1, "stdout"), (2, "stderr")):
        with open(name, "w") as file:
            os.dup2(file.fileno(), number)
    if case["ignores_sigchld"]:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    random.seed(0)
    hosts = {"library": use_library, "capture_all": use_capture_all, "repro-opt": use_repro_opt}
    hosts[case["host"]](case)
    sys.exit()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # So that the forks find imported what capture and diagnosis need.
    with tempfile.TemporaryDirectory() as folder:
        warm = PassManager("cse,test-pass-failure")
        warm.enable_reproducer(ArtifactDumper(folder))
        try:
            warm.run(*parse())
        except PipelineFailure:
            gc.freeze()
    for case in json.loads(Path(sys.argv[1]).read_text()):
        if (pid := os.fork()) == 0:
            become(case)
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        # As a shell gives it.
        Path(case["folder"], "status").write_text(str(128 - code if code < 0 else code))

"""The user's code that the golden reproducers were recorded with. Never edit it."""

import ctypes
import enum
import json
import os
import signal
import sys
from dataclasses import dataclass

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import StringAttr, i64
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriteWalker, RewritePattern, op_type_rewrite_pattern

from repro import Failure, PassManager, Pipeline
from repro.decisions import (
    Advisor,
    LogReplay,
    OnnxModel,
    PolicyProcess,
    TensorSpec,
    log_reward,
)

X, MASK, CHOICE = TensorSpec("x"), TensorSpec("mask", shape=(2,)), TensorSpec("choice")


def first_function(module):
    return next(op for op in module.ops if isinstance(op, func.FuncOp))


def first_assert(module):
    check(1, 0)


def second_assert(module):
    check(0, 1)


def check(rank, stride):
    assert rank == 0
    assert stride == 0


def wrapped(module):
    raise ValueError(
        f"no layout for {first_function(module).sym_name.data} in this module, "
        "which has no target that would say what the default is"
    )


def caused(module):
    try:
        module.attributes["layout"]
    except KeyError as error:
        raise RuntimeError("the module has no layout") from error


def in_python(module):
    json.loads("{")


def in_comprehension(module):
    return [op.attributes["layout"] for op in module.ops]


def in_shared_code(module):
    first_function(module).body.block.first_op.erase()


def emit_error(module):
    first_function(module).emit_error("cannot lower this function", ValueError("no body"))


class Narrow(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.AddiOp, rewriter):
        raise NotImplementedError(f"cannot narrow {op.result.type}")


def pattern(module):
    PatternRewriteWalker(Narrow()).rewrite_module(module)


def wrong_type(module):
    function = first_function(module)
    function.function_type = type(function.function_type).from_lists([i64], [i64])


def interrupt(module):
    raise KeyboardInterrupt


def terminate(module):
    os.kill(os.getpid(), signal.SIGTERM)
    signal.pause()


def segfault(module):
    ctypes.string_at(0)


def system_exit(module):
    sys.exit(4)


def recursion(module):
    recursion(module)


def memory(module):
    bytearray(1 << 60)


def group(module):
    errors = []
    for task in (first_assert, in_python):
        try:
            task(module)
        except Exception as error:
            errors.append(error)
    raise ExceptionGroup("some tasks failed", errors)


def nested(module):
    PassManager(Golden("first_assert")).run(None, module)


def nested_ours(module):
    PassManager("test-pass-failure").run(None, module)


def nested_verify(module):
    PassManager(Golden("wrong_type")).run(None, module)


def bad_pipeline(module):
    PassManager("no-such-pass")


def bad_run(module):
    PassManager("cse").run(None, None)


def module_attributes(module):
    module.attributes["seen"] = StringAttr("yes")


def added_beside(module):
    module.body.block.add_op(func.FuncOp.external("extra", [], []))


def changed_outside(module):
    for op in list(module.ops)[1:]:
        op.attributes["seen"] = StringAttr("yes")


def decide(policy=None, features=None, default=0, mask="mask", decision=CHOICE):
    with Advisor([X, MASK], decision, policy=policy, mask=mask) as advisor:
        advisor.decide(features or {"x": 1, "mask": [1, 0]}, default=default, site="@f")


ADVICE = {
    "policy_raises": lambda: decide(lambda *specs: lambda inputs: 1 // 0),
    "policy_does_not_start": lambda: decide(lambda *specs: {}["weights"]),
    "policy_answers_badly": lambda: decide(lambda *specs: lambda inputs: "yes"),
    "policy_breaks_mask": lambda: decide(lambda *specs: lambda inputs: 1),
    "no_model": lambda: decide(OnnxModel("absent.onnx")),
    "no_log": lambda: decide(LogReplay("absent.log")),
    "no_program": lambda: decide(PolicyProcess(["./absent-policy"])),
    "program_ends": lambda: decide(PolicyProcess(["true"])),
    "command_is_text": lambda: PolicyProcess("policy"),
    "mask_forbids_default": lambda: decide(default=1),
    "mask_is_no_feature": lambda: decide(mask="other"),
    "masked_float": lambda: decide(decision=TensorSpec("choice", "float")),
    "feature_missing": lambda: decide(features={"x": 1}),
    "feature_unknown": lambda: decide(features={"x": 1, "mask": [1, 0], "y": 2}),
    "feature_misfit": lambda: decide(features={"x": "one", "mask": [1, 0]}),
    "feature_shape": lambda: decide(features={"x": 1, "mask": [1, 0, 0]}),
    "feature_ragged": lambda: decide(features={"x": 1, "mask": [[1], [0, 0]]}),
    "feature_twice": lambda: Advisor([X, X], CHOICE),
    "spec_type": lambda: TensorSpec("x", "text"),
    "spec_shape": lambda: TensorSpec("x", shape=(-1,)),
    "spec_size": lambda: TensorSpec("x", shape=(1 << 40,)),
    "observation_size": lambda: Advisor(
        [TensorSpec(f"x{n}", shape=(1 << 20,)) for n in range(99)], CHOICE
    ),
    "decides": decide,
    "rewards": lambda: log_reward(1),
}


@dataclass(frozen=True)
class Golden(ModulePass):
    name = "golden"

    does: str

    def apply(self, ctx, op):
        if self.does in ADVICE:
            ADVICE[self.does]()
        else:
            globals()[self.does](op)


class Speed(enum.Enum):
    FAST = 1


@dataclass(frozen=True)
class Holds(ModulePass):
    """Fails with the class of its option, so a replay shows that the option was rebuilt."""

    name = "holds"

    spec: TensorSpec | None = None
    inner: ModulePass | None = None
    pipeline: Pipeline | None = None
    failure: Failure | None = None
    speed: Speed | None = None

    def apply(self, ctx, op):
        if self.inner is not None:
            self.inner.apply(ctx, op)
        if self.pipeline is not None:
            PassManager(self.pipeline).run(ctx, op)
        raise ValueError(f"holds a {type(self.spec or self.failure or self.speed).__name__}")

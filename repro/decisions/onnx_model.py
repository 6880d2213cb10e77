"""The policy that runs an ONNX model, and tiny mock models to try it with.

The model gets only the inputs that it declares. An `output_spec.json` beside it, in LLVM's format,
says which output is the decision and which others to log. Mismatches are refused before any advice.
numpy, onnx and onnxruntime are imported only when needed.
"""

import json
import math
import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from repro.decisions import tensors
from repro.decisions.policy import Policy, RichPolicy
from repro.decisions.tensors import STRUCT_CODES, TensorSpec, Value
from repro.display import one_line
from repro.errors import ReproError
from repro.system.files import write_atomically

MODEL_FILE = "model.onnx"
OUTPUT_SPEC_FILE = "output_spec.json"
_LOGGABLE_TYPES = ("int64_t", "int32_t", "float")


class OnnxModel:
    """A policy factory. `path` is an ONNX file, or a folder that holds `model.onnx`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        self._action = f"it would open the model {os.fspath(path)!r}"

    def __call__(self, inputs: Sequence[TensorSpec], decision: TensorSpec) -> Policy:
        path = self._path / MODEL_FILE if self._path.is_dir() else self._path
        if not path.is_file():
            raise ReproError(f"there is no model at {path}")
        session, numpy = _open_session(path), _import_optional("numpy")
        offered = {spec.name: spec for spec in inputs}
        feeds = [_match_input(path, node, offered) for node in session.get_inputs()]
        fetches = _match_outputs(path, [node.name for node in session.get_outputs()], decision)
        names = [name for name, _ in fetches]

        def advise(values: Mapping[str, Value]) -> tuple[Value, Sequence[Value]]:
            feed = {
                spec.name: numpy.array(values[spec.name], STRUCT_CODES[spec.type]).reshape(shape)
                for spec, shape in feeds
            }
            try:
                results = session.run(names, feed)
            except Exception as error:  # onnxruntime's errors share no narrower base.
                raise ReproError(f"{path} failed to run: {one_line(str(error))}") from error
            advice, *outputs = (result.ravel().tolist() for result in results)
            return advice, outputs

        return RichPolicy(advise, tuple(spec for _, spec in fetches[1:]))


def _import_optional(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise ReproError(
            f"ONNX models need the `onnx` extra: pip install 'xdsl-repro[onnx]' ({error})"
        ) from error


def _open_session(path: Path) -> Any:
    runtime = _import_optional("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1  # The order of a sum, and so the advice, must not vary.
    options.log_severity_level = 4  # What it would print is also in what it raises.
    try:
        return runtime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise ReproError(f"{path} is not a usable ONNX model: {one_line(str(error))}") from error


def _match_input(
    path: Path, node: Any, offered: Mapping[str, TensorSpec]
) -> tuple[TensorSpec, Sequence[int]]:
    """The feature for a model's input, and the shape in which the model wants it."""
    if (spec := offered.get(node.name)) is None:
        raise ReproError(
            f"{path} wants the input {node.name!r}, but the features are {', '.join(offered)}"
        )
    shape = [size if isinstance(size, int) else 1 for size in node.shape]
    open_axes = [axis for axis, size in enumerate(node.shape) if not isinstance(size, int)]
    if len(shape) == len(spec.shape):
        for axis in open_axes:
            shape[axis] = spec.shape[axis]
    elif open_axes:
        shape[open_axes[-1]] = math.prod(spec.shape) // max(math.prod(shape), 1)
    same_type = node.type == f"tensor({spec.type.removesuffix('_t')})"
    if not node.shape and math.prod(spec.shape) > 1:
        # onnxruntime gives an input of unknown rank the shape of a scalar.
        shape = list(spec.shape)
    if not same_type or math.prod(shape) != math.prod(spec.shape):
        raise ReproError(f"{path} wants a {node.type} of shape {node.shape} for the feature {spec}")
    return spec, shape


def _match_outputs(
    path: Path, declared: Sequence[str], decision: TensorSpec
) -> list[tuple[str, TensorSpec]]:
    """For each output, the decision first: its name in the model, and its spec in the log."""
    fetches = [(declared[0] if len(declared) == 1 else decision.name, decision)]
    if (spec_file := path.with_name(OUTPUT_SPEC_FILE)).exists():
        try:
            entries = json.loads(spec_file.read_bytes())
            if not isinstance(entries, list) or not entries:
                raise ReproError("it must be a list that is not empty")
            fetches = [_read_output(entry, declared) for entry in entries]
            if (first := fetches[0][1].name) != decision.name:
                raise ReproError(f"its first entry is {first!r}, not {decision.name!r}")
        except (ValueError, RecursionError) as error:
            raise ReproError(f"cannot use {spec_file}: {error}") from error
    for name, _ in fetches:
        if name not in declared:
            raise ReproError(f"{path} has no output named {name!r}; it has {declared}")
    return fetches


def _read_output(entry: object, declared: Sequence[str]) -> tuple[str, TensorSpec]:
    match entry:
        case {"logging_name": str(logging_name), "tensor_spec": tensor_spec}:
            spec = tensors.spec_from_json(tensor_spec)
            if spec.type not in _LOGGABLE_TYPES:
                raise ReproError(f"the type of {spec} is not one of {', '.join(_LOGGABLE_TYPES)}")
            # A model converted from TensorFlow calls port 1 of the node `Call` "Call:1".
            with_port = f"{spec.name}:{spec.port}"
            name = with_port if spec.port or with_port in declared else spec.name
            return name, TensorSpec(logging_name, spec.type, spec.shape)
    raise ReproError('each entry needs a "logging_name" and a "tensor_spec"')


# The models are in ONNX's own syntax, where `to` is 1 for float, 6 for int32 and 7 for int64.
_ONE_BLOCK = """(int64[1] callee_basic_block_count) => (int64[1] DECISION) {
    limit = Constant <value_ints = [2]> ()
    small = Less(callee_basic_block_count, limit)
    DECISION = Cast <to = 7> (small) }"""
# It casts because onnxruntime 1.17 has no ArgMax of int64.
_FIRST_ALLOWED = """(int64[1, choices] mask) => (int64[1] DECISION) {
    allowed = Cast <to = 6> (mask)
    DECISION = ArgMax <axis = 1, keepdims = 0> (allowed) }"""
_LONGEST_FIRST = "(int64[1] li_size) => (float[1] DECISION) { DECISION = Cast <to = 1> (li_size) }"
_MOCK_MODELS = {
    "inline": (_ONE_BLOCK, TensorSpec("inlining_decision")),
    "unroll": (_FIRST_ALLOWED, TensorSpec("unroll_decision")),
    "eviction": (_FIRST_ALLOWED, TensorSpec("index_to_evict")),
    "priority": (_LONGEST_FIRST, TensorSpec("priority", "float")),
}


def write_mock_model(kind: str, folder: Path) -> Path:
    """Write `model.onnx` and `output_spec.json` into `folder`, and return the model's path."""
    graph, decision = _MOCK_MODELS[kind]
    text = f'<ir_version: 8, opset_import: ["": 17]> mock_{kind} {graph}'
    model = _import_optional("onnx").parser.parse_model(text.replace("DECISION", decision.name))
    outputs = [{"logging_name": decision.name, "tensor_spec": tensors.spec_to_json(decision)}]
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / MODEL_FILE, model.SerializeToString())
    write_atomically(folder / OUTPUT_SPEC_FILE, json.dumps(outputs, indent=2).encode() + b"\n")
    return folder / MODEL_FILE

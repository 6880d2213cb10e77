"""Tiny deterministic models, one for each kind of decision, for trying and testing the plumbing."""

import json
from pathlib import Path
from typing import Any

from repro.decisions.policies.onnx_model import MODEL_FILE, OUTPUT_SPEC_FILE, import_optional
from repro.decisions.tensors import TensorSpec, spec_to_json
from repro.system.atomic import write_atomically

# The one feature that each model reads, and its decision. An open size takes any number of choices.
_SIGNATURES: dict[str, tuple[str, list[int | str], TensorSpec]] = {
    "inline": ("callee_basic_block_count", [1], TensorSpec("inlining_decision")),
    "unroll": ("mask", [1, "choices"], TensorSpec("unroll_decision")),
    "eviction": ("mask", [1, "choices"], TensorSpec("index_to_evict")),
    "priority": ("li_size", [1], TensorSpec("priority", "float")),
}


def write_mock_model(kind: str, folder: Path) -> Path:
    """Write `model.onnx` and `output_spec.json` into `folder`, and return the model's path."""
    onnx = import_optional("onnx")
    helper, types = onnx.helper, onnx.TensorProto
    feature, shape, decision = _SIGNATURES[kind]
    result_type = types.FLOAT if decision.type == "float" else types.INT64
    graph = helper.make_graph(
        _nodes(onnx, kind, feature, decision.name),
        f"mock_{kind}",
        [helper.make_tensor_value_info(feature, types.INT64, shape)],
        [helper.make_tensor_value_info(decision.name, result_type, [1])],
    )
    # By default onnx stamps versions that are newer than onnxruntime accepts.
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    outputs = [{"logging_name": decision.name, "tensor_spec": spec_to_json(decision)}]
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / MODEL_FILE, model.SerializeToString())
    write_atomically(folder / OUTPUT_SPEC_FILE, json.dumps(outputs, indent=2).encode() + b"\n")
    return folder / MODEL_FILE


def _nodes(onnx: Any, kind: str, feature: str, decision: str) -> list[Any]:
    node = onnx.helper.make_node
    match kind:
        case "inline":  # Callees of a single block.
            return [
                node("Constant", [], ["limit"], value_ints=[2]),
                node("Less", [feature, "limit"], ["small"]),
                node("Cast", ["small"], [decision], to=onnx.TensorProto.INT64),
            ]
        case "priority":  # Longer live ranges first.
            return [node("Cast", [feature], [decision], to=onnx.TensorProto.FLOAT)]
        case _:  # The first index that the mask allows.
            return [
                # onnxruntime 1.17 has no ArgMax of int64.
                node("Cast", [feature], ["allowed"], to=onnx.TensorProto.INT32),
                node("ArgMax", ["allowed"], [decision], axis=1, keepdims=0),
            ]

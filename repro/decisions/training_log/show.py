"""A log as lines of text or of JSON. Nothing in a log can put a control character in them."""

import json
import math
from collections.abc import Iterator
from pathlib import Path

from repro.decisions.tensors import TensorSpec, Value, elements, is_scalar
from repro.decisions.training_log.reader import LogReader
from repro.decisions.training_log.writer import header_to_json
from repro.display import one_line


def show_log(path: Path, *, as_json: bool) -> Iterator[str]:
    with path.open("rb") as stream:
        reader = LogReader(stream, str(path))
        yield from _json_lines(reader) if as_json else _text_lines(reader)


def _text_lines(reader: LogReader) -> Iterator[str]:
    yield from (f"feature {spec}" for spec in reader.features)
    if reader.score:
        yield f"score {reader.score}"
    if reader.advice:
        yield f"advice {reader.advice} (asked for, but not in this stream)"
    names = [one_line(spec.name) for spec in reader.features]
    context = None
    count = 0
    for observation in reader:
        count += 1
        if observation.context != context:
            context = observation.context
            yield f'context "{one_line(context)}"'
        fields = [
            f"{name}={_text(spec, observation.features[spec.name])}"
            for name, spec in zip(names, reader.features, strict=True)
        ]
        if reader.score and observation.reward is not None:
            fields.append(f"-> {_text(reader.score, observation.reward)}")
        yield f"  {observation.number}: {' '.join(fields)}"
    yield f"{count} observation(s)"


def _text(spec: TensorSpec, value: Value) -> str:
    style = ".7g" if spec.type == "float" else ""
    numbers = ",".join(format(number, style) for number in elements(value))
    return numbers if is_scalar(spec) else f"[{numbers}]"


def _json_lines(reader: LogReader) -> Iterator[str]:
    yield json.dumps(header_to_json(reader.features, reader.score, reader.advice))
    for observation in reader:
        features = {name: _json(value) for name, value in observation.features.items()}
        yield json.dumps(
            {
                "context": observation.context,
                "observation": observation.number,
                "features": features,
                "reward": _json(observation.reward),
            }
        )


def _json(value: Value) -> object:
    if isinstance(value, tuple):
        return [_json(number) for number in value]
    # JSON has no spelling for NaN or infinity.
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value

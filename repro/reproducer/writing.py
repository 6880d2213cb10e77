"""A reproducer as text. docs/file-format.md describes every key."""

from repro.ir.text.model import IRText
from repro.pipeline.model import Pipeline
from repro.reproducer.group import OUR_GROUP, write_group
from repro.reproducer.model import ReproducerFile
from repro.reproducer.trailer import Group, Sections, format_trailer
from repro.system.literals import quote
from repro.system.long_text import Cutter, LongText


def format_reproducer(file: ReproducerFile) -> str:
    return str(reproducer_text(file))


def reproducer_text(file: ReproducerFile) -> LongText:
    """The file's text in a form that can be written out without copying large constants."""
    groups: dict[str, Group] = {
        "mlir_reproducer": {
            "pipeline": str(file.pipeline),
            "disable_threading": not file.uses_threads,
            "verify_each": file.verify_each,
        }
    }
    if file.format_version is not None:
        groups[OUR_GROUP] = write_group(file)
    return _with_trailer(file.ir, groups)


def file_text(file: ReproducerFile) -> str:
    """The reproducer; or only its IR, if it has neither a pipeline nor a failure."""
    return format_reproducer(file) if len(file.pipeline) or file.failure else format_ir(file.ir)


def format_ir(ir: IRText) -> str:
    """The IR and its blobs alone, which stock xdsl-opt can open."""
    return str(_with_trailer(ir, {}))


def _with_trailer(ir: IRText, groups: dict[str, Group]) -> LongText:
    sections: Sections = {
        "dialect_resources": {name: dict(blobs) for name, blobs in ir.resources.items()},
        "external_resources": groups,
    }
    text, cutter = LongText.of(ir.source), Cutter()
    trailer = cutter.finish(format_trailer(sections, cutter))
    return LongText.join([LongText(text.skeleton.rstrip("\n"), text.cuts), "\n", trailer])


def step_line(pipeline: Pipeline, index: int) -> str:
    """The line that is appended to a pending file when a step begins."""
    name = pipeline.steps[index].name
    return f"// xdsl-repro: running step {index + 1} of {len(pipeline)}: {name}\n"


def logged_line(text: str) -> str:
    """A comment to follow the trailer. A key in our group would make MLIR's file look like ours."""
    return f"// xdsl-repro: the log said {quote(text)}\n"


def origin_line(origin: str) -> str:
    """The line that is appended to a pending file for the code of a pass that a pass has called."""
    return f"// xdsl-repro: inner origin {quote(origin)}\n"


def decision_line(record: str) -> str:
    return f"// xdsl-repro: decision {quote(record)}\n"

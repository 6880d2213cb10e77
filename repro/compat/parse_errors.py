"""xDSL's parse errors, in our words."""

from dataclasses import replace

from xdsl.utils.exceptions import ParseError

from repro.display import shorten


def describe_parse_error(error: Exception, place: str, line_offset: int = 0) -> str:
    """The place, the cause and a bounded excerpt: one line of IR can be megabytes long."""
    if not isinstance(error, ParseError):
        # Ops and attributes raise what they like while they are built.
        cause = shorten(f"{type(error).__name__}: {error}", lines=3)
        return f"{place}: the IR cannot be built: {cause}"
    span = replace(error.span, line_offset=line_offset)
    start = max(span.input.get_start_of_line(span.start), span.start - 80)
    end = min(span.input.get_end_of_line(span.start), span.start + 80)
    excerpt = replace(span, start=start, end=end).text.rstrip()
    cause = shorten(error.msg, lines=3)
    if "builtin.unregistered does not have a custom format" in cause:
        cause = "no registered dialect has this op, so it can be read only in generic form"
    elif cause.endswith("is not registered"):
        cause += " (see --load and --allow-unregistered-dialect)"
    return f"{span.get_location()}: {cause}\n  {excerpt}\n  {' ' * (span.start - start)}^"

"""A reproducer that has been found in a log, and is read from there again as it is written out."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from repro.extract.log_lines import LogLines
from repro.long_text import CHUNK
from repro.reproducer.reading import parse_reproducer
from repro.reproducer.writing import logged_line


class Found(NamedTuple):
    ir: Callable[[], Iterable[str]]
    """Gives its lines."""
    trailer: str
    remarks: list[str]
    logged: list[str]
    """What the log says about the failure."""

    def chunks(self, log: LogLines) -> Iterator[str]:
        batch: list[str] = []
        size = 0
        for text in self._texts():
            batch.append(text)
            if (size := size + len(text)) > CHUNK:
                yield from log.expand("".join(batch))
                batch, size = [], 0
        yield from log.expand("".join(batch))

    def _texts(self) -> Iterator[str]:
        blank_lines = None
        for line in self.ir():
            if line:
                yield "\n" * (blank_lines or 0) + line + "\n"
                blank_lines = 0
            elif blank_lines is not None:
                blank_lines += 1
        yield self.trailer
        yield from map(logged_line, self.logged)


def records_a_failure(settings: str, log: LogLines) -> bool:
    """Reads a trailer or an old header, and so raises `ReproError` if that cannot be used."""
    lines = settings.split("\n")
    whole = (line if '"0x' in line else "".join(log.expand(line)) for line in lines)
    file = parse_reproducer("module {}\n" + "\n".join(whole), "the reproducer")
    return file.failure is not None or bool(file.logged)

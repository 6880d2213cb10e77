"""A debugging aid must not fail its host: faults are logged, and a repeated one only rarely."""

import contextlib
from collections.abc import Iterator


class FaultLog:
    """Logs each kind of fault the 1st, 10th, 100th... time that it happens."""

    def __init__(self) -> None:
        self._counts: dict[tuple[str, object], int] = {}

    @contextlib.contextmanager
    def attempt(self, action: str, subject: object) -> Iterator[None]:
        """Log an exception from the block, and carry on after it."""
        try:
            yield
        except Exception as error:
            self.report(action, subject, error)

    def report(self, action: str, subject: object, cause: Exception | str) -> None:
        # Logging can fail too: the host may be out of memory or of stack.
        with contextlib.suppress(Exception):
            import logging

            kind = action, getattr(cause, "errno", None) or type(cause)
            count = self._counts[kind] = self._counts.get(kind, 0) + 1
            if str(count).rstrip("0") == "1":
                logging.getLogger("repro").warning(
                    "cannot %s %s: %s%s",
                    action,
                    subject,
                    cause if isinstance(cause, str) else f"{type(cause).__name__}: {cause}",
                    f" ({count} times so far)" if count > 1 else "",
                )

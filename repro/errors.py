"""Errors for bad input. Their messages are written for the user and need no traceback."""


class ReproError(ValueError):
    """A file, a pipeline or an argument cannot be used, for the reason in the message."""


class UntrustedError(ReproError):
    """A stored pipeline would start a program or open a file, and nobody has vouched for it."""

    def __init__(self, action: str) -> None:
        super().__init__(action)
        self.action = action

    def __str__(self) -> str:
        return (
            f"refusing to replay: {self.action}\n"
            "If you trust whoever wrote this file, add --trust (in Python, trust=True)."
        )

"""Errors for bad input. Their messages are written for the user and need no traceback."""

import shlex


class ReproError(ValueError):
    """A file, a pipeline or an argument cannot be used, for the reason in the message."""


class MissingCodeError(ReproError):
    """A file names a class of the user's, which only the user may choose to load."""

    def __init__(self, what: str, origin: str, flags: list[str]) -> None:
        super().__init__(what, origin, flags)
        self.what, self.origin, self.flags = what, origin, flags

    def __str__(self) -> str:
        if self.flags:
            advice = f"add {shlex.join(self.flags)} (in Python, driver= and load=, or import it)"
        elif self.origin != "__main__":
            advice = (
                f"loading {self.origin} does not define it. If a function does, copy the class "
                "to the top level of a file of that name, and give that to --load"
            )
        else:
            advice = (
                "it was defined in a notebook or on Python's command line. Call "
                "repro.triage.replay there, or copy it to a file and give that to --load"
            )
        return f"the file needs {self.what}: {advice}"


class UntrustedError(ReproError):
    """A stored pipeline would start a program or open a file, and `--trust` was not given."""

    def __init__(self, action: str) -> None:
        super().__init__(action)
        self.action = action

    def __str__(self) -> str:
        return (
            f"refusing to replay: {self.action}\n"
            "If you trust whoever wrote this file, add --trust (in Python, trust=True)."
        )


def os_cause(error: BaseException) -> str:
    """Why a write failed, without the file name, which may be that of a temporary file."""
    if isinstance(error, FileExistsError):
        return f"'{error.filename}' is not a folder"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return f"{type(error).__name__}: {error}"

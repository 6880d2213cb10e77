"""The file that a log streams to: known to be writable at once, but emptied only when it begins.

So a run that fails to start leaves an older log as it was, and leaves no new file behind.
"""

import os
from pathlib import Path
from typing import IO, cast

from repro.system.atomic import is_special
from repro.system.descriptors import HeldFile


class LogFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._created = not os.path.lexists(path)
        self._stream = HeldFile(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self.has_begun = False

    def begin(self) -> IO[bytes]:
        if not self.has_begun and not is_special(self._path):
            self._stream.truncate(0)
        self.has_begun = True
        return cast(IO[bytes], self._stream)

    def close(self) -> None:
        self._stream.close()
        if self._created and not self.has_begun:
            self._path.unlink(missing_ok=True)

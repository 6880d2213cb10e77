"""Where a native program crashed, from the stack that LLVM prints as it dies."""

import re
from collections import Counter
from collections.abc import Iterable

# With a symbolizer a frame is `#4 0xADDRESS ...`, and without one it is `4 LIBRARY 0xADDRESS ...`.
_FRAME = re.compile(r" *+#?\d++ ++(?:\S++ ++)??0x([0-9a-f]{8,16})\b")
_SYSTEM_CODE = re.compile(
    r"\b(libc[.-]|libpthread|libstdc\+\+|libc\+\+|libgcc|libsystem_|ld-musl|__restore_rt)"
)
# What called these says how the pass was run, or how deep in the IR it was, but not what is wrong.
_SHARED_CALLER = re.compile(r"OpToOpPassAdaptor::run|mlir::detail::walk\b")

_TELLING_FRAMES = 3
_FRAMES_OF_AN_OVERFLOW = 200
"""LLVM prints at most 256."""


def is_frame(line: str) -> bool:
    return bool(_FRAME.match(line))


def crash_site(lines: Iterable[str]) -> list[str]:
    """The innermost frames of the program's own code, in a form that holds for one build only.

    Many frames have no symbol, and a library is loaded at another address in each run. That moves
    it by whole pages, so a frame is known by the last three digits of its address.
    """
    frames = [(found[1][-3:], line) for line in lines if (found := _FRAME.match(line))]
    if len(frames) >= _FRAMES_OF_AN_OVERFLOW:
        # The stack runs out anywhere in a recursion, so take the frames that repeat.
        counts = Counter(address for address, _ in frames)
        most = max(counts.values())
        return sorted(address for address, count in counts.items() if 2 * count > most)
    site: dict[str, None] = {}
    is_past_handler = False
    for address, line in frames:
        # The dump begins with LLVM's signal handler, which ends at the first frame of the system.
        if _SYSTEM_CODE.search(line):
            is_past_handler = True
        elif is_past_handler and len(site) < _TELLING_FRAMES:
            if site and _SHARED_CALLER.search(line):
                break
            site[address] = None
    return list(site)

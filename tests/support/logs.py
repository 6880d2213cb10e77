"""A reproducer from another MLIR project, and ways in which logs hold one."""

FOREIGN = """\
#map = affine_map<(d0) -> (d0)>
module attributes {tt.note = "}"} {
  tt.func @kernel() {
    tt.return loc(#loc1)
  }
} loc(#loc1)
#loc1 = loc("k.py":1:2)

{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(tt-coalesce, canonicalize{ max-iterations=10 top-down=true}, cse)",
      disable_threading: false,
      verify_each: true
    }
  }
#-}
"""


def prefixed(text, prefix):
    return "".join(f"{prefix(n)}{line}".rstrip() + "\n" for n, line in enumerate(text.splitlines()))


def interleaved(*texts):
    lines = [text.splitlines(keepends=True) for text in texts]
    return "".join(line for group in zip(*lines, strict=True) for line in group)

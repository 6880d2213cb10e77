"""`repro-opt`: xdsl-opt with reproducers."""

from repro.cli.opt.mixin import ReproducerMixin
from repro.cli.process import collect_garbage_rarely
from repro.compat.driver import start_as_xdsl_opt


def main() -> None:
    collect_garbage_rarely()
    start_as_xdsl_opt()
    ReproducerMixin("xdsl-opt, with reproducers for the passes that fail").run()

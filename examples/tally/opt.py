"""The compiler's opt tool. In `examples/`: python -m tally.opt tally/sums.mlir -p lower-tally"""

import argparse

from xdsl.xdsl_opt_main import xDSLOptMain

from tally.context import small_machine
from tally.lowering import LowerTally


class TallyOpt(xDSLOptMain):
    def __init__(self) -> None:
        self.available_frontends, self.available_passes, self.available_targets = {}, {}, {}
        self.ctx = small_machine()
        self.register_all_frontends()
        self.register_all_passes()
        self.register_all_targets()
        self.register_pass(LowerTally.name, lambda: LowerTally)
        parser = argparse.ArgumentParser(description="The tally compiler")
        self.register_all_arguments(parser)
        self.args = parser.parse_args()
        self.setup_pipeline()


if __name__ == "__main__":
    TallyOpt().run()

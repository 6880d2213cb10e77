"""`repro-opt`: xdsl-opt with reproducers."""

import warnings

from repro.cli.interpreter import collect_garbage_rarely
from repro.cli.opt.mixin import ReproducerMixin
from repro.compat.contexts import installed_universe


class _ReproOpt(ReproducerMixin):
    """Looks for plug-ins once, where xDSL scans the installed packages four times."""

    def register_all_dialects(self) -> None:
        for name, factory in installed_universe().all_dialects.items():
            self.ctx.register_dialect(name, factory)

    def register_all_frontends(self) -> None:
        self.available_frontends.update(installed_universe().all_frontends)

    def register_all_passes(self) -> None:
        self.available_passes.update(installed_universe().all_passes)

    def register_all_targets(self) -> None:
        self.available_targets.update(installed_universe().all_targets)


def main() -> None:
    collect_garbage_rarely()
    # As xdsl-opt does.
    warnings.filterwarnings("default", category=DeprecationWarning)
    _ReproOpt("xdsl-opt, with reproducers for the passes that fail").run()

"""Inside a process of the program: capture MLIR's Python bindings. This file imports no xDSL."""

from collections.abc import Callable

from repro.cli.run.member import Member
from repro.cli.run.spool import SavedFile
from repro.run.bindings import hook
from repro.run.bindings.capture import BindingsRun
from repro.run.bindings.tool_name import own_python
from repro.run.capture.destinations import Mode
from repro.system.made_by import current_test


def start(member: Member) -> None:
    order = member.order
    request = member.dumper, Mode(always=order.always, slower_than=order.slower_than)
    client = hook.Client(
        lambda: request, lambda run: _follow(member, run), own_python(order.python)
    )
    hook.add(client, first=True)


def _follow(member: Member, run: BindingsRun) -> Callable[[], None]:
    """Tell the spool of the run's pending file now, and afterwards of the file that it leaves."""
    maker, test = run.made_by, current_test()
    ours = [target for target in run.targets if member.is_ours(target.path)]
    member.stack.keep_open()
    spooled = member.spool.new_run()
    captures = [(str(t.pending.path), str(t.path), False) for t in ours if t.pending]
    spooled.note(made_by=maker, test=test, tool=run.tool, captures=captures)

    def end() -> None:
        spooled.path.unlink()
        for target, problem in run.unwritten:
            if target in ours:
                member.spool.add_problem(f"could not write {target.path}: {problem}")
        for target in run.saved:
            if target in ours:
                origin = member.exit_watcher.process, maker, test, spooled.began_at
                member.spool.add_saved(SavedFile(str(target.path), False, run.signature, *origin))
        if run.signature:
            member.exit_watcher.watch()

    return end

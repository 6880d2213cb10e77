"""Tell which of a project's drivers is running, for the file to record."""

import inspect
import sys

from xdsl.context import Context
from xdsl.xdsl_opt_main import xDSLOptMain

from repro.compat import driver as xdsl_driver
from repro.ir.text.model import Project
from repro.system.origins import reference_to

DRIVER_OF_CONTEXT = "__repro_driver__"
"""The attribute that holds the `Driver`, on a context that one of our commands owns."""


def project_of(ctx: Context | None) -> Project:
    """What a file must say of the program that runs passes in `ctx`."""
    known = getattr(ctx, DRIVER_OF_CONTEXT, None)
    opt_main = None if known or ctx is None else xdsl_driver.running_tool(ctx)
    driver = known.name if known else name_of(opt_main)
    cls = Context if ctx is None else type(ctx)
    return Project(
        driver=driver,
        context_class=None if cls is Context else reference_to(cls),
        context_maker=None if cls is Context or driver else _maker_of(cls),
        load=tuple(known.loaded) if known else (),
        skips_attribute_checks=xdsl_driver.skips_attribute_checks(),
    )


def _maker_of(cls: type[Context]) -> str | None:
    """The sole function that makes a `cls` from no arguments, in its module or in the main one."""
    modules = filter(None, map(sys.modules.get, (cls.__module__, "__main__")))
    makers = {
        function
        for module in modules
        for function in list(vars(module).values())
        if inspect.isfunction(function)
        and function.__annotations__.get("return") in (cls, cls.__name__)
        and function.__code__.co_argcount == len(function.__defaults__ or ())
    }
    return reference_to(makers.pop()) if len(makers) == 1 else None


def name_of(opt_main: xDSLOptMain | None) -> str | None:
    """What `--driver` takes for `opt_main`. None for xDSL's driver and ours, which need no flag."""
    if opt_main is None or type(opt_main).__module__.startswith(("xdsl.", "repro.")):
        return None
    return reference_to(type(opt_main))

"""Changes to xDSL's own classes. Only for processes that our commands own."""

from typing import NoReturn

from xdsl.utils.diagnostic import Diagnostic


def skip_diagnostic_dumps() -> None:
    """xDSL prints the whole module into each error, which is slow when nobody will read it."""

    def raise_exception(self: Diagnostic, ir: object, underlying_error: Exception) -> NoReturn:
        raise underlying_error

    Diagnostic.raise_exception = raise_exception  # type: ignore[method-assign]

"""Tables of a framework's layers, each with the options that its lowering honours."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from fxnn._support.errors import FxnnError

_Function = Callable[..., Any]  # It gives a value, or several.


class Lowering(NamedTuple):
    function: _Function
    options: dict[str, tuple[Any, ...]]  # With the values allowed, if not all are.

    def check(self, options: Mapping[str, Any]) -> None:
        for option, value in options.items():
            allowed = self.options.get(option)
            # An option that we have never seen is harmless only when it is switched off.
            if (option not in self.options and value) or (allowed and value not in allowed):
                remedy = f"Use {' or '.join(map(repr, allowed))}." if allowed else "Save the model without it."
                raise FxnnError(f"{option}={value!r:.60} is not supported. {remedy}")


def registrar(table: dict[str, Lowering]) -> Callable[..., Callable[[_Function], _Function]]:
    def lowers(kinds: str, options: str = "", **limited: tuple[Any, ...]) -> Callable[[_Function], _Function]:
        """Registers a lowering for some kinds of layer, in whose names `#` stands for 1 and 2."""

        def register(function: _Function) -> _Function:
            lowering = Lowering(function, dict.fromkeys(options.split(), ()) | limited)
            table.update({kind.replace("#", rank): lowering for kind in kinds.split() for rank in "12"})
            return function

        return register

    return lowers


def listed(result: Any) -> list[Any]:
    """What a lowering gave, which is one result or several."""
    return result if isinstance(result, list) else [result]

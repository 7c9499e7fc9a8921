"""Tables of a framework's layers, and the rule that a lowering leaves nothing of a layer unread."""

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from fxnn._support.errors import FxnnError

_Function = Callable[..., Any]  # It gives a value, or several.
_WITHOUT_IT = "Build the model without it, and train it again if that changes its results."


class Options(Mapping[str, Any]):
    """A layer's options, which remember whether they were read. The `harmless` ones, such as defaults, need not be."""

    def __init__(self, given: Mapping[str, Any], harmless: Iterable[str] = ()) -> None:
        self.given = given
        self._settled = set(harmless)

    def __getitem__(self, option: str) -> Any:
        self._settled.add(option)
        return self.given[option]

    def __iter__(self) -> Iterator[str]:
        return iter(self.given)

    def __len__(self) -> int:
        return len(self.given)

    def unread(self) -> list[str]:
        return [option for option in self.given if option not in self._settled]

    def refuse_unread(self, but: Collection[str] = ()) -> None:
        for option in self.unread():
            if option not in but:
                raise FxnnError(f"{option}={self.given[option]!r:.60} is not supported. {_WITHOUT_IT}")


class Lowering(NamedTuple):
    function: _Function  # Its first parameter is the layer, and the others are the operands.
    options: tuple[str, ...] = ()  # It must read each of these that a file sets.
    inert: tuple[str, ...] = ()  # These cannot change its result.
    limited: Mapping[str, tuple[Any, ...]] = {}  # The values that it allows. Where there is a choice, it must read it.

    def check(self, options: Options) -> None:
        """Refuses what can be refused without running it."""
        for option, allowed in self.limited.items():
            if (value := options.given.get(option, allowed[0])) not in allowed:
                raise FxnnError(f"{option}={value!r:.60} is not supported. Use {' or '.join(map(repr, allowed))}.")
        options.refuse_unread(but=(*self.options, *self.inert, *self.limited))

    def apply(self, layer: Any, *operands: Any) -> Any:
        """Gives the function's result, if that took every operand and read all of `layer.options` that matter."""
        self.check(layer.options)
        result = self.function(layer, *fitting_operands(self.function, operands))
        fixed = (option for option, allowed in self.limited.items() if len(allowed) == 1)
        layer.options.refuse_unread(but=(*self.inert, *fixed))
        return result


@cache
def operand_parameters(function: _Function) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())[1:]


def fitting_operands(function: _Function, operands: Sequence[Any]) -> Sequence[Any]:
    parameters = operand_parameters(function)
    if any(each.kind is each.VAR_POSITIONAL for each in parameters):
        return operands
    refuse_operands_past(len(parameters), operands)
    return operands[: len(parameters)]


def refuse_operands_past(count: int, operands: Sequence[Any]) -> None:
    """An operand that the file leaves out is None."""
    for number, operand in enumerate(operands[count:], count + 1):
        if operand is not None:
            raise FxnnError(f"its input {number} is not supported: fxnn knows only {count}. {_WITHOUT_IT}")


def registrar(table: dict[str, Lowering]) -> Callable[..., Callable[[_Function], _Function]]:
    def lowers(
        kinds: str, options: str = "", inert: str = "", **limited: tuple[Any, ...]
    ) -> Callable[[_Function], _Function]:
        """Registers a lowering for some kinds of layer, in whose names `#` stands for 1 and 2."""

        def register(function: _Function) -> _Function:
            lowering = Lowering(function, tuple(options.split()), tuple(inert.split()), limited)
            table.update({kind.replace("#", rank): lowering for kind in kinds.split() for rank in "12"})
            return function

        return register

    return lowers


def listed(result: Any) -> list[Any]:
    """What a lowering gave, which is one result or several."""
    return result if isinstance(result, list) else [result]

"""What every primitive has."""

import copy
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.formats.integers import exact_dtype, least_width
from fxnn.graph.tensor import Meaning, Parameter, Tensor


def require(holds: object, rule: str) -> None:
    if not holds:
        raise FxnnError(f"invalid integer graph: {rule}.")


@dataclass(frozen=True, eq=False)
class Primitive:
    """`op` and the keys of `constants`, `attributes` and `numbers` stand in users' exports, and never change."""

    op: ClassVar[str]
    kinds: ClassVar[list[type["Primitive"]]] = []  # All subclasses.

    layer: str
    sources: tuple[Tensor, ...]
    result: Tensor = field(init=False)
    meaning: Meaning | None = field(default=None, kw_only=True)  # Of the result. It takes no part in the arithmetic.

    def __init_subclass__(cls) -> None:
        Primitive.kinds.append(cls)

    def __post_init__(self) -> None:
        result = self.infer(*self.sources)
        object.__setattr__(self, "result", replace(result, meaning=self.meaning) if self.meaning else result)

    def giving(self, result: Tensor) -> Self:
        """Returns a copy whose result is that very tensor, so that it can take another node's place."""
        node = copy.copy(self)
        object.__setattr__(node, "result", result)
        return node

    def infer(self, *sources: Tensor) -> Tensor:
        """Checks the operands, and derives the result's shape, format and range."""
        raise NotImplementedError

    def run(self, *codes: np.ndarray) -> np.ndarray:
        """The specification: C++ and VHDL must give the same integers."""
        raise NotImplementedError

    def constants(self) -> dict[str, Parameter]:
        """What is exported as memories."""
        return {}

    def attributes(self) -> dict[str, Any]:
        """For the manifest. With the constants, they are all that the result depends on."""
        return {}

    def numbers(self) -> dict[str, int]:
        """The sizes and shifts that an exported package names."""
        return {}

    def _widened(self, codes: np.ndarray) -> np.ndarray:
        bits = max(tensor.signed_width for tensor in (self.result, *self.sources))
        return codes.astype(exact_dtype(bits + 1))


def shared_shift(name: str, shifts: np.ndarray) -> dict[str, int]:
    """A shift that all channels share is a number."""
    return {name: int(shifts[0])} if shifts.min() == shifts.max() else {}


def shift_memory(name: str, shifts: np.ndarray) -> dict[str, Parameter]:
    """Shifts that differ between channels need a memory."""
    if shifts.min() == shifts.max():
        return {}
    return {name: integers(shifts)}


def integers(codes: np.ndarray) -> Parameter:
    signed = bool(codes.min() < 0)
    return Parameter(codes, least_width(codes.min(), codes.max(), signed), signed, (0,))

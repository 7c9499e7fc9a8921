"""From many values to one."""

import functools
import math
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from fxnn._support.geometry import Window
from fxnn.formats.integers import least_width
from fxnn.graph.primitives.base import Primitive, require
from fxnn.graph.tensor import MAX_OPERAND_WIDTH, Tensor

__all__ = ["ArgMax", "Reduce"]


@dataclass(frozen=True, eq=False)
class Reduce(Primitive):
    """The maximum or the exact sum of each window, channel by channel. Padding takes no part."""

    op = "reduce"

    window: Window
    maximum: bool
    divisor_bits: int = 0  # Dividing a sum by a power of two only moves its binary point.

    def infer(self, *sources: Tensor) -> Tensor:
        (source,) = sources
        shape = (*self.window.positions(source.shape[:-1]), source.shape[-1])
        require(all(map(np.all, self.window.taps_inside(source.shape[:-1]))), "a window holds only padding")
        if self.maximum:
            return replace(source, shape=shape)
        taps = math.prod(self.window.size)
        return Tensor.exact(shape, (source.point + self.divisor_bits,), source.low * taps, source.high * taps)

    def run(self, *codes: np.ndarray) -> np.ndarray:
        if self.maximum:
            return functools.reduce(np.maximum, self.window.taps(codes[0], fill=self.result.low))
        return functools.reduce(np.add, self.window.taps(self._widened(codes[0])))

    def attributes(self) -> dict[str, Any]:
        return {"window": asdict(self.window), "maximum": self.maximum}


@dataclass(frozen=True, eq=False)
class ArgMax(Primitive):
    """The index of the first maximum along the last axis."""

    op = "argmax"

    def infer(self, *sources: Tensor) -> Tensor:
        (source,) = sources
        require(source.format.width <= MAX_OPERAND_WIDTH, "operands are too wide")
        last = source.shape[-1] - 1
        return Tensor((*source.shape[:-1], 1), least_width(0, last, signed=False), False, (0,), 0, last)

    def run(self, *codes: np.ndarray) -> np.ndarray:
        return codes[0].argmax(axis=-1, keepdims=True)

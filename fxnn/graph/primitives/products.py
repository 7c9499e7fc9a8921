"""Sums of products: dense layers and convolutions."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fxnn._support import geometry
from fxnn._support.geometry import Window
from fxnn.formats.integers import code_range, least_width
from fxnn.graph.primitives.base import Primitive, require, shared_shift, shift_memory
from fxnn.graph.tensor import MAX_OPERAND_WIDTH, Parameter, Tensor

__all__ = ["Dot", "MatMul", "WeightedSum"]

_NARROW_BITS, _FEWEST_BANDS = 16, 4


@dataclass(frozen=True, eq=False)
class WeightedSum(Primitive):
    """A dense layer on the last axis or, with a window, a convolution. Subclasses say what a product is.

    Sum and bias are shifted left to the finer of their two binary points, channel by channel.
    """

    op = "dot"

    weights: Parameter
    bias: Parameter | None = None
    window: Window | None = None
    groups: int = 1
    transposed: bool = False  # The weights have the layout of a Keras transposed convolution.

    @cached_property
    def product_frac_bits(self) -> np.ndarray:
        raise NotImplementedError

    @cached_property
    def channel_ranges(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and greatest result of each channel, over all inputs in range."""
        raise NotImplementedError

    @cached_property
    def any_sum_range(self) -> tuple[int, int]:
        """Of the products' sum, whatever weights of this format are loaded."""
        raise NotImplementedError

    @property
    def any_sum_bits(self) -> int:
        return least_width(*self.any_sum_range)

    @property
    def bias_bits(self) -> int:
        """With a sign, at the sum's binary point."""
        return self.bias.signed_width + int(self.bias_shifts.max()) if self.bias else 1

    @cached_property
    def matrix(self) -> np.ndarray:
        return geometry.kernel_matrix(self.weights.integers, len(self.weights.frac_bits), self.transposed)

    @cached_property
    def sum_shifts(self) -> np.ndarray:
        bias_frac_bits = self.bias.frac_bits if self.bias else self.product_frac_bits
        return np.maximum(bias_frac_bits - self.product_frac_bits, 0)

    @cached_property
    def bias_shifts(self) -> np.ndarray:
        bias_frac_bits = self.bias.frac_bits if self.bias else self.product_frac_bits
        return np.maximum(self.product_frac_bits - bias_frac_bits, 0)

    @cached_property
    def aligned_bias(self) -> np.ndarray:
        codes = self.bias.integers if self.bias else np.zeros(self.matrix.shape[1], int)
        return codes.astype(object) << self.bias_shifts.astype(object)

    def infer(self, *sources: Tensor) -> Tensor:
        (source,) = sources
        require(self.weights.width <= MAX_OPERAND_WIDTH and source.signed_width <= 63, "operands are too wide")
        channels = len(self.weights.frac_bits)
        require(not self.bias or self.bias.codes.shape == (channels,), "there is one bias for each channel")
        self._check_products()
        shape = geometry.dot_shape(source.shape, self.matrix.shape, self.window, self.groups)
        low, high = self.channel_ranges
        frac_bits = tuple((self.product_frac_bits + self.sum_shifts).tolist())
        return Tensor.exact(shape, frac_bits, low.min(), high.max())

    def constants(self) -> dict[str, Parameter]:
        bias = {"bias": self.bias} | shift_memory("bias_shift", self.bias_shifts) if self.bias else {}
        return {"weights": self.weights} | bias | shift_memory("sum_shift", self.sum_shifts)

    def attributes(self) -> dict[str, Any]:
        window = self.window and asdict(self.window)
        return {"window": window, "groups": self.groups, "transposed": self.transposed} | self._shared_shifts()

    def numbers(self) -> dict[str, int]:
        sizes = {"inputs": len(self.matrix), "neurons": self.matrix.shape[1], "sum_width": self.result.width}
        return sizes | {name: shift for name, shift in self._shared_shifts().items() if shift}

    def _shared_shifts(self) -> dict[str, int]:
        return shared_shift("sum_shift", self.sum_shifts) | shared_shift("bias_shift", self.bias_shifts)

    def _check_products(self) -> None:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Dot(WeightedSum):
    """Exact products."""

    @cached_property
    def product_frac_bits(self) -> np.ndarray:
        return np.array(self.weights.frac_bits) + self.sources[0].point

    @cached_property
    def channel_ranges(self) -> tuple[np.ndarray, np.ndarray]:
        source = self.sources[0]
        shifts = self.sum_shifts.astype(object)
        positive = np.maximum(self.matrix, 0).sum(axis=0, dtype=np.int64).astype(object)
        negative = self.matrix.sum(axis=0, dtype=np.int64).astype(object) - positive
        low = (positive * source.low + negative * source.high) << shifts
        high = (positive * source.high + negative * source.low) << shifts
        return low + self.aligned_bias, high + self.aligned_bias

    @cached_property
    def any_sum_range(self) -> tuple[int, int]:
        source = self.sources[0]
        weights = code_range(self.weights.width, self.weights.signed)
        corners = [x * weight << int(self.sum_shifts.max()) for x in (source.low, source.high) for weight in weights]
        return min(corners) * len(self.matrix), max(corners) * len(self.matrix)

    @cached_property
    def is_filter_bank(self) -> bool:
        """Whether its inputs are wide, and each counts only toward neighbouring sums, as a spectrum's bins do."""
        is_plain = not (self.window or self.bias or self.groups > 1 or self.weights.signed)
        is_plain &= self.sources[0].low == 0
        if not is_plain or self.sources[0].width <= _NARROW_BITS or self.matrix.shape[1] < _FEWEST_BANDS:
            return False
        firsts = [(np.flatnonzero(column)[0] if column.any() else len(column)) for column in self.matrix.T]
        return bool((firsts[2:] >= self.band_ends[:-2]).all())

    @property
    def band_ends(self) -> np.ndarray:
        """For each sum, the last input that it or an earlier sum takes."""
        return np.maximum.accumulate((np.arange(len(self.matrix))[:, None] * (self.matrix != 0)).max(axis=0))

    def run(self, *codes: np.ndarray) -> np.ndarray:
        x = self._widened(codes[0])
        sums = geometry.dot(x, self.matrix.astype(x.dtype), self.window, self.groups)
        return (sums << self.sum_shifts.astype(x.dtype)) + self.aligned_bias.astype(x.dtype)

    def _check_products(self) -> None:
        require(not self.weights.system, "exact products have fixed-point weights")


@dataclass(frozen=True, eq=False)
class MatMul(Primitive):
    """Each row of one matrix times each row of another, exactly. Any axes before those count pairs of matrices."""

    op = "matmul"

    def infer(self, *sources: Tensor) -> Tensor:
        left, right = sources
        require(max(left.width, right.width) <= MAX_OPERAND_WIDTH, "operands are too wide")
        corners = [a * b * left.shape[-1] for a in (left.low, left.high) for b in (right.low, right.high)]
        shape = geometry.matmul_shape(left.shape, right.shape)
        return Tensor.exact(shape, (left.point + right.point,), min(corners), max(corners))

    def run(self, *codes: np.ndarray) -> np.ndarray:
        return self._widened(codes[0]) @ self._widened(codes[1]).mT

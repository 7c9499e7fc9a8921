"""Sums that hold whatever weights are loaded at run time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.formats.integers import code_range
from fxnn.graph import primitives as p
from fxnn.graph.tensor import Tensor
from fxnn.hardware.blocks.entity import check_reloadable_width


@dataclass(frozen=True, eq=False)
class Reloadable(p.WeightedSum):
    @cached_property
    def bias_width(self) -> int:
        """An automatic bias is only as wide as today's values, so there is room for any that could matter."""
        return max(self.bias_bits, self.any_sum_bits)

    @cached_property
    def channel_ranges(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = (np.array([a + b], object) for a, b in zip(self.any_sum_range, code_range(self.bias_width, True)))
        return low, high


@dataclass(frozen=True, eq=False)
class ReloadableDot(Reloadable, p.Dot):
    pass


@dataclass(frozen=True, eq=False)
class ReloadableShiftAddDot(Reloadable, p.ShiftAddDot):
    pass


def reloadable(node: p.WeightedSum, sources: tuple[Tensor, ...]) -> Reloadable:
    parts = node.layer, sources, node.weights, node.bias, node.window, node.groups, node.transposed
    if isinstance(node, p.ShiftAddDot):
        dot: Reloadable = ReloadableShiftAddDot(*parts, product_bits=node.product_bits)
    else:
        dot = ReloadableDot(*parts)
    if dot.weights.is_odd and dot.sum_shifts.any():
        raise FxnnError(
            f"layer {node.layer!r}: {dot.weights.levels} weights cannot be reloaded beside a bias with a finer "
            "binary point than their products. Leave out its `bias` setting."
        )
    check_reloadable_width(node.layer, dot.bias_width, 64)
    return dot

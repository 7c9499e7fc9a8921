"""Finds the requantizing that fits 32-bit lanes, in the stages of cpp/vectors/kernels.h."""

from dataclasses import dataclass, field, replace

import numpy as np

from fxnn import _core
from fxnn.formats.fixed import SATURATING
from fxnn.formats.integers import extremes, least_width
from fxnn.graph import primitives as p
from fxnn.graph.tensor import Tensor

# For each rounding that is an addition and a shift, the addend as a function of 2^shift.
_ADDENDS = {
    "floor": lambda unit: 0 * unit,
    "ceil": lambda unit: unit - 1,
    "half_up": lambda unit: unit // 2,
    "half_down": lambda unit: (unit - 1) // 2,
    "half_away": lambda unit: unit // 2,
}
_MOST_SHIFT = 30


def _zero() -> np.ndarray:
    return np.zeros(1, np.int64)


@dataclass(frozen=True)
class Scaling:
    """Each array has a number for each channel, or one for all. The limits apply after the zero point."""

    offset: int = 0
    lefts: np.ndarray = field(default_factory=_zero)
    multipliers: np.ndarray | None = None
    product_addend: int = 0
    ties: np.ndarray = field(default_factory=_zero)
    addends: np.ndarray = field(default_factory=_zero)
    shifts: np.ndarray = field(default_factory=_zero)
    zero_point: int = 0
    low: int = 0
    high: int = 0

    @property
    def only_shifts(self) -> bool:
        """Whether its addends can be added to a sum beforehand."""
        return self.multipliers is None and not (self.lefts.any() or self.ties.any())

    def without_addends(self, dropped_bits: int = 0) -> "Scaling":
        """For sums that have the addends already, and have lost some of their bits."""
        return replace(self, addends=_zero(), shifts=self.shifts - dropped_bits)

    def takes(self, low: int, high: int) -> bool:
        """Whether no lane overflows, given values in this range."""
        left = int(self.lefts.max())
        low, high = low << left, high << left
        if self.multipliers is not None:
            if least_width(low, high) > 32:
                return False
            high = (max(-low, high) * int(np.abs(self.multipliers).max()) + abs(self.product_addend) >> 32) + 1
            low = -high
        reach = int(self.addends.max()) + abs(self.zero_point)
        return max(left, self.shifts.max()) <= _MOST_SHIFT and least_width(low - 1 - reach, high + reach) <= 32

    def converter(self, channels: int, terms: tuple["Scaling", ...] = ()) -> _core.Converter:
        stages = [term._stages() for term in terms]
        return _core.Converter(stages, self._stages(), channels, self.zero_point, self.low, self.high)

    def _stages(self) -> _core.Scaling:
        skipped = np.zeros(0)
        arrays = self.lefts, self.ties, self.addends, self.shifts
        lefts, ties, addends, shifts = (array if array.any() else skipped for array in arrays)
        multipliers = skipped if self.multipliers is None else self.multipliers
        return _core.Scaling(self.offset, lefts, multipliers, self.product_addend, ties, addends, shifts)


def saturates(node: p.Primitive | None) -> bool:
    return isinstance(node, p.Requantize) and node.format.overflow in SATURATING


def scaling_of(node: p.Primitive | None, per_channel: p.ChannelMultiply | None = None) -> Scaling | None:
    """The stages for a node, and for a `ChannelMultiply` before it. They may not take its source's range."""
    if not isinstance(node, p.Requantize | p.Rescale) or node.format.rounding not in _ADDENDS:
        return None
    if node.result.signed_width > 32 or np.abs(node.shifts).max() > 2 * _MOST_SHIFT:
        return None
    if isinstance(node, p.Rescale):
        return None if per_channel else _of_rescale(node)
    if not saturates(node):
        return None
    scaling = Scaling(low=max(node.result.low, node.format.min_code), high=node.result.high)
    if per_channel:
        return _with_multipliers(
            scaling, per_channel.multipliers.codes.astype(np.int64), node.shifts, node.format.rounding
        )
    return _rounding(
        replace(scaling, lefts=np.maximum(-node.shifts, 0)), np.maximum(node.shifts, 0), node.format.rounding
    )


def scaling_for(
    source: Tensor, node: p.Primitive | None, per_channel: p.ChannelMultiply | None = None
) -> Scaling | None:
    scaling = scaling_of(node, per_channel)
    return scaling if scaling and scaling.takes(source.low, source.high) else None


def _rounding(scaling: Scaling, shifts: np.ndarray, rounding: str) -> Scaling:
    shifts = shifts.astype(np.int64)
    # Below a ReLU's limit, it makes no difference which way a tie goes.
    has_ties = rounding == "half_away" and scaling.low < scaling.zero_point
    return replace(
        scaling, ties=np.where(shifts * has_ties, -1, 0), addends=_ADDENDS[rounding](1 << shifts), shifts=shifts
    )


def at_the_ends(node: p.Rescale) -> np.ndarray:
    """Each channel's results for the least and the greatest input. All others lie between them."""
    return node.run(np.array([[node.sources[0].low], [node.sources[0].high]]))


def _of_rescale(node: p.Rescale) -> Scaling | None:
    """TFLite's first rounding is that of a product's high half."""
    left = 32 - node.product_shift
    addend = int(node.addends[0])
    if np.ptp(node.addends) or not 0 <= left < 32 or least_width(*extremes(node.multipliers)) > 32:
        return None
    if abs(addend << left) >= 1 << 62:
        return None
    limits = Scaling(zero_point=node.zero_point, low=node.low, high=node.high)
    multipliers, shifts, rounding = node.multipliers, node.shifts, node.format.rounding
    if 0 <= addend << left < 1 << 32 and rounding != "ceil":
        # A channel that training left dead has a shift too long for a lane, and gives only its zero point.
        is_dead = (at_the_ends(node) == node.zero_point).all(axis=0)
        multipliers, shifts = np.where(is_dead, 0, multipliers), np.where(is_dead, left + 1, shifts)
    rounds_ties_up = rounding == "half_up" or (rounding == "half_away" and node.low >= node.zero_point)
    if rounds_ties_up and shifts.min() > left:  # Bits below the half that is added cannot change the result.
        shifts, left = shifts - left, 0
    product = replace(limits, lefts=np.array([left]), multipliers=multipliers, product_addend=addend << left)
    return _rounding(product, shifts, rounding)


def _with_multipliers(scaling: Scaling, multipliers: np.ndarray, shifts: np.ndarray, rounding: str) -> Scaling | None:
    """Both factors move left, until the product's high half has a bit or more to round away."""
    bits = np.frexp(multipliers)[1]
    if rounding not in ("floor", "half_up") or bits.max() > 31:  # The others depend on the low half too.
        return None
    rights = np.maximum(shifts - 32, 1)
    moves = 32 + rights - shifts
    lefts = np.maximum(bits + moves - 31, 0)
    return _rounding(replace(scaling, lefts=lefts, multipliers=multipliers << (moves - lefts)), rights, rounding)

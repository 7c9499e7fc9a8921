"""Adders of two operands, each as wide as its sums can be and no wider.

Every value is kept unsigned: it is a sum of multiples of the inputs, plus an offset that keeps it from going below
zero. No sign is then extended, and a place that only one operand reaches needs no LUT. The bias undoes the offsets.
"""

from dataclasses import dataclass, field
from typing import NamedTuple


class Term(NamedTuple):
    """sign * (value << shift)"""

    value: int
    shift: int
    sign: int


class Adder(NamedTuple):
    """left + (right << shift). To subtract, it takes 2^n - right in place of the n bits of right."""

    left: int
    right: int
    shift: int
    subtracts: bool


@dataclass(slots=True)
class Value:
    """An input, a constant or the sum of an adder. Its bits hold offset + sum(factor * input)."""

    width: int
    depth: int  # The most adders on a path to it.
    factors: dict[int, int]
    offset: int
    adder: Adder | None = None
    wraps: bool = False  # A bias is part of it, and it is only right modulo 2^width.


@dataclass
class AdderGraph:
    """Each input runs from zero to its top. Values are numbered in order, the inputs first."""

    tops: list[int]
    values: list[Value] = field(default_factory=list)
    constants: dict[int, int] = field(default_factory=dict)  # For each neuron, by the number of its value.
    outputs: list[int] = field(default_factory=list)  # The value that is each neuron's sum, in two's complement.

    def __post_init__(self) -> None:
        self.values += [Value(top.bit_length(), 0, {index: 1}, 0) for index, top in enumerate(self.tops)]

    @property
    def adders(self) -> list[tuple[int, Adder]]:
        return [(number, value.adder) for number, value in enumerate(self.values) if value.adder]

    def overlap(self, adder: Adder) -> int:
        """The places in which both operands have a bit."""
        return max(min(self.values[adder.left].width - adder.shift, self.values[adder.right].width), 0)

    def open_sum(self, width: int, depth: int) -> Term:
        """A constant on which a neuron's last adders build. `close_sum` finds its value."""
        self.values.append(Value(width, depth, {}, 0, wraps=True))
        self.constants[len(self.values) - 1] = 0
        return Term(len(self.values) - 1, 0, 1)

    def close_sum(self, constant: Term, total: Term, bias: int) -> None:
        result = self.values[total.value]
        self.constants[constant.value] = (bias - result.offset) % (1 << result.width)
        self.outputs.append(total.value)

    def add(self, first: Term, second: Term) -> Term:
        """The lower term is the left operand, so its lowest bits pass by the adder. The result has its sign."""
        lower, upper = sorted((first, second), key=self._leftmost)
        adder = Adder(lower.value, upper.value, upper.shift - lower.shift, lower.sign != upper.sign)
        left, right = self.values[adder.left], self.values[adder.right]
        scale = -(1 << adder.shift) if adder.subtracts else 1 << adder.shift
        offset = left.offset + scale * right.offset + (adder.subtracts << right.width + adder.shift)
        depth = max(left.depth, right.depth) + 1
        if left.wraps:
            self.values.append(Value(left.width, depth, {}, offset, adder, wraps=True))
        else:
            factors = dict(left.factors)
            for index, factor in right.factors.items():
                factors[index] = factors.get(index, 0) + scale * factor
            self.values.append(self._sized(Value(0, depth, factors, offset, adder), adder.shift + 1))
        return Term(len(self.values) - 1, lower.shift, lower.sign)

    def _leftmost(self, term: Term) -> tuple[int, bool, int]:
        """Of two at one place the narrower is subtracted, since each of its bits that stands alone is inverted."""
        value = self.values[term.value]
        return term.shift, not value.wraps, -value.width

    def _sized(self, value: Value, least_width: int) -> Value:
        """Top bits that never change are left out."""
        reaches = [factor * self.tops[index] for index, factor in value.factors.items()]
        low = value.offset + sum(reach for reach in reaches if reach < 0)
        high = low + sum(map(abs, reaches))
        value.width = max((low ^ high).bit_length(), least_width)
        value.offset -= low >> value.width << value.width
        return value

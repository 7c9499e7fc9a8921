"""fxnn_slow_sum: a sum of products that are made one at a time, by a multiplier or bit by bit."""

from typing import Any, NamedTuple

from fxnn.hardware.blocks.logic import counted_by_dsps, counters, products
from fxnn.hardware.design import Logic, Multipliers
from fxnn.hardware.targets.target import Target


class SlowSum(NamedTuple):
    a_bits: int
    b_bits: int
    sum_bits: int
    is_bit_by_bit: bool
    target: Target

    def cycles(self, bits: int) -> int:
        """For which it is busy with a product whose `b` has so many bits."""
        return bits if self.is_bit_by_bit else 1 + products(1, self.a_bits, self.b_bits, self.target).stages

    @property
    def generics(self) -> dict[str, Any]:
        made = products(1, self.a_bits, self.b_bits, self.target)
        return {"BIT_BY_BIT": self.is_bit_by_bit} | ({} if self.is_bit_by_bit else made.generics)

    @property
    def multipliers(self) -> Multipliers | None:
        if self.is_bit_by_bit:
            return None
        return counted_by_dsps(products(1, self.a_bits, self.b_bits, self.target), self.target).multipliers

    @property
    def multiplier_count(self) -> int:
        return self.multipliers.number if self.multipliers else 0

    @property
    def logic(self) -> Logic:
        total = Logic(adders=self.sum_bits, gates=self.sum_bits, flops=self.sum_bits) + counters(self.b_bits)
        if self.is_bit_by_bit:
            return total + Logic(gates=2 * self.sum_bits + self.b_bits, flops=self.sum_bits + self.b_bits)
        return total + products(1, self.a_bits, self.b_bits, self.target).logic + Logic(flops=self.a_bits + self.b_bits)

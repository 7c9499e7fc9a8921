"""fxnn_shared_products: the products of one input and several weights, packed into DSP blocks or made in logic."""

import math
from typing import NamedTuple

from fxnn.hardware.blocks.logic import Products
from fxnn.hardware.design import Logic, Multipliers, Word, ceil_log
from fxnn.hardware.targets.families import Family

IN_HALVES = 0  # In place of a spacing, as in fxnn_pkg.
STAGES_IN_DSP = 3


class Factors(NamedTuple):
    """An input, and the signed weights that it is multiplied by."""

    x_width: int
    x_signed: bool
    weight_width: int

    @property
    def signed_x_width(self) -> int:
        return self.x_width + (not self.x_signed)

    @property
    def product_width(self) -> int:
        return self.x_width + self.weight_width

    @property
    def digits(self) -> int:
        """Logic takes two bits of a weight at a time."""
        return math.ceil(self.weight_width / 2)


class Packing(NamedTuple):
    products: int  # Of one multiplier.
    spacing: int  # The bits from one weight to the next in its operand.

    def operand_width(self, factors: Factors) -> int:
        return (self.products - 1) * self.spacing + factors.weight_width

    def dsps(self, factors: Factors, family: Family) -> float:
        """The DSP blocks that one such multiplier takes. With none, the tools would make it in logic."""
        if self.spacing == IN_HALVES:
            return 1
        return family.dsps_for(factors.signed_x_width, self.operand_width(factors))


def packing_for(factors: Factors, sharers: int, family: Family) -> Packing:
    """Returns the simplest packing that takes the fewest DSP blocks for an input and so many weights."""
    wide, narrow = family.dsp_bits or (0, 0)
    packings = [Packing(1, factors.product_width)]
    if factors.signed_x_width <= narrow and factors.weight_width > 1:
        for spacing in (factors.product_width, factors.product_width - 1):
            most = min((wide - factors.weight_width) // spacing + 1, sharers)
            packings += [Packing(products, spacing) for products in range(2, most + 1)]
    if family.dsp_pairs_bytes and max(factors.x_width, factors.weight_width) <= 8:
        packings.append(Packing(2, IN_HALVES))
    return min(packings, key=lambda each: math.ceil(sharers / each.products) * (each.dsps(factors, family) or 1))


def logic_stages(weight_width: int) -> int:
    return 1 + ceil_log(max(weight_width, 4))


def product_in_logic(factors: Factors, family: Family) -> Logic:
    """One weight's share of fxnn_logic_products."""
    choices = factors.digits * (factors.x_width + 2)
    logic = Logic(luts=choices * (1 if family.lut_inputs > 4 else 1.55), flops=choices + factors.weight_width)
    parts, bits = factors.digits, 2
    for _ in range(logic_stages(factors.weight_width) - 2):
        sums, parts = parts // 2, math.ceil(parts / 2)
        logic += Logic(adders=sums * (factors.x_width + bits), flops=parts * factors.x_width + factors.weight_width)
        bits *= 2
    return logic


class Share(NamedTuple):
    """Multipliers of one kind."""

    number: int
    packing: Packing


class SharedProducts(NamedTuple):
    """Some inputs, each with its own weights."""

    factors: Factors
    inputs: int
    sharers: int  # The weights of each.
    family: Family

    @property
    def packing(self) -> Packing:
        return packing_for(self.factors, self.sharers, self.family)

    def shares(self, given_up: int = 0) -> list[Share]:
        """The full multipliers and those for what is left of each input's weights, which are the first given up."""
        full, rest = divmod(self.sharers, self.packing.products)
        shares = [Share(self.inputs * full, self.packing)]
        if rest:
            shares.append(Share(self.inputs, Packing(rest, self.factors.product_width)))
        # Logic makes a product of one bit with a row of gates.
        shares = [each for each in shares if each.packing.dsps(self.factors, self.family) and self.factors.x_width > 1]
        kept = sum(each.number for each in shares) - given_up
        starts = [0, *(each.number for each in shares)]
        return [each._replace(number=min(each.number, max(kept - start, 0))) for each, start in zip(shares, starts)]

    def in_logic(self, given_up: int = 0) -> int:
        return self.inputs * self.sharers - sum(count * packing.products for count, packing in self.shares(given_up))

    def products(self, given_up: int = 0) -> Products:
        factors, shares, in_logic = self.factors, self.shares(given_up), self.in_logic(given_up)
        stages = logic_stages(factors.weight_width) if in_logic else STAGES_IN_DSP
        logic = in_logic * product_in_logic(factors, self.family)
        logic += min(in_logic, self.inputs) * Logic(adders=2 * factors.x_width, flops=3 * factors.x_width + 3)
        adders = in_logic * (factors.digits - 1) + 2 * min(in_logic, self.inputs)
        for count, packing in shares:
            waiting = (stages - STAGES_IN_DSP) * packing.products * factors.product_width
            logic += count * (self._around(packing) + Logic(flops=waiting))
            adders += count * (packing.products - 1)
        logic += min(sum(each.number for each in shares), self.inputs) * Logic(flops=2 * factors.x_width)
        dsps = sum(count * packing.dsps(factors, self.family) for count, packing in shares)
        spacing = self.packing.spacing or Word("IN_HALVES")
        generics = {"DSPS": sum(each.number for each in shares), "PACKED": self.packing.products, "SPACING": spacing}
        multipliers = Multipliers(self.inputs * self.sharers, factors.x_width, factors.weight_width, True, dsps=dsps)
        placing = f", up to {self.packing.products} to a DSP block"
        if in_logic:
            placing = f", {in_logic} of them in logic" if dsps else ", in logic"
        return Products(stages - 1, generics, multipliers, logic, adders, placing)

    def _around(self, packing: Packing) -> Logic:
        """What takes one multiplier's result apart."""
        factors, lower = self.factors, packing.products - 1
        results = packing.products * factors.product_width
        logic = Logic(flops=results * (1 + (not self.family.dsp_holds_product)))
        if packing.spacing == IN_HALVES:
            return logic + (factors.x_width == 8 and not factors.x_signed) * Logic(adders=18, flops=32)
        if lower and (factors.x_signed or packing.spacing < factors.product_width):
            return logic + Logic(adders=results - factors.weight_width, gates=2 * lower, flops=lower)
        return logic + Logic(adders=lower * (factors.x_width + 1), gates=lower)

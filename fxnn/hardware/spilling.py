"""Moves products from DSP blocks into logic, where a part has too few blocks."""

import math

from fxnn.graph import primitives as p
from fxnn.hardware.blocks.products.dot import shared_products_of
from fxnn.hardware.blocks.products.packing import product_in_logic
from fxnn.hardware.estimates import luts_of
from fxnn.hardware.parallelism import Choice
from fxnn.hardware.targets.target import Target


def spilled(choice: Choice, missing: float, target: Target) -> Choice:
    """Returns foldings that take so many fewer DSP blocks, if they can. Those that save the least logic go first."""
    family, offers = target.family, []
    for node, folding in choice.items():
        if not isinstance(node, p.WeightedSum) or folding.parallel or folding.digit_width or not folding.multipliers:
            continue
        if shared := shared_products_of(node, folding, target):
            luts = luts_of(product_in_logic(shared.factors, family), family)
            for count, packing in reversed(shared.shares()):
                dsps = packing.dsps(shared.factors, family)
                offers.append((packing.products * luts / dsps, count, dsps, node))
    result = dict(choice)
    for _, count, dsps, node in sorted(offers, key=lambda offer: offer[0]):
        given_up = min(count, max(math.ceil(missing / dsps), 0))
        result[node] = result[node]._replace(given_up=result[node].given_up + given_up)
        missing -= given_up * dsps
    return result

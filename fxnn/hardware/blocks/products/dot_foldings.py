"""The ways to share fxnn_dot's multipliers out: over the inputs of a sum, over sums, and over pixels."""

import math
from collections.abc import Iterator

from fxnn.graph import primitives as p
from fxnn.hardware.blocks.entity import Folding, divisors
from fxnn.hardware.blocks.movement.plane import Plane
from fxnn.hardware.blocks.movement.window import can_be_walked
from fxnn.hardware.blocks.products.packing import Factors, product_in_logic
from fxnn.hardware.targets.target import Target

_MOST_REGROUPED = 64  # Values in the widest beat on the way to an uneven number of terms.
_MOST_PIXELS = 16  # Each has a copy of the line buffer's memory.
_REGROUPING_LUTS = 150  # The control of the blocks that it adds.


def foldings(dot: p.WeightedSum, target: Target) -> Iterator[Folding]:
    each = product_area(dot, target)
    for folding in (*_of_one_pixel(dot), *_of_several_pixels(dot)):
        yield folding._replace(area=folding.multipliers * each + _area_around(dot, folding))


def product_area(dot: p.WeightedSum, target: Target) -> float:
    """With the adder that it takes in a tree."""
    factors = Factors(dot.sources[0].width, dot.sources[0].signed, dot.weights.signed_width)
    logic = product_in_logic(factors, target.family)
    return logic.luts + logic.adders + factors.product_width + factors.digits * target.family.chain_ends


def _area_around(dot: p.WeightedSum, folding: Folding) -> float:
    """Accumulators, what each lane of the results passes through, and the buffers of the inputs."""
    sums = 2 * folding.at_once * folding.pixels + 6 * folding.out_lanes
    inputs = 4 * folding.lanes * folding.pixels
    if folding.terms:
        inputs += 3 * gathered_lanes(folding.lanes, folding.terms, len(dot.matrix)) + 5 * folding.terms
    return sums * dot.result.width + inputs * dot.sources[0].width + _REGROUPING_LUTS * bool(folding.terms)


def _of_one_pixel(dot: p.WeightedSum) -> Iterator[Folding]:
    source = dot.sources[0]
    inputs, neurons = dot.matrix.shape
    group_channels = source.shape[-1] // dot.groups
    group_neurons = neurons // dot.groups
    widths = divisors(group_neurons) if dot.groups > 1 else _even_shares(neurons)
    shapes = [(terms, at_once, 1) for terms in divisors(group_channels) for at_once in widths]
    shapes += [(group_channels, group_neurons * groups, groups) for groups in divisors(dot.groups)[1:]]
    for terms, at_once, groups in shapes:
        if folding := _folding(dot, terms, at_once, terms * groups):
            yield folding._replace(groups=groups)
    if dot.groups == 1:
        uneven = [terms for terms in _even_shares(inputs) if group_channels % terms and terms <= _MOST_REGROUPED]
        if dot.weights.is_odd:  # None is zero, so none can fill a last step that the inputs do not.
            uneven = [terms for terms in uneven if inputs % terms == 0]
        plane = Plane.needed(dot.window, source.shape)
        yield from filter(None, (_regrouped(dot, plane, terms, at_once) for terms in uneven for at_once in widths))


def _of_several_pixels(dot: p.WeightedSum) -> Iterator[Folding]:
    """They have more multipliers than all the channels of one tap can feed, and complete their pixels in one pass."""
    source = dot.sources[0]
    if not (plane := Plane.needed(dot.window, source.shape)):
        return
    inputs, neurons = dot.matrix.shape
    group_channels = source.shape[-1] // dot.groups
    rows, columns = plane.window.positions(plane.spatial)
    for terms in divisors(group_channels) if dot.groups == 1 else [group_channels]:
        steps, lanes = inputs // terms, terms * dot.groups
        for pixels in _even_shares(columns):
            if group_channels < terms * pixels and pixels <= min(steps, _MOST_PIXELS):
                out_lanes = next(n for n in divisors(neurons) if pixels * neurons <= steps * n)
                cycles = max(rows * math.ceil(columns / pixels) * steps, source.size // lanes)
                shape = {"at_once": neurons, "groups": dot.groups, "out_lanes": out_lanes, "pixels": pixels}
                yield Folding(terms * neurons * pixels, lanes, cycles, False, **shape)


def _even_shares(count: int) -> list[int]:
    """For each number of rounds, the least that must be done in each."""
    # Either the rounds or the share are at most the root, and each gives the other.
    large = {math.ceil(count / rounds) for rounds in range(1, math.isqrt(count) + 2)}
    return sorted(large | {math.ceil(count / share) for share in large})


def _folding(dot: p.WeightedSum, terms: int, at_once: int, lanes: int) -> Folding | None:
    inputs, neurons = dot.matrix.shape
    steps = math.ceil(inputs / terms)
    # One pass's sums must have left before the next's are complete.
    out_lanes = next((n for n in divisors(math.gcd(at_once, neurons)) if at_once <= steps * n), None)
    cycles = max(dot.result.size // neurons * math.ceil(neurons / at_once) * steps, dot.sources[0].size // lanes)
    return Folding(terms * at_once, lanes, cycles, at_once=at_once, out_lanes=out_lanes) if out_lanes else None


def gathered_lanes(lanes: int, terms: int, inputs: int) -> int:
    """The beat that `lanes` are gathered into, and `terms` are cut from."""
    return min(math.lcm(lanes, terms), inputs)


def _regrouped(dot: p.WeightedSum, plane: Plane | None, terms: int, at_once: int) -> Folding | None:
    """How a number of terms that does not divide the channels can reach the multipliers."""
    inputs, neurons = dot.matrix.shape
    channels = dot.sources[0].shape[-1]
    if not (widest := _folding(dot, terms, at_once, channels)):
        return None
    positions = dot.result.size // neurons
    for lanes in divisors(channels):
        wide = gathered_lanes(lanes, terms, inputs)
        gathering = max(positions * math.ceil(inputs / wide) * wide // lanes, dot.sources[0].size // lanes)
        if gathering <= widest.cycles and wide <= _MOST_REGROUPED and (plane or lanes < terms):
            return widest._replace(lanes=lanes, terms=terms)
    if plane and can_be_walked(plane) and channels < terms and inputs <= _MOST_REGROUPED:
        cycles = max(widest.cycles, math.prod(plane.window.padded(plane.spatial)))
        return widest._replace(cycles=cycles, terms=terms, whole_windows=True)
    return None

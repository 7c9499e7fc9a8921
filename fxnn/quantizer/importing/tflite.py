"""tflite-micro's integer arithmetic, as conversions."""

import numpy as np

from fxnn.graph.tensor import Tensor
from fxnn.model.quantizers import Grid
from fxnn.model.tflite_multipliers import multiplier_of, short_multiplier_of, times
from fxnn.quantizer.conversions.chain import Chain
from fxnn.quantizer.conversions.grids import centred, covering_grid, onto_grid, rescaled

_DIFFERENCE_BITS = 7


def _rescaled(
    chain: Chain, grid: Grid, pairs: list[tuple[int, int]], left: int = 0, terms: np.ndarray | int = 0
) -> Chain:
    """The codes plus `terms` are shifted `left` first."""
    multipliers, exponents = np.array(pairs, np.int64).T
    lefts = np.maximum(exponents, 0) + left
    shared = min(int(lefts.min()), 30)
    multipliers = multipliers << lefts - shared
    arrays = np.broadcast_arrays(multipliers, multipliers * terms + (1 << 30 - shared), np.maximum(-exponents, 0))
    return rescaled(chain, grid, [array.copy() for array in arrays], 31 - shared)


def onto_tflite_grid(chain: Chain, grid: Grid) -> Chain:
    ratios = chain.factors / grid.scale
    if grid.rule == "tflite_wide":  # The multiplier is cut to 15 bits, and it rounds once.
        multipliers, exponents = np.array([short_multiplier_of(ratio) for ratio in ratios], np.int64).T
        return rescaled(
            chain, grid, (multipliers << np.maximum(exponents - 15, 0), 0 * multipliers, np.maximum(15 - exponents, 0))
        )
    if (ratios == 1).all():
        return onto_grid(chain, grid)
    return _rescaled(chain, grid, [multiplier_of(ratio) for ratio in ratios])


def _term_bits(result: Grid) -> int:
    """The terms of a sum are shifted this far left."""
    return _DIFFERENCE_BITS if result.rule == "tflite_difference" else 15 if result.width == 16 else 20


def terms_of_sum(sources: list[Tensor], result: Grid) -> list[Chain]:
    """Each on one fine grid, whose step is the factor of every chain."""
    twice_largest = 2 * max(result.term_scale or 0, *(source.step for source in sources))
    bits = _term_bits(result)
    step, terms = twice_largest / 2**bits, []
    for chain in map(centred, sources):
        low, high = chain.ends()
        grid = covering_grid(1, low / step - 2, high / step + 2, "half_away")
        terms.append(_rescaled(chain, grid, [multiplier_of(chain.tensor.step / twice_largest)], bits).scaled(step))
    return terms


def with_constant(source: Tensor, sign: float, constant: np.ndarray, grid: Grid) -> Chain:
    """sign * source + constant"""
    assert grid.term_scale
    (chain,) = terms_of_sum([source], grid)
    step, bits = float(chain.factors[0]), _term_bits(grid)
    terms = times(np.rint(constant / grid.term_scale).astype(np.int64), grid.term_scale / step / 2**bits, bits)
    multiplier, exponent = multiplier_of(step / grid.scale)
    return _rescaled(chain, grid, [(int(sign) * multiplier, exponent)], terms=int(sign) * terms)


def mean(chain: Chain, step: float, count: int, grid: Grid) -> Chain:
    """Of centred codes, whose sum the chain holds. The division is folded into the multiplier."""
    multiplier, exponent = multiplier_of(step / grid.scale)
    shift = min(count.bit_length() - 1, 32, 31 + exponent)
    return _rescaled(chain, grid, [((multiplier << shift) // count, exponent - shift)])


def average(chain: Chain, grid: Grid) -> Chain:
    """Of codes with their zero point left in, whose sum the chain holds. Ties go away from the code 0."""
    counts = np.rint(grid.scale / chain.factors).astype(np.int64).reshape(-1)
    # Rounded up, a reciprocal this fine keeps a tie on its far side, and moves no other sum past one.
    shift = chain.tensor.width + int(counts.max()).bit_length() + 1
    twos = np.bitwise_count(counts) == 1
    multipliers = np.where(twos, 1, ((1 << shift) + counts - 1) // counts)
    shifts = np.where(twos, np.bitwise_count(counts - 1), shift).astype(np.int64)
    return rescaled(chain, grid, (multipliers, 0 * multipliers, shifts), adds_zero_point=False)

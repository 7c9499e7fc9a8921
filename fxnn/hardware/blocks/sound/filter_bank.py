"""fxnn_filter_bank: a dense layer in which each input counts toward two neighbouring sums at most."""

from typing import Any, NamedTuple

import numpy as np

from fxnn.graph import primitives as p
from fxnn.hardware.blocks.entity import Folding, result_stream
from fxnn.hardware.blocks.logic import counters
from fxnn.hardware.blocks.products.reloadable import Reloadable
from fxnn.hardware.blocks.sound.slow_sum import SlowSum
from fxnn.hardware.design import Block, Constant, Logic, Memory, Stream, Timing, Trait, repeated
from fxnn.hardware.targets.target import Target

_CYCLES_AROUND = 3  # Each term is read and started before its sum is busy, and finished after that.
_FLAG_BITS = 3


class _Term(NamedTuple):
    weight: int
    takes: bool  # It is its input's last.
    swaps: bool  # It belongs to the other of the two open sums.
    gives: bool  # It is its sum's last.


def _terms(dot: p.Dot) -> list[_Term]:
    """In the order of the inputs. Each input and each sum has one at least, which may have no weight."""
    ends = dot.band_ends.tolist()
    places = {*map(tuple, np.argwhere(dot.matrix).tolist()), *((end, band) for band, end in enumerate(ends))}
    unread = sorted(set(range(len(dot.matrix))) - {row for row, _ in places})
    ordered = sorted([*places, *((row, -1) for row in unread)])
    terms, open_sum = [], 0
    for (row, band), (next_row, _) in zip(ordered, [*ordered[1:], (-1, -1)]):
        own = open_sum if band < 0 else band % 2
        weight = 0 if band < 0 else int(dot.matrix[row, band])
        terms.append(_Term(weight, next_row != row, own != open_sum, band >= 0 and row == ends[band]))
        open_sum = own
    # Both sums are empty after a row of inputs, so it does not matter which one the next row starts with.
    return terms


def _slow_sum(dot: p.Dot, is_bit_by_bit: bool, target: Target) -> SlowSum:
    return SlowSum(dot.sources[0].signed_width, dot.weights.signed_width, dot.result.width, is_bit_by_bit, target)


def _timing(dot: p.Dot, summing: SlowSum) -> Timing:
    terms, cycles = _terms(dot), _CYCLES_AROUND + summing.cycles(summing.b_bits)
    rows, steps = dot.sources[0].size // len(dot.matrix), cycles * len(terms)
    starts = cycles * np.arange(len(terms))
    firsts = starts[[True, *(term.takes for term in terms[:-1])]] + 1
    gives = starts[[term.gives for term in terms]] + cycles - 1
    return Timing(rows * steps, 0, repeated(gives, rows, steps), (repeated(firsts, rows, steps),), working=cycles)


def bank_foldings(dot: p.WeightedSum, target: Target) -> list[Folding]:
    if not isinstance(dot, p.Dot) or isinstance(dot, Reloadable) or not dot.is_filter_bank:
        return []
    sums = (_slow_sum(dot, is_bit_by_bit, target) for is_bit_by_bit in (True, False))
    digits = 1, dot.weights.signed_width
    return [Folding(each.multiplier_count, 1, _timing(dot, each).steps, digit_width=n) for each, n in zip(sums, digits)]


def filter_bank(dot: p.Dot, folding: Folding, target: Target, source: Stream) -> Block:
    summing, result, terms = _slow_sum(dot, folding.digit_width == 1, target), result_stream(dot, 1), _terms(dot)
    words = [term.weight << _FLAG_BITS | term.takes << 2 | term.swaps << 1 | term.gives for term in terms]
    width = dot.weights.width + _FLAG_BITS
    table = Constant(np.array([words]), width + 1, "each term's weight, times 8, and its three flags")
    generics: dict[str, Any] = {"IN_WIDTH": source.width, "IN_SIGNED": source.signed, "OUT_WIDTH": result.width}
    generics |= {"WEIGHT_WIDTH": dot.weights.width, "TERMS": table} | summing.generics
    logic = summing.logic + counters(len(terms)) + Logic(gates=result.width + 20, flops=result.width + source.width + 8)
    how = "bit by bit" if summing.is_bit_by_bit else "on one multiplier"
    about = f"{len(terms)} products for {dot.matrix.shape[1]} bands, {how}"
    costs = _timing(dot, summing), [Memory(len(terms), width, False)], summing.multipliers
    return Block(
        "filter_bank", dot.layer, about, generics, [source], result, *costs, logic=logic, traits=Trait.NEEDS_NO_SKID
    )

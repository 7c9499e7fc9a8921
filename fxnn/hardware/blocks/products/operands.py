"""What each kind of product asks of the two entities for sums of products."""

import math
from typing import Any, NamedTuple

import numpy as np

from fxnn.formats.integers import exact_dtype, extremes, least_width
from fxnn.formats.symmetric import without_low_bit
from fxnn.graph import primitives as p
from fxnn.hardware.blocks.logic import Products, are_powers, odd_products, power_codes, products, shifted_products
from fxnn.hardware.blocks.products.reloadable import Reloadable
from fxnn.hardware.design import Constant, Logic, Multipliers, Stream, Word, ceil_log
from fxnn.hardware.targets.target import Target


class Operands(NamedTuple):
    """Weights and bias at the sum's binary point, each with its signed width."""

    weights: np.ndarray
    weight_width: int
    bias: np.ndarray
    bias_width: int
    rule: dict[str, Word]  # The generic that says what a product is, unless it is exact.
    product_width: int = 0  # Under such a rule.
    are_power_codes: bool = False
    are_odd_codes: bool = False

    @property
    def need_multipliers(self) -> bool:
        return not (self.rule or self.are_power_codes or self.are_odd_codes)

    def generics(self, source: Stream, result: Stream, bias_lanes: int) -> dict[str, Any]:
        bias = Constant(self.bias.reshape(-1, bias_lanes), self.bias_width, "at the binary point of each neuron's sum")
        formats = {"IN_WIDTH": source.width, "IN_SIGNED": source.signed, "OUT_WIDTH": result.width}
        parameters = {"WEIGHT_WIDTH": self.weight_width, "BIAS_WIDTH": bias.width, "BIAS": bias}
        return formats | self.rule | parameters

    def products(self, count: int, source: Stream, target: Target, around: Logic) -> Products:
        input_bits = source.signed_width
        if self.are_power_codes:
            return shifted_products(count, input_bits, self.weights, around)
        if self.are_odd_codes:
            triples = Logic(adders=source.bits, flops=source.bits + 2 * source.lanes)
            return odd_products(count, input_bits, self.weight_width, around + (self.weight_width > 1) * triples)
        if not self.rule:
            return products(count, input_bits, self.weight_width, target, around)
        # Each has a sum of logarithms, a shifter and a negation.
        width = self.product_width
        each = Logic(adders=self.weight_width + width, gates=width * (ceil_log(width) + 1), flops=width)
        logarithms = Logic(adders=source.bits, gates=source.bits * (ceil_log(source.width) + 2))
        multipliers = Multipliers(count, input_bits, self.weight_width, True, around)
        return Products(1, {}, multipliers, count * each + logarithms)


def multiplier_words(matrix: np.ndarray, terms: int, at_once: int) -> np.ndarray:
    """From (inputs, neurons) to the words that fxnn_dot reads: (pass, step), each of (neuron, input)."""
    inputs, neurons = matrix.shape
    steps, passes = math.ceil(inputs / terms), math.ceil(neurons / at_once)
    padded = np.zeros((steps * terms, passes * at_once), matrix.dtype)
    padded[:inputs, :neurons] = matrix
    return padded.reshape(steps, terms, passes, at_once).transpose(2, 0, 3, 1).reshape(passes * steps, -1)


def _exact(dot: p.WeightedSum) -> Operands:
    weights, bias = dot.matrix, dot.aligned_bias
    format_width = dot.weights.signed_width + int(dot.sum_shifts.max())
    if dot.sum_shifts.any():
        dtype = exact_dtype(format_width)
        weights = weights.astype(dtype) << dot.sum_shifts.astype(dtype)
    width = format_width if isinstance(dot, Reloadable) else least_width(*extremes(weights))
    return Operands(weights, width, bias, least_width(*extremes(bias)), {})


def _shift_add(dot: p.ShiftAddDot) -> Operands:
    width, bias = dot.weights.width, dot.aligned_bias
    patterns = np.where(dot.matrix < 0, (1 << width - 1) - dot.matrix, dot.matrix)
    rule = f"logarithms({dot.weight_format.frac_bits}, {dot.log_shift}, {dot.product_bits + 2})"
    return Operands(
        patterns, width, bias, least_width(*extremes(bias)), {"SHIFT_ADD": Word(rule)}, dot.product_bits + 2
    )


def operands_of(dot: p.WeightedSum) -> Operands:
    operands = _shift_add(dot) if isinstance(dot, p.ShiftAddDot) else _exact(dot)
    return operands._replace(bias_width=dot.bias_width) if isinstance(dot, Reloadable) else operands


def stored_operands(dot: p.WeightedSum) -> Operands:
    """For weights that come from a memory. If all are powers of two, it holds their exponents."""
    operands = operands_of(dot)
    if dot.weights.is_odd and not dot.sum_shifts.any():  # Shifted to the point of a finer bias, they are odd no more.
        codes = without_low_bit(dot.matrix)
        return operands._replace(weights=codes, weight_width=dot.weights.stored_width, are_odd_codes=True)
    if dot.weights.levels == "ternary" and not dot.sum_shifts.any():  # Whatever is loaded, it is its own power code.
        return operands._replace(weight_width=dot.weights.width, are_power_codes=True)
    if type(dot) is not p.Dot or not are_powers(operands.weights):
        return operands
    codes = power_codes(operands.weights)
    return operands._replace(weights=codes, weight_width=least_width(*extremes(codes)), are_power_codes=True)

"""Chooses the parameters of a layer whose weights are logarithms."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.engine.program import run_nodes
from fxnn.formats.sign_magnitude import SignMagnitude
from fxnn.graph import primitives as p
from fxnn.graph.tensor import Parameter
from fxnn.model.operations import Linear
from fxnn.plan.layer_plan import LayerPlan, Products
from fxnn.plan.lowering import LoweredLayer
from fxnn.quantizer.calibrating.rounding.fitting import by_group
from fxnn.quantizer.calibrating.rounding.nearest import MAX_SCALE_SPREAD, round_bias
from fxnn.quantizer.calibrating.rounding.rows import InputRows
from fxnn.quantizer.calibrating.stage import Stage

_LEAST_PRODUCT_BITS, _MOST_PRODUCT_BITS = 15, 30
_ROUNDS, _RIDGE = 4, 0.005


def shift_add_products(stage: Stage, linear: Linear, format: SignMagnitude) -> Products:
    request, (x,) = stage.settings.bias, stage.sources
    sums = request.sign_magnitude if request else None
    product_bits = sums.frac_bits if sums else max(format.frac_bits + 1, _LEAST_PRODUCT_BITS)
    if not 1 <= product_bits <= _MOST_PRODUCT_BITS:
        raise FxnnError(f"beside lv weights, a bias has 1 to {_MOST_PRODUCT_BITS} fraction bits. Try sv24.")

    def without_bias(matrix: np.ndarray) -> Products:
        scales = _scales(np.abs(matrix).max(axis=0), stage.settings.scaling != "tensor")
        if sums and linear.bias is not None:  # The bias must fit too, with a bit to spare for its correction.
            input_scale = x.point - (x.width - x.signed)
            room = _scales(np.abs(linear.bias), True, np.inf) - input_scale + sums.width - 2 - sums.frac_bits
            scales = np.minimum(scales, np.where(linear.bias, room, scales))
            scales = scales if stage.settings.scaling != "tensor" else np.full_like(scales, scales.min())
        codes = linear.as_kernel(format.encode(np.ldexp(matrix, scales)))
        weights = Parameter(codes, format.width, False, tuple(scales.tolist()), None, format)
        return Products(weights, shift_add_bits=product_bits)

    is_calibrated = bool(stage.source_codes) and stage.settings.method == "compensated"
    products, values = _products_and_bias(stage if is_calibrated else None, linear, without_bias)
    if values is None:
        return products
    frac_bits = np.resize(_lowered(stage, products)[-1].result.frac_bits, linear.channels)
    if sums:
        codes = sums.encode(np.ldexp(values.astype(np.float64), frac_bits - sums.frac_bits))
        return replace(products, bias=Parameter(codes, sums.width, False, tuple(frac_bits.tolist()), None, sums))
    bias = round_bias(values, request, frac_bits)
    if (np.array(bias.frac_bits) > frac_bits).any():
        raise FxnnError("its bias is finer than its shift-add products. Use `bias: sv24`.")
    return replace(products, bias=bias)


def shift_add_like(old: p.ShiftAddDot, linear: Linear, stage: Stage | None) -> tuple[Parameter, np.ndarray | None]:
    """Weights with the scales of an earlier layer's, and the real values of their bias."""

    def without_bias(matrix: np.ndarray) -> Products:
        codes = linear.as_kernel(old.weight_format.encode(np.ldexp(matrix, np.array(old.weights.frac_bits))))
        return Products(replace(old.weights, codes=codes), shift_add_bits=old.product_bits)

    products, bias = _products_and_bias(stage, linear, without_bias)
    return products.weights, bias


def _products_and_bias(
    stage: Stage | None, linear: Linear, products_of: Callable[[np.ndarray], Products]
) -> tuple[Products, np.ndarray | None]:
    """With a stage, both are fitted to its samples."""
    if not stage:
        return products_of(linear.matrix), linear.bias
    products = products_of(_refitted(stage, linear, products_of))
    return products, None if linear.bias is None else linear.bias + _errors(stage, products, linear).mean(axis=0)


def _scales(largest: np.ndarray, per_channel: bool, spread: float = MAX_SCALE_SPREAD) -> np.ndarray:
    """The powers of two that bring these magnitudes just below 1."""
    exponents = -np.frexp(np.where(largest > 0, largest, largest.max() or 0.5))[1]
    return np.minimum(exponents, exponents.min() + (spread if per_channel else 0)).astype(int)


def _made_up_for(matrix: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Raises each weight by what its products fall short on average, which depends on its mantissa."""
    some = np.abs(inputs.reshape(-1)[:: inputs.size // 100_003 + 1].astype(np.float64))
    if not some.any():
        return matrix
    mantissas = np.frexp(some[some > 0])[0] * 2
    energy, bins = np.histogram(mantissas, 64, (1, 2), weights=some[some > 0] ** 2)
    totals, _ = np.histogram(mantissas, bins, weights=some[some > 0] ** 2 * mantissas)
    seen = totals[energy > 0] / energy[energy > 0]
    stored = np.linspace(1, 2, 129)
    added = stored[:, None] + seen - 1
    effective = np.where(added < 2, added, 2 * added - 2) / seen @ energy[energy > 0] / energy.sum()
    fractions, exponents = np.frexp(matrix)
    return np.sign(matrix) * np.ldexp(np.interp(2 * abs(fractions), effective, stored), exponents - 1)


def _refitted(stage: Stage, linear: Linear, products_of: Callable[[np.ndarray], Products]) -> np.ndarray:
    """Over a narrow range of inputs, most of a product's error is linear in them, and weights can make up for it."""
    best = matrix = _made_up_for(linear.matrix, stage.source_codes[0])
    if len(matrix) > stage.fitting.block_inputs:
        return best
    has_bias = linear.bias is not None
    x = InputRows.of(stage, linear, is_centred=has_bias).values
    gram = (x.mT @ x).astype(np.float64)
    power = np.maximum(np.trace(gram, axis1=1, axis2=2) / len(matrix), 1e-30)[:, None, None]
    inverse = np.linalg.inv(gram + power * np.eye(len(matrix)) * (_RIDGE + len(matrix) / x.shape[1]))
    least = np.full(linear.channels, np.inf)
    for _ in range(_ROUNDS):
        errors = _errors(stage, products_of(matrix), linear)
        errors -= errors.mean(axis=0) * has_bias
        totals = np.square(errors).sum(axis=0)
        best = np.where(totals < least, matrix, best)
        least = np.minimum(totals, least)
        change = inverse @ (x.mT @ by_group(errors.astype(np.float32), linear.groups))
        matrix = matrix + change.swapaxes(0, 1).reshape(matrix.shape)
    return best


def _errors(stage: Stage, products: Products, linear: Linear) -> np.ndarray:
    """By how much products with no bias fall short of the float model's sums, on the observed rows."""
    codes = stage.source_codes[0]
    observed = stage.observed
    assert observed.before.sample is not None
    nodes = _lowered(stage, products)
    (sums,) = run_nodes(nodes, {stage.sources[0]: codes}, [nodes[-1].result])
    actual = nodes[-1].result.values(sums.reshape(-1, linear.channels)[observed.rows])
    return observed.before.sample - (0 if linear.bias is None else linear.bias) - actual


def _lowered(stage: Stage, products: Products) -> list[p.Primitive]:
    return LoweredLayer(stage.layer, LayerPlan(products=products), stage.sources).nodes

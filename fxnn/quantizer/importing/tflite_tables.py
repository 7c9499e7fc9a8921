"""The activations that tflite-micro approximates in integers. Each becomes a table of its results for every code."""

import math

import numpy as np

from fxnn.formats.reference import shift_and_round
from fxnn.graph.tensor import Tensor
from fxnn.model import tflite_curves
from fxnn.model.activations import Activation, Rectifier
from fxnn.model.quantizers import Grid
from fxnn.model.tflite_multipliers import short_multiplier_of, times
from fxnn.quantizer.conversions.chain import Chain
from fxnn.quantizer.conversions.staircases import by_table, every_code

_ONE = 1 << 15  # In the 16-bit fractions that it works with.
_CURVE_UNITS = 3 * 4096  # In which its 16-bit sigmoid and tanh take their input.


def by_own_table(source: Tensor, function: Activation | None, grid: Grid) -> Chain | None:
    """None for a function that it computes as in real numbers."""
    assert function
    chain, scale, result_scale = Chain.of(source), np.float32(source.step), np.float32(grid.scale)
    x = every_code(chain) - round(source.zero_point)
    if isinstance(function, Rectifier):
        codes = _leaky(x, function.slopes.item(), scale, result_scale)
    elif function.name == "hard_silu" and scale < 64 * result_scale:
        codes = _hard_swish(x, scale, result_scale)
    elif function.name == "rsqrt":
        codes = _inverse_root(x, scale, result_scale)
    elif function.name in ("sigmoid", "tanh") and grid.width == 16:
        codes = grid.codes(_wide_curve(x, function.name, float(scale)))
    else:
        return None
    return by_table(chain, np.clip(codes + grid.zero_point, grid.low, grid.high), grid, function.name)


def _leaky(x: np.ndarray, slope: float, scale: np.float32, result_scale: np.float32) -> np.ndarray:
    """Each side of zero has a multiplier of its own. Unlike those of a hard swish, they are worked out in float64."""
    above, below = (float(scale) * factor / float(result_scale) for factor in (1, slope))
    return np.where(x >= 0, times(x, above), times(x, below))


def _hard_swish(x: np.ndarray, scale: np.float32, result_scale: np.float32) -> np.ndarray:
    """x at the result's scale, times a gate that rises from 0 at -3 to 1 at 3."""
    fine, fine_scale = x << 7, scale / np.float32(128)
    to_result, result_exponent = short_multiplier_of(float(fine_scale / result_scale))
    to_gate, exponent = short_multiplier_of(float(fine_scale / np.float32(3 / _ONE)))
    gate = _fraction_of(_saturated(fine << max(exponent - 1, 0)), to_gate)
    gate = _saturated(gate << 1) if exponent > 0 else shift_and_round(gate, -exponent, "half_away")
    product = (gate + _ONE >> 1) * _fraction_of(fine, to_result)
    return shift_and_round(shift_and_round(product, 15, "to_zero"), -result_exponent, "half_away")


def _fraction_of(x: np.ndarray, multiplier: int) -> np.ndarray:
    return shift_and_round(x * multiplier, 15, "half_up")


def _saturated(x: np.ndarray) -> np.ndarray:
    return np.clip(x, -_ONE, _ONE - 1)


def _inverse_root(x: np.ndarray, scale: np.float32, result_scale: np.float32) -> np.ndarray:
    """It finds that of the code to 20 bits, and rescales it. Zero gives the greatest code."""
    roots = np.floor(2**20 / np.sqrt(np.maximum(x, 1)) + 0.5).astype(np.int64)
    return np.where(x > 0, times(roots, 2**-20 / float(np.sqrt(scale) * result_scale)), 2 * _ONE)


def _wide_curve(x: np.ndarray, name: str, scale: float) -> np.ndarray:
    """It brings the codes to the curve's units with a multiplier of 15 bits, and takes a near power of two for one."""
    octaves = math.log2(scale * 4096)
    if any(abs(octaves - whole) < 1e-3 for whole in ((0, 1) if name == "tanh" else (0,))):
        scale = 2.0 ** round(octaves) / 4096
    multiplier, shift = scale * _CURVE_UNITS, 0
    while multiplier <= (_ONE - 1) / 2 and shift <= 30:
        multiplier, shift = 2 * multiplier, shift + 1
    inputs = shift_and_round(x * int(multiplier), shift, "half_up") / _CURVE_UNITS
    return tflite_curves.tanh(inputs) if name == "tanh" else tflite_curves.sigmoid(inputs)

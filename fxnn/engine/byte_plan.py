"""Finds where the AVX-512 steps of cpp/kernels/bytes.h apply, and packs their constants."""

import numpy as np

from fxnn import _core
from fxnn.engine.dot_plan import input_layout
from fxnn.formats.integers import extremes, least_width
from fxnn.graph import primitives as p

_LANES = 16


def high_half_plan(node: p.Rescale, channels: int = 0) -> _core.HighHalfPlan | None:
    """None unless it rounds as TFLite does, and all but its products fit 32 bits."""
    left, limits = 32 - node.product_shift, (node.zero_point, node.low, node.high)
    is_like_tflite = node.format.rounding == "half_away" and not np.ptp(node.addends) and 0 <= left < 32
    if not is_like_tflite or node.sources[0].signed_width + left > 32 or node.before_rounding.width > 31:
        return None
    if least_width(*extremes(node.multipliers)) > 32 or node.shifts.max() > 30 or max(map(abs, limits)) >= 1 << 30:
        return None
    # A count that fills whole vectors leaves no lane idle.
    count = channels or (int(np.lcm(len(node.shifts), _LANES)) if len(node.shifts) < 4 * _LANES else len(node.shifts))
    multipliers, shifts = (np.resize(array, count).astype(np.int32) for array in (node.multipliers, node.shifts))
    return _core.HighHalfPlan(multipliers, shifts, left, int(node.addends[0]) << left, *limits)


def byte_dot_plan(dot: p.Dot, offset: int) -> _core.ByteDotPlan | None:
    """For inputs that still lack this offset. None unless they and the weights are bytes."""
    source, matrix = dot.sources[0], dot.matrix
    has_bytes = source.high - source.low < 256 and least_width(*extremes(matrix)) <= 8
    if not has_bytes or dot.groups > 1 or dot.sum_shifts.any() or dot.result.width > 32:
        return None
    channels = matrix.shape[1]
    columns = _LANES if channels <= _LANES else 2 * _LANES if channels <= 2 * _LANES else 4 * _LANES
    together = 8 if columns == _LANES else 4
    layout, slots = input_layout(dot, depthwise=False, in_place=False, together=together)
    taps = len(layout["taps"])
    padded = np.zeros((together * taps, -(-channels // columns) * columns), np.int8)
    padded[slots, :channels] = matrix
    weights = padded.reshape(taps, together, -1, columns).transpose(2, 0, 3, 1).reshape(-1)
    # Partial sums may wrap, since the finished one fits.
    bias = (dot.aligned_bias.astype(np.int64) + source.low * matrix.sum(axis=0, dtype=np.int64)).astype(np.int32)
    placement, run, size, origins = (layout[key] for key in ("placement", "run", "padded_size", "origins"))
    as_bytes = offset - source.low, -source.low
    return _core.ByteDotPlan(placement, run, size, origins, layout["taps"], *as_bytes, weights, columns, bias)

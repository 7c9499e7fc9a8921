"""Cuts a dot product of any width into 16-bit products, packed as cpp/kernels/dot.cpp reads them."""

import math
from typing import Any

import numpy as np

from fxnn._support.geometry import Window
from fxnn.engine.fusion import Fused, narrowing_of
from fxnn.formats.integers import exact_dtype, extremes, least_width
from fxnn.graph.primitives import Dot

# Below this many pairs, moving each chunk's sums to 64 bits costs more than another limb does.
_LEAST_CHUNK_PAIRS = 24
_KERNEL_POOLS = (1, 4)


def plan_dot(dot: Dot, source_bytes: int, fused: Fused | None) -> tuple[dict[str, Any], int]:
    """The fields of a DotPlan, and the bits that the result's buffer needs: 16 if it is requantized already."""
    source, matrix = dot.sources[0], dot.matrix
    if dot.sum_shifts.any():
        dtype = exact_dtype(dot.weights.width + 2 + int(dot.sum_shifts.max()) + len(matrix).bit_length())
        matrix = matrix.astype(dtype) << dot.sum_shifts.astype(dtype)
    channels = matrix.shape[1]
    depthwise = 1 < dot.groups == source.shape[-1] == channels
    groups = 1 if depthwise else dot.groups
    columns = 16 if depthwise or channels // groups > 8 else 8

    layout, slots = input_layout(dot, depthwise, in_place=source_bytes == 2)
    pool = 1
    if fused and fused.pool:  # Only the positions that it reads are computed, window after window.
        members = fused.pool.window.members(dot.result.shape[:-1])
        layout["origins"], pool = layout["origins"][members.reshape(-1)], members.shape[1]
    pairs = int(slots[-1]) // 2 + 1

    planes = math.ceil(least_width(source.low, source.high, signed=source.low < 0) / 16)
    offset = 0 if least_width(source.low, source.high) <= 16 * planes else 1 << (16 * planes - 1)
    centring = offset + sum(0x8000 << (16 * plane) for plane in range(planes - 1))
    bias = dot.aligned_bias
    if centring:
        bias = bias + centring * matrix.sum(axis=0, dtype=np.result_type(matrix, np.int64)).astype(object)

    weight_bits = least_width(*extremes(matrix))
    in_one_pass = planes == 1 and weight_bits <= 16 and dot.result.width <= 32
    largest_digit = 0x8000 if centring else max(-source.low, source.high, 1)
    limbs, limb_bits, chunk_pairs = (1, 16, pairs) if in_one_pass else _choose_limbs(weight_bits, largest_digit, pairs)
    packed = [_pack(limb, slots, pairs, groups, columns) for limb in _limbs(matrix, limbs, limb_bits)]
    narrowing = narrowing_of(fused.requantize) if fused and in_one_pass and pool in _KERNEL_POOLS else None
    if narrowing:
        bias = bias + narrowing.addends.astype(object)
    plan = layout | {
        "pool": pool,
        "shifts": narrowing.shifts if narrowing else np.zeros(0),
        "low": narrowing.low if narrowing else 0,
        "high": narrowing.high if narrowing else 0,
        "planes": planes,
        "input_offset": offset,
        "depthwise": depthwise,
        "groups": groups,
        "group_inputs": source.shape[-1] // groups,
        "channels": channels,
        "weights": packed[0] if limbs == 1 else np.concatenate(packed),
        "panel_columns": columns,
        "limbs": limbs,
        "limb_bits": limb_bits,
        "chunk_pairs": chunk_pairs,
        "bias": bias.tolist(),
    }
    longest_shift = 16 * (planes - 1) + limb_bits * (limbs - 1)
    return plan, 16 if narrowing else 32 if in_one_pass else max(64, dot.result.width, longest_shift + 1)


def input_layout(dot: Dot, depthwise: bool, in_place: bool, together: int = 2) -> tuple[dict[str, Any], np.ndarray]:
    """Where windows and taps lie in the padded input, and each weight row's slot among those taken `together`."""
    source = dot.sources[0]
    channels = source.shape[-1]
    spatial = source.shape[:-1] if dot.window else (source.size // channels,)
    window = dot.window or Window.whole((1,))
    padded = window.padded(spatial)
    places = np.arange(math.prod(padded)).reshape(padded) * channels
    corners = (slice(0, count * stride, stride) for count, stride in zip(window.positions(spatial), window.strides))
    taps = places[tuple(slice(0, span, gap) for span, gap in zip(window.spans, window.dilation))].reshape(-1)

    if window.is_padded:
        inside = places[tuple(slice(before, before + n) for n, (before, _) in zip(spatial, window.padding))]
        placement, run = inside[..., 0].reshape(-1), spatial[-1] * channels
    else:
        placement, run = np.zeros(0 if in_place else 1, int), source.size

    if depthwise:
        slots = np.arange(len(taps))
        taps = np.resize(taps, len(taps) + len(taps) % 2)
    else:
        slots, taps = _group_neighbours((taps[:, None] + np.arange(channels // dot.groups)).reshape(-1), together)
    layout = {
        "placement": placement,
        "run": run,
        "padded_size": math.prod(padded) * channels,
        "origins": places[tuple(corners)].reshape(-1),
        "taps": taps,
    }
    return layout, slots


def _group_neighbours(offsets: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Groups inputs that are adjacent in memory. Zero weights fill a group that is short."""
    index = np.arange(len(offsets))
    starts_run = np.diff(offsets, prepend=-2) != 1
    place = (index - np.maximum.accumulate(np.where(starts_run, index, 0))) % size
    return size * (np.cumsum(place == 0) - 1) + place, offsets[place == 0]


def _choose_limbs(weight_bits: int, largest_digit: int, pairs: int) -> tuple[int, int, int]:
    """The fewest limbs for which a worthwhile chunk of pairs cannot overflow 32 bits."""
    limbs = 1
    while True:
        limb_bits = math.ceil(weight_bits / limbs)
        chunk_pairs = (2**31 - 1) // (largest_digit << limb_bits)
        # The top limb of several may reach +2^(limb_bits - 1).
        if limb_bits <= (16 if limbs == 1 else 15) and chunk_pairs >= min(pairs, _LEAST_CHUNK_PAIRS):
            return limbs, limb_bits, chunk_pairs
        limbs += 1


def _limbs(matrix: np.ndarray, count: int, bits: int) -> list[np.ndarray]:
    """Signed digits of the weights, the least significant first."""
    limbs, half = [], 1 << (bits - 1)
    for _ in range(count - 1):
        matrix = matrix.astype(np.result_type(matrix, np.int64))
        digit = ((matrix + half) & (2 * half - 1)) - half
        limbs.append(digit)
        matrix = (matrix - digit) >> bits
    return [*limbs, matrix]


def _pack(limb: np.ndarray, slots: np.ndarray, pairs: int, groups: int, columns: int) -> np.ndarray:
    group_channels = limb.shape[1] // groups
    panels = math.ceil(group_channels / columns)
    padded = np.zeros((2 * pairs, groups, panels * columns), np.int16)
    padded[slots, :, :group_channels] = limb.reshape(len(limb), groups, group_channels)
    return padded.reshape(pairs, 2, groups, panels, columns).transpose(2, 3, 0, 4, 1).reshape(-1)

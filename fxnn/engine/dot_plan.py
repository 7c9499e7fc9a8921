"""Chooses the kernel for a dot product of any width, and packs its weights as cpp/kernels/dot.h describes them."""

import math
from typing import NamedTuple

import numpy as np

from fxnn import _core
from fxnn._support.geometry import Window
from fxnn.engine.dot_input import Windows, is_depthwise, slides_down
from fxnn.engine.limbs import carrying_limbs, choose_limbs, cut_into_limbs
from fxnn.engine.pairing import paired
from fxnn.engine.scalings import Scaling
from fxnn.formats.integers import exact_dtype, extremes, least_width
from fxnn.graph.primitives import Dot

# Taps whose sums stay in 16 bits. Shorter bursts spend more on widening them than they save.
_BURSTS = (1 << 20, 64, 48, 32, 24, 16, 12, 8, 6, 4)


class _Shape(NamedTuple):
    """How the weights lie in a kernel's vectors."""

    lanes: _core.Lanes
    vectors: int
    columns: int  # The channels of one panel.
    digit_bytes: int
    together: int  # The inputs of one tap.
    taps: np.ndarray
    slots: np.ndarray


class DotPlan:
    """`offset` is still to be added to the inputs. The `scaling` is a wish: `converts` says if it was granted."""

    def __init__(
        self, dot: Dot, path: _core.Path, offset: int = 0, scaling: Scaling | None = None, pool: Window | None = None
    ) -> None:
        self._kernels = _core.Kernels(path)
        self._channels = channels = dot.result.shape[-1]
        pair = paired(dot, pool, self._kernels.lanes)
        self._pixels, self._pools_pairs = 2 if pair else 1, bool(pair and pool)
        dot, pool = pair or (dot, pool)
        self._dot = dot
        self._offset = offset
        self._pool = pool
        self._is_depthwise = is_depthwise(dot)
        # A depthwise kernel takes four vectors at once, of which one pixel may fill too little.
        strip = 4 * self._kernels.lanes
        whole_lines = slides_down(dot) or (self._is_depthwise and channels % strip > 0 and channels < 4 * strip)
        self._windows = Windows(dot.sources[0].shape, dot.window, dot.groups, whole_lines)
        self._matrix = _shifted_weights(dot)
        self._row_size = channels if self._pools_pairs else dot.result.size // len(self._windows.origins)
        self._period = min(math.lcm(channels, strip), math.ceil(self._row_size / strip) * strip)
        self._groups = 1 if self._is_depthwise else dot.groups
        self._weight_bits = least_width(*extremes(self._matrix))
        self._scaling = scaling if scaling and scaling.takes(dot.result.low, dot.result.high) else None
        self._planes, self._carry_shift, self._burst = 1, 0, 0
        self._products = _core.Products.words
        self._parts: _core.DotParts | None = None
        self.sum_bits = 32  # What the buffer of sums needs.
        if not self._try_bytes():
            self._use_words(scaling)

    @property
    def converts(self) -> bool:
        return self._scaling is not None

    @property
    def reads_words(self) -> bool:
        return self._products == _core.Products.words

    def step(self, source: _core.Buffer, result: _core.Buffer, tile_samples: int) -> _core.Step:
        shape = self._shape
        origins, pool = self._windows.origins, 1
        if self._pool:  # Only the positions that it reads are computed, window after window.
            members = self._pool.members(self._dot.result.shape[:-1])
            origins = origins[members.reshape(-1)]
            pool = members.shape[1]
        group_bytes = self._dot.sources[0].shape[-1] // self._groups * shape.digit_bytes
        scaling = self._scaling
        if scaling and scaling.only_shifts:
            scaling = scaling.without_addends(self._carry_shift)
        return _core.dot(
            source, result, tile_samples, self._input(),
            origins * shape.digit_bytes, shape.taps.reshape(-1) * shape.digit_bytes, group_bytes, pool,
            self._products, shape.lanes, shape.vectors, self._groups, self._row_size, self._period,
            self._packed.reshape(-1).view(np.int32), self._packed_starts(), self._carry_shift, self._burst,
            self._parts, scaling.converter(self._channels) if scaling else None,
        )  # fmt: skip

    def _input(self) -> _core.DotInput:
        windows = self._windows
        return _core.DotInput(
            windows.placement, windows.run, windows.padded_size,
            self._shape.digit_bytes, self._planes, self._offset - self._centre, -self._offset,
        )  # fmt: skip

    def _try_bytes(self) -> bool:
        source = self._dot.sources[0]
        kind = self._kernels.bytes
        has_bytes = source.high - source.low < 256 and self._weight_bits <= 8
        if kind == _core.Bytes.none or not has_bytes or self._dot.result.signed_width > 32:
            return False
        self._centre = self._centre_for(-128 if kind == _core.Bytes.signed_inputs else 0, 256)
        self._products, self._shape = _core.Products.bytes, self._choose_shape(1)
        self._packed = self._pack(self._matrix)
        if kind != _core.Bytes.unsigned_pairs:
            return True
        self._burst = _longest_burst(self._packed, source.high - self._centre)
        if self._burst > 1:
            self._products = _core.Products.bursts
        return self._burst > 0

    def _use_words(self, scaling: Scaling | None) -> None:
        source = self._dot.sources[0]
        result = self._dot.result
        self._planes = planes = math.ceil(least_width(0, source.high - source.low, signed=False) / 16)
        self._centre = self._centre_for(-(1 << (16 * planes - 1)), 1 << (16 * planes))
        self._products, self._shape = _core.Products.words, self._choose_shape(2)
        if planes == 1 and self._weight_bits <= 16 and result.signed_width <= 32:
            self._packed = self._pack(self._matrix)
            return

        largest_digit = 0x8000 if planes > 1 else max(self._centre - source.low, source.high - self._centre, 1)
        products = len(self._shape.taps) * self._shape.together // 2
        limbs, limb_bits, chunk_taps = choose_limbs(self._weight_bits, largest_digit, products)
        if planes == 1 and limbs > 1 and scaling and self._try_carrying(scaling, largest_digit):
            return
        self._shape = self._choose_shape(2, may_halve=False)
        self._scaling = None
        self._packed = np.array([self._pack(limb) for limb in cut_into_limbs(self._matrix, limbs, limb_bits)])
        self._parts = _core.DotParts(limbs, limb_bits, chunk_taps, np.resize(self._bias(), self._row_size).tolist())
        self.sum_bits = max(64, result.signed_width, 16 * (planes - 1) + limb_bits * (limbs - 1) + 1)

    def _try_carrying(self, scaling: Scaling, largest_digit: int) -> bool:
        result = self._dot.result
        if not scaling.only_shifts:
            return False
        sum_bits = least_width(result.low, result.high + int(scaling.addends.max()))
        found = carrying_limbs(self._matrix, self._weight_bits, sum_bits, largest_digit, int(scaling.shifts.min()))
        if not found or scaling.shifts.max() - found[1] > 31:
            return False
        limbs, self._carry_shift = found
        self._shape = self._choose_shape(2, may_halve=False)
        self._scaling = scaling
        self._packed = np.stack([self._pack(limb) for limb in limbs], axis=2)
        return True

    def _centre_for(self, least_digit: int, digits: int) -> int:
        """The input that the digit 0 stands for. If that is the offset, the codes can be read as they are."""
        source = self._dot.sources[0]
        fits = least_digit <= source.low - self._offset and source.high - self._offset < least_digit + digits
        return self._offset if fits else source.low - least_digit

    def _choose_shape(self, digit_bytes: int, may_halve: bool = True) -> _Shape:
        lanes = self._kernels.lanes
        channels = self._matrix.shape[1] // self._groups
        together = 4 // digit_bytes
        if self._is_depthwise:
            slides = digit_bytes == 1 and slides_down(self._dot)
            taps, slots = self._windows.depthwise_taps(together, 3 if slides else 1)
            kind = _core.Lanes.sliding if slides else _core.Lanes.depthwise
            return _Shape(kind, 4, 4 * lanes, digit_bytes, together, taps, slots)
        taps, slots = self._windows.taps(together)
        if self._pools_pairs:
            return _Shape(_core.Lanes.pooled, 2, 2 * lanes, digit_bytes, together, taps, slots)
        if may_halve and channels <= lanes:
            long_taps, long_slots = self._windows.taps(2 * together)
            if 2 * len(long_taps) == len(taps) >= 8:
                return _Shape(_core.Lanes.halves, 2, lanes, digit_bytes, 2 * together, long_taps, long_slots)
        # The widest panel that leaves few lanes idle.
        needed = math.ceil(channels / lanes)
        vectors = next(n for n in (self._kernels.most_vectors, 2, 1) if -needed % n <= needed // 4)
        return _Shape(_core.Lanes.channels, vectors, vectors * lanes, digit_bytes, together, taps, slots)

    def _in_panels(self, rows: np.ndarray, places: np.ndarray, count: int, dtype: str) -> np.ndarray:
        """From [row][channel] to [place][group][panel][column]."""
        if self._is_depthwise:
            rows = rows[:, self._interleaved_channels()]
        channels = rows.shape[1] // self._groups
        columns = self._shape.columns
        padded = np.zeros((count, self._groups, math.ceil(channels / columns) * columns), dtype)
        padded[places, :, :channels] = rows.reshape(len(rows), self._groups, channels)
        return padded.reshape(count, self._groups, -1, columns)

    def _interleaved_channels(self) -> np.ndarray:
        """The channel in each lane of a depthwise kernel, which interleaves the digits within each 16 bytes."""
        results = np.arange(self._period).reshape(-1, self._kernels.lanes // 4, self._shape.together, 4)
        return results.swapaxes(1, 2).reshape(-1) % self._matrix.shape[1]

    def _pack(self, limb: np.ndarray) -> np.ndarray:
        """[group][panel][tap][column][input]"""
        shape = self._shape
        panels = self._in_panels(limb, shape.slots, len(shape.taps) * shape.together, f"i{shape.digit_bytes}")
        return np.ascontiguousarray(panels.reshape(-1, shape.together, *panels.shape[1:]).transpose(2, 3, 0, 4, 1))

    def _bias(self) -> np.ndarray:
        """With what makes up for the digits' centres, and for rounding if that comes next."""
        bias = self._dot.aligned_bias
        if centre := self._centre + sum(0x8000 << (16 * plane) for plane in range(self._planes - 1)):
            bias = bias + centre * self._matrix.sum(axis=0, dtype=np.result_type(self._matrix, np.int64)).astype(object)
        if self._scaling and self._scaling.only_shifts:
            addends = np.resize(self._scaling.addends, len(bias) // self._pixels)
            return bias + np.tile(addends, self._pixels).astype(object)
        return bias

    def _packed_starts(self) -> np.ndarray:
        """Modulo 2^32, since only the finished sums need fit."""
        bias = self._bias() * (self._parts is None)
        shift = self._carry_shift
        passes = np.array([bias % (1 << shift), bias >> shift] if shift else [bias]) % (1 << 32)
        starts = self._in_panels(passes, np.arange(len(passes)), len(passes), "u4").transpose(1, 2, 0, 3)
        if self._shape.lanes == _core.Lanes.halves:
            starts = np.stack([starts, 0 * starts], axis=-1)
        return starts.reshape(-1).view(np.int32)


def _shifted_weights(dot: Dot) -> np.ndarray:
    if not dot.sum_shifts.any():
        return dot.matrix
    dtype = exact_dtype(dot.weights.width + 2 + int(dot.sum_shifts.max()) + len(dot.matrix).bit_length())
    return dot.matrix.astype(dtype) << dot.sum_shifts.astype(dtype)


def _longest_burst(packed: np.ndarray, largest_digit: int) -> int:
    """For how many taps the products of each two neighbours can be summed in 16 bits. Zero if not even for one."""
    taps = packed.shape[2]
    first = packed[..., 0::2]
    second = packed[..., 1::2]
    rises = np.add(np.maximum(first, 0), np.maximum(second, 0), dtype=np.int16)
    falls = np.add(np.minimum(first, 0), np.minimum(second, 0), dtype=np.int16)

    def fits(burst: int) -> bool:
        high, low = (np.add.reduceat(x, np.arange(0, taps, burst), axis=2, dtype=np.int32) for x in (rises, falls))
        return least_width(int(low.min()) * largest_digit, int(high.max()) * largest_digit) <= 16

    if least_width(int(falls.min()) * largest_digit, int(rises.max()) * largest_digit) > 16:
        return 0
    return next(filter(fits, _BURSTS), 1)

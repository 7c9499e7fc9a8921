"""A layer's quantized inputs for the calibration samples, as the matrix that its weights are fitted to."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fxnn import _core
from fxnn._support import geometry
from fxnn.formats.cpu import current_path, usable_cores
from fxnn.model.operations import Linear
from fxnn.quantizer.calibrating.stage import Fitting, Stage

_LEAST_RIDGE, _PLAIN_SHARE = 0.005, 0.1
_MANY_INPUTS = 512


class Block(NamedTuple):
    inputs: np.ndarray
    gram: np.ndarray  # (groups, inputs, inputs)


class InputRows:
    """The inputs behind each observed row of results, as (groups, rows, inputs)."""

    def __init__(
        self, codes: np.ndarray, step: float, samples: int, taps: int, is_centred: bool, fitting: Fitting
    ) -> None:
        self._codes, self._step, self._is_centred = codes, step, is_centred
        self.fitting = fitting
        self._taps = taps if taps <= fitting.block_inputs else 1  # A longer window is divided as a dense layer is.
        self.groups, self.count, self.inputs = codes.shape
        self._independent_rows = min(self.count, fitting.rows_a_sample * samples)

    @classmethod
    def of(cls, stage: Stage, linear: Linear, is_centred: bool = False) -> "InputRows":
        codes, rows = stage.source_codes[0], stage.observed.rows
        assert rows is not None
        if linear.spread:
            codes = linear.spread.apply(codes)
        if linear.window:
            patches = linear.window.patches(codes)
            leading = 1 + len(linear.window.size)
        else:
            patches, leading = codes, codes.ndim - 1
        chosen = patches[np.unravel_index(rows, patches.shape[:leading])]
        taps = math.prod(patches.shape[leading:-1])
        grouped = geometry.grouped_rows(chosen, taps, linear.groups)
        return cls(grouped, 2.0 ** -stage.sources[0].point, len(codes), taps, is_centred, stage.fitting)

    @cached_property
    def mean(self) -> np.ndarray:
        """What centring takes off each input, as (groups, 1, inputs)."""
        if not self._is_centred:
            return np.zeros((self.groups, 1, self.inputs))
        # Sums of bytes fit 32 bits, in which numpy adds much faster.
        totals = self._codes.sum(axis=1, keepdims=True, dtype=np.int32 if self._codes.itemsize == 1 else np.float64)
        return np.asarray(totals * self._step / self.count)

    @cached_property
    def values(self) -> np.ndarray:
        return self.taken(slice(None))

    def taken(self, rows: slice) -> np.ndarray:
        values = np.multiply(self._codes[:, rows], np.float32(self._step), dtype=np.float32, order="C")
        values -= self.mean.astype(np.float32)
        return values

    @cached_property
    def blocks(self) -> list[Block]:
        """Each has all taps of some channels, since a channel's neighbouring pixels are the most alike."""
        by_channel = np.arange(self.inputs).reshape(self._taps, -1)
        count = min(math.ceil(self.inputs / self.fitting.block_inputs), by_channel.shape[1])
        parts = np.array_split(by_channel, count, axis=1)
        return [Block(part.reshape(-1), self._gram(slice(part[0, 0], part[0, -1] + 1))) for part in parts]

    def _gram(self, channels: slice) -> np.ndarray:
        is_large = self.groups == 1 and self.inputs >= _MANY_INPUTS and self.count <= _core.MOST_GRAM_ROWS
        if not (is_large and self._is_centred and self._codes.itemsize == 1):
            part = self._of_channels(self.values, channels)
            return np.asarray(part.mT @ part)
        (codes,) = self._of_channels(self._codes, channels).view(np.uint8)
        if self._codes.dtype == np.int8:  # Centring takes off any offset.
            codes = codes ^ np.uint8(128)
        gram = _core.centred_gram(current_path(), usable_cores(), codes, self._step**2)
        return gram.reshape(1, codes.shape[1], -1)

    def _of_channels(self, rows: np.ndarray, channels: slice) -> np.ndarray:
        return rows.reshape(self.groups, self.count, self._taps, -1)[..., channels].reshape(self.groups, self.count, -1)

    def with_ridge(self, block: Block, strength: float, is_fine: bool) -> np.ndarray:
        """Returns its Gram matrix with a ridge. The fewer rows there are for each input, the less it is trusted.

        Most of the ridge has the correlations between the average channel's taps. So even in a channel that the samples
        hardly show, the errors of neighbouring weights cancel.
        The ridge keeps the matrix well conditioned, so float32 serves unless the codes to be found are very fine.
        """
        gram: np.ndarray = block.gram.astype(np.float64 if is_fine or self.inputs < _MANY_INPUTS else np.float32)
        channels = len(block.inputs) // self._taps
        # Both are views, through which the matrix changes.
        diagonal = np.einsum("gii->gi", gram)
        within_channels = np.einsum("gacbc->gabc", gram.reshape(-1, self._taps, channels, self._taps, channels))
        power = np.maximum(diagonal.mean(axis=1, keepdims=True), 1e-30)
        ridge = strength * self.inputs / self._independent_rows
        within_channels += (1 - _PLAIN_SHARE) * ridge * within_channels.mean(axis=-1, keepdims=True)
        diagonal += power * (_LEAST_RIDGE + _PLAIN_SHARE * ridge)
        return gram

    def stressing_means(self, gram: np.ndarray) -> np.ndarray:
        """Adds the Gram matrix of each window's mean. An error that neighbouring results share then counts more."""
        channels = gram.shape[1] // self._taps
        by_tap = gram.reshape(-1, self._taps, channels, self._taps, channels)
        return np.asarray(by_tap + by_tap.mean(axis=(1, 3), keepdims=True)).reshape(gram.shape)

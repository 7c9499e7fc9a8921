"""Primitives that remember earlier steps. Time is the first axis of their tensors."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fxnn._support.framing import Framing
from fxnn.formats.fixed import Fixed
from fxnn.graph.primitives.base import Primitive, require
from fxnn.graph.tensor import MAX_OPERAND_WIDTH, Tensor

__all__ = ["Frames", "History", "State"]


@dataclass(frozen=True, eq=False)
class State(Primitive):
    """What a later layer gave one step earlier; see fxnn.graph.loops. Its source only says how many steps there are."""

    op = "state"

    of: str
    channels: int
    format: Fixed
    restarts: bool = False  # Even in a stream, each sample starts it afresh.

    @property
    def initial(self) -> int:
        """The code before the first step, which stands for zero."""
        return round(self.result.zero_point)

    def infer(self, *sources: Tensor) -> Tensor:
        (source,) = sources
        require(len(source.shape) == 2 and self.format.width <= MAX_OPERAND_WIDTH, "a state has steps and channels")
        return Tensor.in_format((source.shape[0], self.channels), self.format)

    def attributes(self) -> dict[str, Any]:
        return {"initial": self.initial}


@dataclass(frozen=True, eq=False)
class History(Primitive):
    """In a stream, the taps of a causal window: each channel becomes its value at every tap, the oldest first.

    Of each `stride` steps, the one at `phase` ends a window.
    """

    op = "history"

    taps: int
    dilation: int
    stride: int
    phase: int

    @property
    def reach(self) -> int:
        """The steps that it remembers."""
        return (self.taps - 1) * self.dilation

    def infer(self, *sources: Tensor) -> Tensor:
        (source,) = sources
        steps, *between, channels = source.shape
        require(steps % self.stride == 0 and 0 <= self.phase < self.stride, "a block holds whole strides")
        shape = (steps // self.stride, *between, channels * self.taps)
        return Tensor(shape, source.width, source.signed, (source.point,), source.low, source.high, source.meaning)

    def continued(self, blocks: np.ndarray, past: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The result for blocks that follow each other and the `past`, and the past of the next."""
        steps = blocks.reshape(-1, *blocks.shape[2:])
        past = np.zeros((self.reach, *steps.shape[1:]), steps.dtype) if past is None else past
        signal = np.concatenate([past, steps])
        windows = sliding_window_view(signal, self.reach + 1, axis=0)[self.phase :: self.stride, ..., :: self.dilation]
        return windows.reshape(len(blocks), *self.result.shape), signal[len(steps) :]


@dataclass(frozen=True, eq=False)
class Frames(Primitive):
    """Overlapping runs of a signal's steps, each as one row.

    With a `past`, it is part of a stream. The steps before a block are then those of the blocks before, and at first
    they all have these codes.
    """

    op = "frames"

    framing: Framing
    past: tuple[int, ...] = ()  # A code for each channel.

    def infer(self, *sources: Tensor) -> Tensor:
        (source,), framing = sources, self.framing
        require(len(source.shape) == 2, "a signal has steps and channels")
        if self.past:
            require(source.shape == (framing.count * framing.stride, len(self.past)), "a block holds whole strides")
            require(0 < framing.size - framing.before <= framing.stride, "a frame ends in each stride")
        return replace(source, shape=framing.output_shape(source.shape), frac_bits=(source.point,))

    def run(self, *codes: np.ndarray) -> np.ndarray:
        return self.framing.apply(codes[0])

    def continued(self, blocks: np.ndarray, past: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """As that of a `History`."""
        framing, steps = self.framing, blocks.reshape(-1, len(self.past))
        past = np.tile(np.array(self.past, steps.dtype), (framing.before, 1)) if past is None else past
        signal = np.concatenate([past, steps])
        frames = Framing(framing.size, framing.stride, len(blocks) * framing.count).apply(signal[None])
        return frames.reshape(len(blocks), *self.result.shape), signal[len(steps) :]

    def attributes(self) -> dict[str, Any]:
        return {"framing": asdict(self.framing), "past": self.past}

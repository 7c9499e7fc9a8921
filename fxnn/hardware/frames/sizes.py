"""The same design at other sizes: with few rows to schedule a large frame, and small to simulate it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from fxnn._support.geometry import Shape
from fxnn.graph.graph import Graph
from fxnn.hardware.design import Block, Constant
from fxnn.hardware.reloading import with_reloadable_dots
from fxnn.model import frames
from fxnn.network.integer import IntegerNetwork
from fxnn.network.quantized import QuantizedNetwork, at_size

_LEAST_ROWS, _FIELDS = 12, 2  # Of a stand-in, and the receptive fields that it spans.
_SMALL_TRIES = 64


@dataclass(frozen=True)
class Sizes:
    network: QuantizedNetwork
    is_reloadable: bool

    @classmethod
    def of(cls, network: IntegerNetwork, is_reloadable: bool) -> "Sizes | None":
        """None unless its frames are large, and can be made smaller."""
        if not isinstance(network, QuantizedNetwork) or network.is_stream:
            return None
        return cls(network, is_reloadable) if frames.has_large_frames(network.model) else None

    def graph_at(self, shape: Shape) -> Graph:
        graph = at_size(self.network, shape).graph
        return with_reloadable_dots(graph, self.network.weighted_layers) if self.is_reloadable else graph

    @cached_property
    def stand_ins(self) -> tuple[Graph, Graph, Fraction] | None:
        """Those for `StandIns`, and its distance. None if they would have no fewer rows."""
        model = self.network.model
        axis = frames.frame_axes(model)[0]
        least = max(_FIELDS * frames.reach_of(model, axis), _LEAST_ROWS) + model.stretches[axis].period
        short, longer = (frames.at_most(model, {axis: rows}) for rows in (least, 2 * least))
        if (rows := model.input_shapes[0][axis]) <= longer[axis]:
            return None
        return self.graph_at(short), self.graph_at(longer), Fraction(rows - short[axis], longer[axis] - short[axis])

    def small_shapes(self, pixels: int) -> Iterator[Shape]:
        """Ever larger ones, whose lines divide as the real ones do."""
        model = self.network.model
        if frames.size_bound_layer(model):
            return
        shape, (down, across) = list(model.input_shapes[0]), frames.frame_axes(model)
        steps = {down: model.stretches[down].period, across: model.stretches[across].period * pixels}
        for axis, step in steps.items():
            least = max(frames.reach_of(model, axis) + 1, 2 * step)
            shape[axis] = min(least + (shape[axis] - least) % step, shape[axis])
        for _ in range(_SMALL_TRIES):
            yield tuple(shape)
            shape[across] += steps[across]


def are_alike(blocks: list[Block], others: list[Block]) -> bool:
    """Whether they are the same blocks, but for the size of their samples."""

    def outline(block: Block) -> tuple[Any, ...]:
        is_whole = block.output.size % block.output.lanes == 0
        lanes = [stream.lanes for stream in (*block.inputs, block.output)]
        return block.layer, block.traits, block.timing.latency, lanes, is_whole

    return list(map(outline, blocks)) == list(map(outline, others))


def with_small_generics(blocks: list[Block], small: list[Block]) -> list[Block] | None:
    """None unless only numbers differ, and no signal's width."""
    if not are_alike(blocks, small):
        return None
    noted = []
    for block, other in zip(blocks, small):
        if block.generics.keys() != other.generics.keys() or block.output.bits != other.output.bits:
            return None
        differing = {key: value for key, value in other.generics.items() if not _is_same(block.generics[key], value)}
        if not all(type(value) in (int, tuple, Constant) for value in differing.values()):
            return None
        noted.append(replace(block, small_generics=differing))
    return noted


def _is_same(value: Any, other: Any) -> bool:
    return np.array_equal(value.rows, other.rows) if isinstance(value, Constant) else value == other

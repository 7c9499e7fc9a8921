"""Puts together a design for images, or for several steps of a signal in each cycle."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from fxnn._support.errors import FxnnError
from fxnn.graph import primitives as p
from fxnn.graph.tensor import Tensor
from fxnn.hardware.assembly import Assembly
from fxnn.hardware.blocks.arithmetic.parallel_reduce import parallel_reduce
from fxnn.hardware.blocks.arithmetic.reduce import is_global, reducing
from fxnn.hardware.blocks.entity import result_stream
from fxnn.hardware.blocks.movement.plane import Plane
from fxnn.hardware.blocks.movement.video import is_video, video_input, video_output
from fxnn.hardware.blocks.products.adder_graph import adder_graph, folded_requantize, has_adder_graph
from fxnn.hardware.blocks.products.parallel_dot import parallel_dot
from fxnn.hardware.design import Block, Stream
from fxnn.hardware.frames.expanding import Expansion, expanding, expansion_of
from fxnn.hardware.frames.pacing import Pace, pixels_of
from fxnn.hardware.frames.side_by_side import (
    can_be_copied,
    copied,
    pixels_after,
    plane_of_beats,
    wide_history,
    wide_windows,
)


@dataclass
class FrameAssembly(Assembly):
    pace: Pace | None = None  # With one, a beat may hold several pixels.

    def add(self, node: p.Primitive) -> None:
        if node.result in self.streams or isinstance(node, p.Input | p.Reshape):
            super().add(node)
        elif expansion := expansion_of(node):
            self._add_expansion(node, expansion)
        elif not self.pace:
            super().add(node)
        elif isinstance(node, p.History):
            self._add_history(node)
        elif isinstance(node, p.Reduce) and self._holds_its_windows(node):
            self._add_runs(node)
        elif isinstance(node, p.Reduce) and is_global(node):
            self._add_global_pool(node)
        elif isinstance(node, p.WeightedSum | p.Reduce) and (plane := Plane.needed(node.window, node.sources[0].shape)):
            self._add_windows(node, plane)
        else:
            self._add_pixelwise(node)

    def add_output(self, tensor: Tensor) -> None:
        layer = self.graph.producers[tensor].layer
        if is_video(tensor, self.shell) or (self.pace and len(tensor.shape) > 1):
            self.streams[tensor] = self._in_pixels(layer, tensor, self._beat_of(layer, tensor))
        if is_video(tensor, self.shell):
            self.blocks.append(video_output(layer, self.streams[tensor], tensor, self.shell))
        else:
            super().add_output(tensor)

    def _add_input(self, layer: str, tensor: Tensor) -> None:
        if not (is_video(tensor, self.shell) or (self.pace and len(tensor.shape) > 1)):
            return super()._add_input(layer, tensor)
        lanes = self._beat_of(layer, tensor) * tensor.shape[-1]
        if not is_video(tensor, self.shell):
            return self._add_port(layer, tensor, lanes)
        self.streams[tensor] = Stream(tensor.size, lanes, tensor.width, tensor.signed)
        self.blocks.append(video_input(layer, self.streams[tensor], tensor, self.shell))

    def _beat_of(self, layer: str, tensor: Tensor) -> int:
        """The pixels that it needs in a beat."""
        if not self.pace or len(tensor.shape) < 2:
            return 1
        return self._decided_by(self.pace.beat_for, layer, pixels_of(tensor), tensor.shape[-2])

    def _decided_by(self, choose: Callable[..., int], *arguments: Any) -> int:
        """At another size, it may find no choice of its own."""
        return self._decided(0 if self._decisions_made < len(self.decisions) else choose(*arguments))

    def _in_pixels(self, layer: str, tensor: Tensor, pixels: int) -> Stream:
        return self._with_lanes(layer, self.streams[tensor], pixels * tensor.shape[-1])

    def _extend(self, tensor: Tensor, blocks: list[Block]) -> None:
        self.blocks += blocks
        self.streams[tensor] = blocks[-1].output

    def _add_copies(self, tensor: Tensor, blocks: list[Block], wide: dict[Stream, Stream], copies: int) -> None:
        """`wide` gives the streams that stand in the place of those which the blocks read."""
        for block in blocks:
            self.blocks.append(copied(block, copies, [wide[stream] for stream in block.inputs]))
            wide[block.output] = self.blocks[-1].output
        self.streams[tensor] = self.blocks[-1].output

    def _add_as_it_is(self, node: p.Primitive) -> None:
        assert self.pace
        if self._decided(self.foldings[node].cycles - _padding_of(node) > self.pace.interval):
            raise self.pace.too_slow(node.layer)
        super().add(node)

    def _add_expansion(self, node: p.Primitive, expansion: Expansion) -> None:
        pixels = wanted = 1
        if pace := self.pace:
            pixels = self._decided_by(pace.beat_for, node.layer, expansion.pixels_read, expansion.columns)
            columns = expansion.columns * expansion.picks.shape[1] // expansion.channels
            wanted = self._decided_by(pace.beat_for, node.layer, node.result.size // expansion.channels, columns)
        source = self._with_lanes(node.layer, self.streams[node.sources[0]], pixels * expansion.values)
        self._extend(node.result, expanding(node.layer, expansion, source, self.target))
        self.streams[node.result] = self._with_lanes(node.layer, self.blocks[-1].output, wanted * expansion.channels)

    def _add_pixelwise(self, node: p.Primitive) -> None:
        assert self.pace
        first = node.sources[0]
        mixes_pixels = isinstance(node, p.Rearrange | p.MatMul) or pixels_of(node.result) != pixels_of(first)
        pixels = 1 if mixes_pixels else self._beat_of(node.layer, first)
        if pixels == 1:
            return self._add_as_it_is(node)
        pixels = max(pixels, self.streams[first].lanes // first.shape[-1])
        wide = {source: self._in_pixels(node.layer, source, pixels) for source in node.sources}
        narrow = {source: replace(stream, lanes=source.shape[-1]) for source, stream in wide.items()}
        folding = self.foldings[node]
        one = Assembly(self.graph, {node: folding}, pixels_of(first), self.target, self.shell, self.effort)
        one.streams |= narrow
        one.add(node)
        if not all(map(can_be_copied, one.blocks)):
            raise self.pace.too_slow(node.layer)
        self._add_copies([*one.streams][-1], one.blocks, {narrow[x]: stream for x, stream in wide.items()}, pixels)

    def _add_windows(self, node: p.WeightedSum | p.Reduce, plane: Plane) -> None:
        assert self.pace
        (source,), stride = node.sources, plane.window.strides[1]

        def suits(pixels: int) -> bool:
            return pixels == 1 or plane_of_beats(plane, pixels) is not None

        pixels = self._decided_by(self.pace.beat_for, node.layer, pixels_of(source), plane.spatial[1], stride, suits)
        if pixels == 1:
            return self._add_as_it_is(node)
        if not suits(pixels):
            raise FxnnError(f"layer {node.layer!r} cannot take frames of this size.")
        stream = self._in_pixels(node.layer, source, pixels)
        self.blocks += wide_windows(node.layer, stream, plane, pixels, isinstance(node, p.Reduce) and node.maximum)
        windows, copies = self.blocks[-1].output, max(pixels // stride, 1)
        one, tensor = replace(windows, lanes=windows.lanes // copies), node.result
        if isinstance(node, p.Reduce):
            blocks = [parallel_reduce(node, one)]
        elif has_adder_graph(node):
            blocks = adder_graph(self.graph, node, one, self.target, self.effort)
            tensor = (folded_requantize(self.graph, node, self.target) or node).result
        else:
            blocks = [parallel_dot(node, one, self.target)]
        self._add_copies(tensor, blocks, {one: windows}, copies)

    def _holds_its_windows(self, node: p.Reduce) -> bool:
        """Whether each beat has whole windows already, as it has after a stream's history."""
        source, window = node.sources[0], node.window
        run = window.size[-1] * source.shape[-1]
        is_a_run = math.prod(window.size) == window.size[-1] == source.shape[-2] and not window.is_padded
        return self._decided(is_a_run and max(window.strides) == 1 and self.streams[source].lanes % run == 0)

    def _add_runs(self, node: p.Reduce) -> None:
        wide = self.streams[node.sources[0]]
        one = replace(wide, lanes=node.window.size[-1] * node.result.shape[-1])
        self._add_copies(node.result, [parallel_reduce(node, one)], {one: wide}, wide.lanes // one.lanes)

    def _add_global_pool(self, node: p.Reduce) -> None:
        """Each place in a beat is pooled by itself first."""
        pixels = self._beat_of(node.layer, node.sources[0])
        if pixels == 1:
            return self._add_as_it_is(node)
        source = self._in_pixels(node.layer, node.sources[0], pixels)
        parts = replace(result_stream(node, source.lanes), size=source.lanes)
        self._extend(node.result, [reducing(node, source, parts, source.beats, 1), parallel_reduce(node, parts)])

    def _add_history(self, node: p.History) -> None:
        assert self.pace
        (source,) = node.sources
        steps = self._decided_by(
            self.pace.beat_for, node.layer, pixels_of(source), source.shape[0], node.stride, partial(_suits, node)
        )
        if steps == 1:
            return self._add_as_it_is(node)
        if pixels_of(source) > source.shape[0]:
            raise self.pace.too_slow(node.layer)
        self._extend(node.result, wide_history(node, self._in_pixels(node.layer, source, steps), steps))


def _suits(node: p.History, steps: int) -> bool:
    return pixels_after(steps, node.stride) is not None


def _padding_of(node: p.Primitive) -> int:
    """The pixels around its input, which take cycles too."""
    source, window = node.sources[0], getattr(node, "window", None)
    if window:
        return math.prod(window.padded(source.shape[:-1])) - pixels_of(source)
    return min(max(pixels_of(node.result) - pixels_of(source), 0), pixels_of(source))

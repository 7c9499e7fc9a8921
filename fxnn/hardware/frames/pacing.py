"""How many pixels each tensor has in a beat, so that the largest frame passes at the pace that was asked for."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from fxnn._support.errors import FxnnError
from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.graph.tensor import Tensor
from fxnn.hardware.blocks.entity import divisors
from fxnn.hardware.blocks.registry import foldings_of
from fxnn.hardware.parallelism import Choice
from fxnn.hardware.targets.target import Target

MOST_PIXELS = 64


def pixels_of(tensor: Tensor) -> int:
    return tensor.size // tensor.shape[-1]


@dataclass(frozen=True)
class Pace:
    graph: Graph
    pixels: int  # In a cycle.
    is_stream: bool

    @cached_property
    def interval(self) -> int:
        """Without the cycles in which windows pass over their padding."""
        tensors = [] if self.is_stream else [node.sources[0] for node in self.graph.weighted_sums]
        return math.ceil(max(map(pixels_of, (*tensors, *self.graph.ports))) / self.pixels)

    def beat_for(self, layer: str, count: int, columns: int, stride: int = 1, suits: Callable = bool) -> int:
        """The fewest pixels in a beat that pass so many in time, and that divide a line of so many columns."""
        enough = [n for n in divisors(math.lcm(self.pixels, stride)) if count <= n * self.interval]
        if pixels := next((n for n in enough if columns % n == 0 and suits(n)), None):
            return pixels
        if not enough:
            raise self.too_slow(layer)
        lines = f"its lines of {columns:,} pixels" + (", or those that it gives," if suits is not bool else "")
        raise FxnnError(
            f"layer {layer!r}: {lines} do not divide into beats of {enough[0]}. Use a width that they do for every "
            "layer, which padding='same' makes easy, or another --pixels-per-cycle."
        )

    def too_slow(self, layer: str) -> FxnnError:
        work = ("step" if self.is_stream else "pixel") + "s" * (self.pixels > 1)
        return FxnnError(
            f"layer {layer!r} cannot take {self.pixels} {work} a cycle. Convolutions, pooling, upsampling and "
            "elementwise layers can, with padding only of zeros. Replace the layer, or leave out --pixels-per-cycle."
        )

    def choice(self, target: Target) -> Choice:
        """The cheapest folding that is in time or, for a node that must be copied, that takes a pixel a cycle."""
        if looped := next(iter(self.graph.loops), None):
            raise FxnnError(
                f"layer {looped.layer!r} is recurrent, so each of its steps waits for the one before. "
                "Leave out --pixels-per-cycle."
            )
        choice = {}
        for node in self.graph.nodes:
            foldings = foldings_of(node, target)
            if isinstance(node, p.WeightedSum):
                foldings = [folding for folding in foldings if folding.parallel]
            fastest = min(foldings, key=lambda folding: folding.cycles)
            choice[node] = next((folding for folding in foldings if folding.cycles <= self.interval), fastest)
        return choice

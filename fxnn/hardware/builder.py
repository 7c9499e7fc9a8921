"""Builds the design for a choice of foldings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from fxnn._support.errors import FxnnError
from fxnn.graph.graph import Graph
from fxnn.hardware.assembly import Assembly
from fxnn.hardware.blocks.movement.skid import with_skids
from fxnn.hardware.blocks.products.adder_graph import Effort
from fxnn.hardware.design import Block, Design, Shell, SmallFrame, Substitute, Trait
from fxnn.hardware.estimates import dsps_of
from fxnn.hardware.frames.assembly import FrameAssembly
from fxnn.hardware.frames.pacing import Pace
from fxnn.hardware.frames.sizes import Sizes, are_alike, with_small_generics
from fxnn.hardware.loops import real_streams, unfolded
from fxnn.hardware.memories import place
from fxnn.hardware.parallelism import Choice
from fxnn.hardware.schedule import StandIns, add_buffers
from fxnn.hardware.spilling import spilled
from fxnn.hardware.taps import taps_of, with_late_branches
from fxnn.hardware.targets.target import Target

_KEPT = 3  # A search that closes in comes upon the same designs again. Each holds a copy of the weights.


@dataclass(frozen=True)
class Builder:
    graph: Graph
    target: Target
    shell: Shell
    substitutes: Sequence[Substitute]
    effort: Effort
    spills: bool  # Logic makes the products for which the part has no DSP blocks left.
    sizes: Sizes | None = None  # If its frames are large.
    _recent: dict[tuple[object, ...], Design] = field(default_factory=dict, init=False)

    def design(self, choice: Choice, interval: int) -> Design:
        key = (interval, *choice.values())
        if key not in self._recent:
            assembly = self._assembly(choice, interval)
            blocks = [*assembly.blocks, *(block for loop in assembly.loops for block in loop.body)]
            missing = dsps_of(blocks, self.target.family) - self.target.part.dsp
            if self.spills and missing > 0:
                assembly = self._assembly(spilled(choice, missing, self.target), interval)
            if len(self._recent) == _KEPT:
                del self._recent[next(iter(self._recent))]
            self._recent[key] = self._timed(assembly)
        return self._recent[key]

    @property
    def is_for_frames(self) -> bool:
        return bool(self.sizes or self.shell.is_video or self.shell.pixels_per_cycle)

    def _assembly(self, choice: Choice, interval: int) -> Assembly:
        return self._assembled(self.graph, choice, interval, [])

    def _again(self, assembly: Assembly, graph: Graph) -> Assembly | None:
        """For the same network at another size. None if it does not come out alike."""
        choice = dict(zip(graph.nodes, map(assembly.foldings.__getitem__, self.graph.nodes), strict=True))
        try:
            other = self._assembled(graph, choice, assembly.interval, list(assembly.decisions))
        except FxnnError:
            return None
        return other if are_alike(assembly.blocks, other.blocks) else None

    def _assembled(self, graph: Graph, choice: Choice, interval: int, decisions: list[Any]) -> Assembly:
        pixels = self.shell.pixels_per_cycle
        taps = {} if self.substitutes or pixels > 1 else taps_of(graph)
        parts = graph, choice, interval, self.target, self.shell, self.effort, taps
        assembly = Assembly(*parts, decisions=decisions)
        if self.is_for_frames:
            pace = Pace(graph, pixels, self.shell.is_endless) if pixels else None
            assembly = FrameAssembly(*parts, decisions=decisions, pace=pace)
        by_last_node = {item.nodes[-1]: item for item in self.substitutes}
        for node in graph.nodes:
            if node in by_last_node:
                assembly.add_substitute(by_last_node[node])
            elif not any(node in item.nodes for item in self.substitutes):
                assembly.add(node)
        for tensor in graph.outputs:
            assembly.add_output(tensor)
        return assembly

    def _timed(self, assembly: Assembly) -> Design:
        graph, target, shell = self.graph, self.target, self.shell
        blocks, small_frame = self._with_small_frame(assembly)
        pace = int(shell.cycles_a_step * graph.inputs[0].shape[0])
        blocks, ends, interval = add_buffers(with_late_branches(blocks), target, self._stand_ins(assembly), pace)
        blocks, ends = unfolded(blocks, ends, assembly.loops)
        streams = {name: assembly.streams.get(tensor) for name, tensor in graph.layer_results.items()}
        real = real_streams(assembly.loops)
        layer_outputs = {name: real.get(stream, stream) for name, stream in streams.items() if stream}
        latency = max(ends[block.output] for block in blocks if block.has(Trait.IS_SINK))
        latencies = {block.layer: ends[block.output] for block in blocks if block.output in ends}
        placements = place([*(memory for block in blocks for memory in block.memories), *shell.memories], target)
        has_spilled = any(folding.given_up for folding in assembly.foldings.values())
        timing = latencies, latency, interval
        blocks = with_skids(blocks)
        return Design(graph, blocks, layer_outputs, *timing, target, placements, shell, has_spilled, small_frame)

    def _stand_ins(self, assembly: Assembly) -> StandIns | None:
        if not (self.sizes and self.sizes.stand_ins):
            return None
        *graphs, distance = self.sizes.stand_ins
        short, longer = (self._again(assembly, graph) for graph in graphs)
        if not (short and longer):
            return None
        return StandIns(with_late_branches(short.blocks), with_late_branches(longer.blocks), distance)

    def _with_small_frame(self, assembly: Assembly) -> tuple[list[Block], SmallFrame | None]:
        if not self.sizes or self.effort.is_rough:
            return assembly.blocks, None
        for shape in self.sizes.small_shapes(self.shell.pixels_per_cycle or 1):
            small = self._again(assembly, self.sizes.graph_at(shape))
            if small and (blocks := with_small_generics(assembly.blocks, small.blocks)):
                _, ends, interval = add_buffers(with_late_branches(small.blocks), self.target)
                beats = {
                    (block.layer, block.has(Trait.IS_SOURCE)): block.output.beats
                    for block in small.blocks
                    if block.has(Trait.IS_SOURCE | Trait.IS_SINK)
                }
                return blocks, SmallFrame(shape, beats, max(ends.values()), interval)
        return assembly.blocks, None

"""Builds the design for a choice of foldings."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from fxnn.graph.graph import Graph
from fxnn.hardware.assembly import Assembly
from fxnn.hardware.blocks.movement.skid import with_skids
from fxnn.hardware.blocks.products.adder_graph import Effort
from fxnn.hardware.design import Design, Shell, Substitute, Trait
from fxnn.hardware.estimates import dsps_of
from fxnn.hardware.loops import real_streams, unfolded
from fxnn.hardware.memories import place
from fxnn.hardware.parallelism import Choice
from fxnn.hardware.schedule import add_buffers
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

    def _assembly(self, choice: Choice, interval: int) -> Assembly:
        graph = self.graph
        taps = {} if self.substitutes else taps_of(graph)
        assembly = Assembly(graph, choice, interval, self.target, self.shell, self.effort, taps)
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
        blocks, ends, interval = add_buffers(with_late_branches(assembly.blocks), target)
        blocks, ends = unfolded(blocks, ends, assembly.loops)
        streams = {name: assembly.streams.get(tensor) for name, tensor in graph.layer_results.items()}
        real = real_streams(assembly.loops)
        layer_outputs = {name: real.get(stream, stream) for name, stream in streams.items() if stream}
        latency = max(ends[block.output] for block in blocks if block.has(Trait.IS_SINK))
        latencies = {block.layer: ends[block.output] for block in blocks if block.output in ends}
        placements = place([*(memory for block in blocks for memory in block.memories), *shell.memories], target)
        has_spilled = any(folding.given_up for folding in assembly.foldings.values())
        timing = latencies, latency, interval
        return Design(graph, with_skids(blocks), layer_outputs, *timing, target, placements, shell, has_spilled)

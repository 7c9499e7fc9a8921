"""Puts blocks one after another, with a change of lanes wherever two do not meet."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.graph.loops import Loop
from fxnn.graph.stepping import one_step
from fxnn.graph.tensor import Tensor
from fxnn.hardware.blocks.entity import Folding, divisors
from fxnn.hardware.blocks.movement.fifo import fifo
from fxnn.hardware.blocks.movement.ports import from_bytes, input_port, output_port, slot_bytes, to_bytes
from fxnn.hardware.blocks.movement.regroup import lanes_between, regroup
from fxnn.hardware.blocks.products.adder_graph import Effort, Wired, adder_graph, folded_requantize, has_adder_graph
from fxnn.hardware.blocks.products.parallel_dot import window_buffers
from fxnn.hardware.blocks.registry import entity_for, foldings_of
from fxnn.hardware.blocks.sequences.state import admit, state
from fxnn.hardware.design import Block, Shell, Stream, Substitute, Timing, Trait
from fxnn.hardware.loops import FoldedLoop, folded, idle_cycles
from fxnn.hardware.taps import Tap, is_strided, on_tap, tap_of
from fxnn.hardware.targets.target import Target

_T = TypeVar("_T")


def bus_beats(tensor: Tensor, bus_bytes: int) -> int:
    return math.ceil(tensor.size * slot_bytes(tensor.width) / bus_bytes)


@dataclass
class Assembly:
    """The blocks so far, and the stream of each tensor."""

    graph: Graph
    foldings: dict[p.Primitive, Folding]
    interval: int
    target: Target
    shell: Shell
    effort: Effort
    taps: dict[p.Primitive, Tap] = field(default_factory=dict)
    blocks: list[Block] = field(default_factory=list)
    streams: dict[Tensor, Stream] = field(default_factory=dict)
    loops: list[FoldedLoop] = field(default_factory=list)
    first_blocks: dict[p.Primitive, Block] = field(default_factory=dict)  # A convolution's is its window buffer.
    # What depends on the size of the samples, in order. The same design for another size repeats it.
    decisions: list[Any] = field(default_factory=list)
    _decisions_made: int = field(default=0, init=False)

    def add(self, node: p.Primitive) -> None:
        tensor = node.result
        folding = self.foldings[node]
        if tensor in self.streams:  # It was folded into the node before it.
            return
        if loop := self.graph.loops.get(node):
            if node is loop.nodes[0]:
                self._add_loop(loop)
            return
        if isinstance(node, p.Input):
            self._add_input(node.layer, tensor)
            return
        sources = [self.streams[source] for source in node.sources]
        # An adder graph is found for the graph's own node, and so cannot do without its strides.
        tap = None if folding.parallel and is_strided(node) else self.taps.get(node)
        if tap and (tapped := self._tapped(node, tap)):
            sources = [tapped if x is tap.dot.sources[0] else stream for x, stream in zip(node.sources, sources)]
            node = on_tap(node)
        if isinstance(node, p.Reshape) or (isinstance(node, p.Concatenate) and len(sources) == 1):
            self.streams[tensor] = sources[0]
            return
        entity = entity_for(node, folding)
        if entity.follows_lanes:
            fitting = (item for item in foldings_of(node, self.target) if item.cycles <= self.interval)
            fitting = (item for item in fitting if not item.parallel)
            folding = self._decided(next((item for item in fitting if item.lanes == sources[0].lanes), folding))
        sources = [
            self._with_lanes(node.layer, stream, source.shape[-1] if folding.parallel else folding.lanes)
            for stream, source in zip(sources, node.sources)
        ]
        is_wired = folding.parallel or (isinstance(node, p.ChannelMultiply) and sources[0].lanes == tensor.shape[-1])
        if is_wired and has_adder_graph(node):
            self._add_adder_graph(node, sources[0])
            return
        blocks = entity.blocks(node, folding, self.target, *sources)
        self.blocks += blocks
        self.first_blocks[node] = blocks[0]
        self.streams[tensor] = self.blocks[-1].output

    def add_substitute(self, substitute: Substitute) -> None:
        """Its timing is unknown, so it counts as reading a whole sample first. Among branches a FIFO makes that so."""
        layer, tensor = substitute.nodes[0].layer, substitute.nodes[-1].result
        source = self._with_lanes(layer, self.streams[substitute.nodes[0].sources[0]], substitute.in_lanes)
        if any(len(node.sources) > 1 for node in self.graph.nodes):
            self.blocks.append(fifo(layer, source, self.target, source.beats))
            source = self.blocks[-1].output
        result = self.streams[tensor] = Stream(tensor.size, substitute.out_lanes, tensor.width, tensor.signed)
        timing = Timing(substitute.cycles, 1, source.beats + np.arange(result.beats), (np.arange(source.beats),))
        self.blocks.append(Block("block", layer, "your own block", {}, [source], result, timing, substitute=substitute))

    def add_output(self, tensor: Tensor) -> None:
        layer = self.graph.producers[tensor].layer
        stream = self.streams[tensor]
        sample_bytes = 0
        if bus_bytes := self.shell.stream_width // 8:
            self.blocks.append(to_bytes(layer, stream))
            sample_bytes = self.blocks[-1].output.size
            stream = self._with_lanes(layer, self.blocks[-1].output, bus_bytes, sample_bytes)
        self.blocks.append(output_port(layer, stream, sample_bytes))

    def _tapped(self, reader: p.Primitive, tap: Tap) -> Stream | None:
        """Returns a stream of that tap, if the convolution's window buffer sends its values in order."""
        self.add(tap.dot)
        windows = self.first_blocks.get(tap.dot)
        sends_taps = bool(windows and windows.has(Trait.SENDS_TAPS))
        if self._decided(sends_taps) != sends_taps:
            raise FxnnError(f"layer {tap.dot.layer!r} sends its windows in another order for frames of this size.")
        if not (windows and sends_taps):
            return None
        self.blocks.append(tap_of(reader.layer, windows, tap.number))
        if isinstance(reader, p.WeightedSum):
            return self.blocks[-1].output
        # Other blocks take as many lanes as come, and a window buffer has more than they need.
        return self._with_lanes(reader.layer, self.blocks[-1].output, self.streams[tap.dot.sources[0]].lanes)

    def _add_loop(self, loop: Loop) -> None:
        graph, tensors = one_step(loop)
        name = loop.nodes[0].layer
        nodes = {graph.producers[tensors[node.result]]: node for node in loop.nodes if not isinstance(node, p.State)}
        foldings = {ours: self.foldings[theirs] for ours, theirs in nodes.items()}
        interval = max(self.interval // loop.steps - idle_cycles(loop), 1)
        step = Assembly(graph, foldings, interval, self.target, self.shell, self.effort)

        def lanes_of(tensor: Tensor) -> int:
            return max(step._lanes_read_by(reader) for reader in graph.consumers[tensors[tensor]])

        feeds = [self._with_lanes(name, self.streams[tensor], lanes_of(tensor)) for tensor in loop.feeds]
        step.blocks += [admit(name, replace(stream, size=stream.size // loop.steps)) for stream in feeds]
        states = [state(name, node, lanes_of(node.result), self.shell.is_endless, self.target) for node in loop.states]
        step.blocks += states
        step.streams = {node.result: block.output for node, block in zip(graph.inputs, step.blocks)}
        for node in nodes:
            step.add(node)
        results = [step.streams[tensor] for tensor in graph.outputs]
        fed_back = [
            step._with_lanes(node.of, x, block.output.lanes) for node, x, block in zip(loop.states, results, states)
        ]
        self.loops.append(built := folded(name, loop.steps, step.blocks, feeds, fed_back, results, self.target))
        self.blocks += [built.whole, *built.exits]
        own = (node.result for node in loop.nodes)
        self.streams |= {tensor: step.streams[tensors[tensor]] for tensor in own if tensors[tensor] in step.streams}
        self.streams |= {tensor: block.output for tensor, block in zip(loop.states.values(), built.exits)}

    def _lanes_read_by(self, node: p.Primitive) -> int:
        """At the start of a loop's step."""
        if isinstance(node, p.Offset):
            return self._lanes_read_by(self.graph.consumers[node.result][0])
        return self.foldings[node].lanes

    def _add_adder_graph(self, dot: Wired, source: Stream) -> None:
        buffers = window_buffers(dot, source, self.target) if isinstance(dot, p.Dot) else []
        windows = buffers[-1].output if buffers else source
        if buffers:
            self.first_blocks[dot] = buffers[0]
        self.blocks += buffers + adder_graph(self.graph, dot, windows, self.target, self.effort)
        last = folded_requantize(self.graph, dot, self.target) or dot
        self.streams[last.result] = self.blocks[-1].output

    def _add_input(self, layer: str, tensor: Tensor) -> None:
        wanted = divisors(self._lanes_wanted(tensor))
        self._add_port(
            layer, tensor, self._decided(next((n for n in wanted if tensor.size <= n * self.interval), wanted[-1]))
        )

    def _add_port(self, layer: str, tensor: Tensor, lanes: int) -> None:
        values = self.streams[tensor] = Stream(tensor.size, lanes, tensor.width, tensor.signed)
        if not (bus_bytes := self.shell.stream_width // 8):
            self.blocks.append(input_port(layer, values, has_batches=self.shell.is_endless))
            return
        each = slot_bytes(tensor.width)
        bus = Stream(bus_beats(tensor, bus_bytes) * bus_bytes, bus_bytes, 8, False)
        self.blocks.append(input_port(layer, bus, tensor.size * each, has_batches=True))
        regrouped = self._with_lanes(layer, bus, lanes * each, tensor.size * each)
        self.blocks.append(from_bytes(layer, regrouped, values))

    def _lanes_wanted(self, tensor: Tensor) -> int:
        reader = next(iter(self.graph.consumers[tensor]), None)
        if isinstance(reader, p.Reshape | p.Truncate | p.Offset):
            return self._lanes_wanted(reader.result)
        if reader is None or isinstance(reader, p.Concatenate):
            return tensor.size
        return self.foldings[reader].lanes

    def _decided(self, choice: _T) -> _T:
        if self._decisions_made == len(self.decisions):
            self.decisions.append(choice)
        self._decisions_made += 1
        return self.decisions[self._decisions_made - 1]

    def _with_lanes(self, layer: str, stream: Stream, lanes: int, run: int = 0) -> Stream:
        """`run` is the size of a sample that may not fill its last beat."""
        for step in (self._decided(lanes_between(stream, lanes, run, self.interval)), lanes):
            if step != stream.lanes:
                self.blocks.append(regroup(layer, stream, step, run))
                stream = self.blocks[-1].output
        return stream

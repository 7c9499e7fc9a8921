"""Lowers a whole graph: its ports, its nodes in order, its loops step by step, and what a stream remembers."""

from dataclasses import replace

import numpy as np

from fxnn._support.errors import FxnnError, located
from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.graph.loops import Loop
from fxnn.graph.tensor import Tensor
from fxnn.hardware.blocks.movement.ports import slot_bytes
from fxnn.npu.core import Core
from fxnn.npu.lowering import curves, movement, spectra, windows
from fxnn.npu.lowering.values import Builder, Value, broadcast, numbers, part
from fxnn.npu.passes import Array, Crossing, Lowered, Pass, Storage, View

_LACKING = {p.ShiftAddDot: "shift-add products", p.Vote: "vote of rules", p.FloatInput: "float inputs"}


def lowered(graph: Graph, core: Core, is_stream: bool) -> Lowered:
    for node in graph.nodes:
        if lacking := _LACKING.get(type(node)):
            raise FxnnError(f"layer {node.layer!r}: the NPU has no {lacking}. Use --architecture dataflow.")
    return _Lowering(graph, core, is_stream).whole()


class _Lowering:
    def __init__(self, graph: Graph, core: Core, is_stream: bool) -> None:
        self._graph, self._is_stream = graph, is_stream
        self._builder, self._once = Builder(core), Builder(core)
        self._values: dict[Tensor, Value] = {}

    def whole(self) -> Lowered:
        graph, builder = self._graph, self._builder
        # A host cannot pause within a sample, so all of it comes in before any work.
        for port in graph.inputs:
            self._values[port.result] = value = _on_the_wire(port.result)
            builder.steps.append(Crossing(port.layer, value.source.storage, False, port is graph.inputs[-1]))
        for node in graph.nodes:
            if (loop := graph.loops.get(node)) is None:
                self._lower(node, self._values)
            elif node is loop.nodes[0]:
                self._unroll(loop)
        sent = []
        for number, tensor in enumerate(graph.outputs, start=1):
            builder.layer = graph.producers[tensor].layer
            with located(f"layer {builder.layer!r}"):
                sent.append(Crossing(builder.layer, self._for_the_wire(tensor), True, number == len(graph.outputs)))
        return Lowered([step for step in self._once.steps if isinstance(step, Pass)], builder.steps + list(sent))

    def _lower(self, node: p.Primitive, values: dict[Tensor, Value]) -> None:
        builder, tensor = self._builder, node.result
        builder.layer = self._once.layer = node.layer
        with located(f"layer {node.layer!r}"):
            value = self._value_of(node, [values[source] for source in node.sources]).within(tensor.low, tensor.high)
            is_shared = len(self._graph.consumers[tensor]) + self._graph.outputs.count(tensor) > 1
            values[tensor] = builder.stored(value) if is_shared or self._is_fed_back(tensor) else value

    def _is_fed_back(self, tensor: Tensor) -> bool:
        loop = self._graph.loops.get(self._graph.producers[tensor])
        return bool(loop and tensor in loop.states.values())

    def _value_of(self, node: p.Primitive, sources: list[Value]) -> Value:
        builder = self._builder
        match node:
            case p.Input():
                return self._received(self._values[node.result])
            case p.Dot() if node.is_filter_bank:
                return spectra.filter_bank(builder, node, *sources)
            case p.Spectrum():
                return spectra.spectrum(builder, node, *sources)
            case p.Compress():
                return spectra.compress(builder, node, *sources)
            case p.Frames():
                return self._frames(node, sources[0])
            case p.Dot():
                return windows.dot(builder, node, *sources)
            case p.Reduce():
                return windows.pooled(builder, sources[0], node.window, node.maximum)
            case p.Offset():
                return builder.plus(sources[0], node.amount)
            case p.ChannelMultiply():
                return builder.times(sources[0], node.multipliers.codes)
            case p.Add():
                total, *terms = (builder.times(x, sign << n) for x, sign, n in zip(sources, node.signs, node.shifts))
                for term in terms:
                    total = builder.add(total, term)
                return total
            case p.Multiply():
                return builder.multiply(*sources)
            case p.Lookup():
                return movement.looked_up(builder, sources[0], node.table.codes, node.first_code)
            case p.Embed():
                tokens, table = builder.stored(sources[0]), node.weights.codes.T
                tokens = broadcast(movement.reshaped(builder, tokens, (*tokens.shape, 1)), (*tokens.shape, len(table)))
                return movement.looked_up(builder, tokens, table)
            case p.Reshape():
                shape = (1, *node.shape[1:]) if node in self._graph.loops else node.shape
                return movement.reshaped(builder, sources[0], shape)
            case p.Rearrange():
                return movement.rearranged(builder, sources[0], node.selection)
            case p.Slice():
                return part(builder.stored(sources[0]), -1, node.start, node.stop - node.start)
            case p.Concatenate():
                return movement.concatenated(builder, sources, node.axis)
            case p.History():
                return self._history(node, sources[0])
        if type(node) not in curves.LOWERINGS:
            raise FxnnError(f"the NPU has no {node.op}. Use --architecture dataflow.")
        return curves.LOWERINGS[type(node)](builder, node, *sources)

    def _received(self, value: Value) -> Value:
        """Unsigned codes that fill their bytes get an offset, by a pass whose results wrap as they are stored."""
        builder, size = self._builder, value.source.storage.element_bytes
        if value.high < (half := 1 << 8 * size - 1):
            return value
        result = builder.new(value.shape, value.low, value.high)
        elements = replace(value, low=-half, high=half - 1)
        if size == 4:
            is_negative = builder.is_positive(builder.times(elements, -1))
            upper = builder.stored(builder.times(is_negative, 1 << 16))
            return builder.add(builder.times(upper, 1 << 16), elements)
        builder.rounded(elements, zero_point=half, into=replace(result, bias=numbers(0)))
        return result

    def _for_the_wire(self, tensor: Tensor) -> Storage:
        value, sent = self._values[tensor], _on_the_wire(tensor)
        self._builder.check_width(tensor.width, 8 * self._builder.core.widest_bytes, "outputs")
        if value.is_stored and not value.offset and value.source.storage.element_bytes == slot_bytes(tensor.width):
            return movement.dense(self._builder, value, into=sent).source.storage
        return self._builder.rounded(value, into=sent).source.storage

    def _remembered(self, shape: tuple[int, ...], tensor: Tensor, first_code: int, restarts: bool = False) -> Value:
        """A stream sets it once after a reset, and any other network for each sample."""
        value = self._builder.new(shape, tensor.low, tensor.high)
        value.source.storage.is_kept = is_kept = self._is_stream and not restarts
        (self._once if is_kept else self._builder).fill(value, first_code)
        return value

    def _frames(self, node: p.Frames, x: Value) -> Value:
        builder, framing, signal = self._builder, node.framing, x
        if node.past and framing.before:
            past = self._remembered((framing.before, x.shape[1]), node.sources[0], node.past[0])
            if len(set(node.past)) > 1:
                self._once.rounded(broadcast(self._once.constant(np.array(node.past)), past.shape), into=past)
            signal = movement.concatenated(builder, [past, x], 0)
            builder.rounded(part(signal, 0, x.shape[0], framing.before), into=past)
        elif not node.past and (padding := framing.padding(x.shape)):
            signal = movement.rearranged(builder, x, padding)
        signal = builder.stored(signal)
        view = signal.source.with_loops([0, 0, 1]).along(0, 0, framing.stride)
        return movement.reshaped(
            builder, signal.seen((framing.count, framing.size, x.shape[1]), view), node.result.shape
        )

    def _history(self, node: p.History, x: Value) -> Value:
        builder, signal = self._builder, x
        if node.reach:
            past = self._remembered((node.reach, *x.shape[1:]), node.sources[0], 0)
            signal = movement.concatenated(builder, [past, x], 0)
            builder.rounded(part(signal, 0, x.shape[0], node.reach), into=past)
        signal, rank = builder.stored(signal), len(x.shape)
        view = signal.source.along(0, node.phase).with_loops([*range(rank), 0])
        view = view.along(0, 0, node.stride).along(rank, 0, node.dilation)
        taps = signal.seen((node.result.shape[0], *x.shape[1:], node.taps), view)
        return movement.reshaped(builder, taps, node.result.shape)

    def _unroll(self, loop: Loop) -> None:
        builder, graph = self._builder, self._graph
        builder.layer = self._once.layer = loop.nodes[0].layer
        with located(f"layer {builder.layer!r}"):
            feeds = {x: builder.stored(self._values[x]) for x in loop.feeds}
            states = {
                node: self._remembered((1, node.channels), node.result, node.initial, node.restarts)
                for node in loop.states
            }
            results = [node.result for node in loop.nodes]
            kept = [x for x in results if x in graph.outputs or set(graph.consumers[x]) - set(loop.nodes)]
            self._values |= feeds | {x: builder.new(x.shape, x.low, x.high) for x in kept}
        for step in range(loop.steps):
            now = {x: part(value, 0, step, 1) for x, value in feeds.items()}
            now |= {node.result: value for node, value in states.items()}
            for node in loop.nodes:
                if node not in states:
                    self._lower(node, now)
            for x in kept:
                builder.rounded(now[x], into=part(self._values[x], 0, step, 1))
            # What is fed back may be only a view of a state, which must not change before all are read.
            own = {value.source.storage for value in states.values()}
            ends = [builder.rounded(now[x]) if now[x].source.storage in own else now[x] for x in loop.states.values()]
            for end, state in zip(ends, states.values()):
                builder.rounded(end, into=state)


def _on_the_wire(tensor: Tensor) -> Value:
    array = Array(Storage(slot_bytes(tensor.width), is_dense=True), tensor.shape)
    return Value(tensor.shape, tensor.low, tensor.high, View.whole(array))

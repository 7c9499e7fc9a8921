"""Turns a causal graph into one that takes an endless signal, block after block.

A block is the fewest steps that give every tensor a whole number of its own: one step, unless there are strides.
Time is the first axis of every new tensor. Windows read a `History`, and states carry on from block to block.
"""

import math
from collections.abc import Sequence
from dataclasses import astuple, replace
from typing import Any, NamedTuple

from fxnn._support.errors import FxnnError
from fxnn._support.framing import Framing
from fxnn._support.geometry import Selection, Shape, Window
from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.graph.tensor import Tensor

_MOST_BLOCK_STEPS = 1 << 16


class Flow(NamedTuple):
    """How a tensor of the given graph runs in time."""

    tensor: Tensor  # Its counterpart in a block.
    axis: int | None  # None after only the last step was kept. A stream gives such a result after every step.
    lead: int = 0  # Zeros that were put before its first step or, if negative, steps that were cut there.


class Streamed(NamedTuple):
    graph: Graph
    flows: dict[Tensor, Flow]


class NotCausal(FxnnError):
    def __init__(self, node: p.Primitive, cause: str, place: int) -> None:
        super().__init__(f"layer {node.layer!r} cannot run on a stream: {cause}" + _OR_SLIDE * (cause in _OF_CLIPS))
        self.place = place


def streamed(graph: Graph, axes: tuple[int | None, ...] = (), multiple: int = 1) -> Streamed:
    """`axes` are those of time in the inputs. If they are unknown, time is the first axis, or else the last.

    A block's steps are a multiple of `multiple`.
    """
    if any(axis is not None for axis in axes):
        return _converted(graph, [axis or 0 for axis in axes], multiple)
    if {loop.steps for loop in graph.loops.values()} == {1}:
        return _sample_by_sample(graph)
    try:
        return _converted(graph, [0] * len(graph.inputs), multiple)
    except NotCausal as first:
        try:
            return _converted(graph, [len(node.shape) - 1 for node in graph.inputs], multiple)
        except NotCausal as second:
            raise max(first, second, key=lambda error: error.place) from None


def _sample_by_sample(graph: Graph) -> Streamed:
    """Where the recurrent layers take one step of each sample, a sample is a step, whatever else is done to it."""
    nodes: list[p.Primitive] = []
    tensors: dict[Tensor, Tensor] = {}
    flows: dict[Tensor, Flow] = {}
    for node in graph.nodes:
        if isinstance(node, p.Input):
            axis = _time_axis_of_a_step(node.shape)
            nodes.append(_input_in_blocks(node, axis, 1))
            flows[node.result] = Flow(nodes[-1].result, axis)
            nodes.append(p.Reshape(node.layer, (nodes[-1].result,), node.shape))
        else:
            nodes.append(replace(node, sources=tuple(tensors[source] for source in node.sources)))
        tensors[node.result] = nodes[-1].result
    for x in graph.outputs:
        axis = _time_axis_of_a_step(x.shape)
        nodes.append(p.Reshape(graph.producers[x].layer, (tensors[x],), (1, *_without(x.shape, axis))))
        flows[x] = Flow(nodes[-1].result, axis)
    return Streamed(Graph(tuple(nodes), tuple(flows[x].tensor for x in graph.outputs)), flows)


def _time_axis_of_a_step(shape: Shape) -> int | None:
    return 0 if shape[0] == 1 < len(shape) else 1 if shape[1:] == (1,) else None


def _input_in_blocks(node: p.Input, axis: int | None, steps: int) -> p.Input:
    encoding = node.encoding
    if encoding:
        scales, offsets = (each.reshape(1, *_without(each.shape, axis)) for each in (encoding.scales, encoding.offsets))
        encoding = replace(encoding, scales=scales, offsets=offsets)
    return replace(node, shape=(steps, *_without(node.shape, axis)), encoding=encoding)


def _converted(graph: Graph, axes: list[int], multiple: int) -> Streamed:
    strides: dict[Tensor, int] = {}
    for node in graph.nodes:
        window = getattr(node, "window", None)
        stride = window.strides[_first_long_axis(node.sources[0].shape[:-1])] if window else 1
        stride = node.framing.stride if isinstance(node, p.Frames) else stride
        strides[node.result] = math.lcm(*map(strides.__getitem__, node.sources)) * stride
    work = Conversion(min(multiple * math.lcm(*strides.values()), _MOST_BLOCK_STEPS), dict(zip(graph.inputs, axes)))
    work.add_all(graph.nodes)
    for tensor in graph.outputs:
        if lead := work.flows[tensor].lead:
            raise NotCausal(graph.producers[tensor], _out_of_step(lead), len(graph.nodes))
    return Streamed(Graph(tuple(work.nodes), tuple(work.flows[tensor].tensor for tensor in graph.outputs)), work.flows)


class _Refusal(Exception):
    pass


_LOOKS_AHEAD = "it looks ahead, or mixes steps. Only causal convolutions, pooling and forward recurrent layers may."
_TREATS_STEPS_APART = "it treats the steps of a frame differently, or needs the whole frame. Leave such a layer out."
_DELAYS = (
    "the zeros or the past before its first step reach further than its window, and so delay the signal. "
    "Give each convolution a padding or a past of its own, as long as it needs."
)


_OF_CLIPS = _LOOKS_AHEAD, _TREATS_STEPS_APART
_OR_SLIDE = " A model that was trained on clips can run on a sliding window instead, with --hop."


def _out_of_step(lead: int) -> str:
    return _DELAYS if lead > 0 else _LOOKS_AHEAD


def _first_long_axis(spatial: Shape) -> int:
    """Converters write a 1-D window as a 2-D one over a single row, so time may be its second axis."""
    return next((axis for axis, length in enumerate(spatial) if length > 1), 0)


class Conversion:
    """The `nodes` for a block of so many steps. If a block `ends_a_clip`, its last frame is that clip's last."""

    def __init__(self, steps: int, input_axes: dict[p.Input, int], ends_a_clip: bool = False) -> None:
        self.nodes: list[p.Primitive] = []
        self.flows: dict[Tensor, Flow] = {}
        self._steps, self._input_axes, self._ends_a_clip = steps, input_axes, ends_a_clip

    def add_all(self, nodes: Sequence[p.Primitive]) -> None:
        for place, node in enumerate(nodes):
            try:
                self.flows[node.result] = self._converted(node)
            except _Refusal as refusal:
                raise NotCausal(node, str(refusal), place) from None
            except FxnnError:  # A primitive found that its constants do not fit one step.
                raise NotCausal(node, _TREATS_STEPS_APART, place) from None

    def _converted(self, node: p.Primitive) -> Flow:
        if isinstance(node, p.Input):
            return self._input(node, self._input_axes[node])
        flow, *others = (self.flows[source] for source in node.sources)
        if isinstance(node, p.Reshape):
            return self._reshape(node, flow)
        if isinstance(node, p.Rearrange):
            return self._rearrange(node, flow)
        if isinstance(node, p.WeightedSum | p.Reduce) and node.window:
            return self._windowed(node, node.window, flow)
        if isinstance(node, p.Frames):
            return self._frames(node, flow)
        for each in (flow, *others):
            if each.lead:
                raise _Refusal(_out_of_step(each.lead))
        if any((each.axis, each.tensor.shape[0]) != (flow.axis, flow.tensor.shape[0]) for each in others):
            raise _Refusal(_TREATS_STEPS_APART)
        changes: dict[str, Any] = {}
        if isinstance(node, p.Concatenate):
            changes["axis"] = _with_time_first(len(node.result.shape), flow.axis).index(node.axis)
        has_time_last = flow.axis == len(node.sources[0].shape) - 1
        if isinstance(node, p.MatMul) or changes.get("axis") == 0 or (has_time_last and not _ignores_channels(node)):
            raise _Refusal(_LOOKS_AHEAD)
        sources = tuple(each.tensor for each in (flow, *others))
        return flow._replace(tensor=self._add(replace(node, sources=sources, **changes)))

    def _add(self, node: p.Primitive) -> Tensor:
        self.nodes.append(node)
        return node.result

    def _input(self, node: p.Input, axis: int) -> Flow:
        if node.encoding and node.encoding.scales.shape[axis] > 1:
            raise _Refusal("each step of a frame has a scale of its own. Set `encoding: shared` for it.")
        return Flow(self._add(_input_in_blocks(node, axis, self._steps)), axis)

    def _reshape(self, node: p.Reshape, flow: Flow) -> Flow:
        old, axis = node.sources[0].shape, flow.axis
        if axis is not None:
            places = [(math.prod(node.shape[:each]), length) for each, length in enumerate(node.shape)]
            if (place := (math.prod(old[:axis]), old[axis])) in places:
                axis = places.index(place)
            else:
                raise _Refusal(_LOOKS_AHEAD)
        shape = (flow.tensor.shape[0], *_without(node.shape, axis))
        return Flow(self._add(replace(node, sources=(flow.tensor,), shape=shape)), axis, flow.lead)

    def _rearrange(self, node: p.Rearrange, flow: Flow) -> Flow:
        order, picks = node.selection.order, node.selection.picks
        old, x = node.sources[0].shape, flow.tensor
        axis = None if flow.axis is None else order.index(flow.axis)
        new_order = (0, *map(_with_time_first(len(old), flow.axis).index, _without(order, axis)))
        selection = Selection(new_order, (tuple(range(x.shape[0])), *_without(picks, axis)))
        if selection != Selection.picking(x.shape, {}):
            x = self._add(replace(node, sources=(x,), selection=selection))
        lead = flow.lead
        if axis is not None and flow.axis is not None:
            steps, chosen = old[flow.axis], picks[axis]
            if chosen == (steps - 1,) and steps > 1 and not lead:
                return Flow(self._add(p.Reshape(node.layer, (x,), (x.shape[0], *node.result.shape))), None)
            # Steps that are cut from the end, or zeros after it, never come in a stream.
            kept = [index for index in chosen if index >= 0] or [0]
            zeros = chosen.index(kept[0]) if kept[0] in chosen else 0
            run = tuple(range(kept[0], kept[-1] + 1))
            is_a_run = chosen == (-1,) * zeros + run + (-1,) * (len(chosen) - zeros - len(run))
            if not is_a_run or len(run) == 1 < steps or (zeros and (kept[0] or lead < 0)):
                raise _Refusal(_LOOKS_AHEAD)
            lead += zeros - kept[0]
        return Flow(self._add(p.Reshape(node.layer, (x,), x.shape)), axis, lead)

    def _frames(self, node: p.Frames, flow: Flow) -> Flow:
        """Silence comes before the signal. A frame that looks ahead is given once it is whole, after some of that."""
        framing, (steps, channels) = node.framing, flow.tensor.shape
        if flow.axis != 0 or steps % framing.stride:
            raise _Refusal(_TREATS_STEPS_APART)
        phase = (framing.size - 1 - framing.before - flow.lead) % framing.stride
        if self._ends_a_clip:
            unread = node.sources[0].shape[0] - (framing.span - framing.before)
            phase = framing.stride - 1 - min(max(unread, 0), framing.stride - 1)
        endless = Framing(framing.size, framing.stride, steps // framing.stride, framing.size - 1 - phase)
        return Flow(self._add(p.Frames(node.layer, (flow.tensor,), endless, (0,) * channels)), 0)

    def _windowed(self, node: p.WeightedSum | p.Reduce, window: Window, flow: Flow) -> Flow:
        spatial, axis, x = node.sources[0].shape[:-1], flow.axis, flow.tensor
        if axis is None or axis >= len(spatial) or math.prod(spatial[:axis] + window.size[:axis]) > 1:
            raise _Refusal("time is not the first axis of its window. Put time first, and the channels last.")
        window = Window(*(_axis_first(each, axis) for each in astuple(window)))
        taps, stride = window.size[0], window.strides[0]
        phase = window.spans[0] - 1 - window.padding[0][0] - flow.lead
        if phase >= stride:
            is_pool = isinstance(node, p.Reduce)
            advice = "Pool with a stride of the window's size." if is_pool else "Use padding='causal'."
            raise _Refusal(f"its window looks ahead, at steps that have not come yet. {advice}{_OR_SLIDE}")
        if phase < 0 or (isinstance(node, p.Reduce) and window.padding[0][0]):
            raise _Refusal(_DELAYS if phase < 0 else "it pads before the first step. Use padding='valid'.")
        if taps * stride > 1:
            x = self._add(p.History(node.layer, (x,), taps, window.dilation[0], stride, phase))
        size, strides, dilation = ((1, *each[1:]) for each in (window.size, window.strides, window.dilation))
        across = Window(size, strides, dilation, ((0, 0), *window.padding[1:]))
        if isinstance(node, p.WeightedSum):
            neurons = node.matrix.shape[1]
            weights = node.weights.mapped(lambda w: w.reshape(taps, -1, neurons).swapaxes(0, 1).reshape(-1, neurons))
            return Flow(self._add(replace(node, sources=(x,), weights=weights, window=across)), axis)
        columns = self._add(p.Reshape(node.layer, (x,), (x.size // taps, taps, 1)))
        pooled = self._add(replace(node, sources=(columns,), window=Window.whole((1, taps))))
        x = self._add(p.Reshape(node.layer, (pooled,), (*x.shape[:-1], x.shape[-1] // taps)))
        return Flow(self._add(p.Reduce(node.layer, (x,), across, node.maximum)) if len(x.shape) > 2 else x, axis)


def _without(items: tuple[Any, ...], axis: int | None) -> tuple[Any, ...]:
    return items if axis is None else items[:axis] + items[axis + 1 :]


def _axis_first(items: tuple[Any, ...], axis: int) -> tuple[Any, ...]:
    return (items[axis], *_without(items, axis))


def _with_time_first(rank: int, axis: int | None) -> tuple[int | None, ...]:
    """For each axis of a block's tensor, that of the given one."""
    return (axis, *_without(tuple(range(rank)), axis))


def _ignores_channels(node: p.Primitive) -> bool:
    is_uniform = isinstance(node, p.Requantize | p.Rescale) and len(node.shifts) == 1
    is_uniform |= isinstance(node, p.Rectify) and node.slopes.codes.size == 1
    return is_uniform or isinstance(node, p.Add | p.Multiply | p.Lookup | p.Offset | p.Embed | p.Concatenate)

"""Turns a graph that takes clips into one that runs on a sliding window of an endless signal.

A block is one hop, and gives the result for the clip that ends with it. A front end works on each frame only once, and
the window holds its features. Before the signal, there was silence.
"""

import math
import re
from dataclasses import replace
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.framing import Framing
from fxnn._support.geometry import Selection, shape_text
from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph, first_of
from fxnn.graph.streaming import Conversion, Flow, Streamed
from fxnn.graph.tensor import Tensor

_FRAME_BY_FRAME = (p.Dot, p.Compress, p.Lookup, p.Requantize)
_A_SECOND = {"s": 1, "ms": 1000}


def hop_in_steps(hop: Any, sampling_rate: int | None) -> int:
    """From a user's number of steps, or a time such as 250ms."""
    found = re.fullmatch(r"(\d{1,9}(?:\.\d*)?|\.\d+) *(m?s)?", str(hop).strip().lower())
    if found and found[2] and not sampling_rate:
        raise FxnnError(f"the network has no sampling rate, so a hop of {hop} has no length. Give it in steps.")
    steps = float(found[1]) * ((sampling_rate or 0) / _A_SECOND[found[2]] if found[2] else 1) if found else 0
    if steps < 1 or abs(steps - round(steps)) > 1e-6:
        raise FxnnError(f"the hop is a whole number of steps, or the time of one such as 250ms, and not {hop!r}.")
    return round(steps)


def sliding(graph: Graph, hop: int, axes: tuple[int | None, ...] = ()) -> Streamed:
    """`axes` are as for `streamed`."""
    if len(graph.inputs) > 1:
        raise FxnnError(f"a window slides over one input, and the model has {len(graph.inputs)}. Leave out --hop.")
    (first,) = graph.inputs
    axis, shared = _time_axis(graph, axes), _shared_nodes(graph)
    _check_hop(hop, first.shape[axis], first_of(shared, p.Frames))
    work = Conversion(hop, {first: axis}, ends_a_clip=True)
    work.add_all(shared)
    nodes, features = work.nodes, shared[-1].result
    window = _window(nodes, shared, work.flows[features])
    if features is first.result and axis == 1 and len(first.shape) == 2 and _puts_time_first(graph, features):
        shared.append(graph.consumers[features][0])
        tensors = {shared[-1].result: window}
    else:
        tensors = {features: _with_time_at(nodes, window, work.flows[features].axis or 0)}
    for node in (each for each in graph.nodes if each not in shared):
        restarts: dict[str, Any] = {"restarts": True} if isinstance(node, p.State) else {}
        nodes.append(replace(node, sources=tuple(tensors[source] for source in node.sources), **restarts))
        tensors[node.result] = nodes[-1].result
    flows = {first.result: work.flows[first.result]}
    for x in graph.outputs:
        nodes.append(p.Reshape(graph.producers[x].layer, (tensors[x],), (1, *x.shape)))
        flows[x] = Flow(nodes[-1].result, None)
    return Streamed(Graph(tuple(nodes), tuple(flows[x].tensor for x in graph.outputs)), flows)


def _time_axis(graph: Graph, axes: tuple[int | None, ...]) -> int:
    """It is the input's first, unless the file says otherwise or the model starts by putting its channels last."""
    (first,) = graph.inputs
    long_axes = [axis for axis, length in enumerate(first.shape) if length > 1]
    if axes and axes[0] is not None:
        return axes[0]
    if len(long_axes) < 2:
        return (long_axes or [0])[0]
    if long_axes[0]:
        raise FxnnError(
            f"either axis of the model's input, {shape_text(first.shape)}, could be time. "
            "Give the model a `front_end`, or an input whose first axis is time."
        )
    return int(len(first.shape) == 2 and _puts_time_first(graph, first.result))


def _puts_time_first(graph: Graph, x: Tensor) -> bool:
    readers = graph.consumers[x]
    transposing = Selection.transposing(x.shape, (1, 0))
    return len(readers) == 1 and isinstance(readers[0], p.Rearrange) and readers[0].selection == transposing


def _shared_nodes(graph: Graph) -> list[p.Primitive]:
    """Those that give the same for a step in every window. They end where the fewest bits are to be kept."""
    chain: list[p.Primitive] = [graph.inputs[0]]
    while len(readers := graph.consumers[chain[-1].result]) == 1 and chain[-1].result not in graph.outputs:
        (node,), has_frames = readers, first_of(chain, p.Frames) is not None
        is_before = isinstance(node, p.Reshape | p.Frames | p.Dot | p.Requantize) and not has_frames
        is_after = isinstance(node, (p.Spectrum, *_FRAME_BY_FRAME)) and not getattr(node, "window", None)
        if node in graph.loops or not (is_after if has_frames else is_before):
            break
        chain.append(node)
    frames = first_of(chain, p.Frames)
    if not frames:
        return chain[:1]
    ends = [node for node in chain[chain.index(frames) :] if len(node.result.frac_bits) == 1]
    ends = [node for node in ends if not isinstance(node, p.Compress)]
    last = min(reversed(ends), key=lambda node: node.result.size * node.result.width)
    return chain[: chain.index(last) + 1]


def _check_hop(hop: int, steps: int, frames: p.Frames | None) -> None:
    stride = frames.framing.stride if frames else 1
    longest = min(steps, frames.framing.count * stride) // stride * stride if frames else steps
    if hop > longest:
        raise FxnnError(f"a hop of {hop:,} steps would leave gaps between windows. Give at most {longest:,}.")
    if hop % stride:
        nearest = [f"{each:,}" for each in (hop // stride * stride, hop // stride * stride + stride) if each]
        raise FxnnError(
            f"the hop must be a multiple of the {stride:,} steps between frames. "
            f"In place of {hop:,}, give {' or '.join(nearest)}."
        )


def _window(nodes: list[p.Primitive], shared: list[p.Primitive], flow: Flow) -> Tensor:
    """Adds the nodes that hold a clip's worth of the shared nodes' result, and returns that with time first."""
    whole, layer, axis = shared[-1].result, shared[-1].layer, flow.axis or 0
    steps, new = whole.shape[axis], flow.tensor.shape[0]
    first = shared[0]
    assert isinstance(first, p.Input)
    zeros = np.zeros((1, *first.shape))
    silence = first.format.encode(first.conversion.applied(zeros) if first.conversion else zeros)
    (quiet,) = Graph(tuple(shared), (whole,)).run([silence], [whole])
    past = tuple(quiet[0].take(-1, axis).reshape(-1).tolist())
    nodes.append(p.Reshape(layer, (flow.tensor,), (new, len(past))))
    nodes.append(p.Frames(layer, (nodes[-1].result,), Framing(steps, new, 1, steps - new), past))
    nodes.append(p.Reshape(layer, (nodes[-1].result,), (steps, *flow.tensor.shape[1:])))
    return nodes[-1].result


def _with_time_at(nodes: list[p.Primitive], x: Tensor, axis: int) -> Tensor:
    order = [*range(1, axis + 1), 0, *range(axis + 1, len(x.shape))]
    if math.prod(x.shape[1 : axis + 1]) > 1:
        nodes.append(p.Rearrange(nodes[-1].layer, (x,), Selection.transposing(x.shape, order)))
    elif axis:
        nodes.append(p.Reshape(nodes[-1].layer, (x,), tuple(x.shape[each] for each in order)))
    return nodes[-1].result

"""Operators that only move values."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import check_shape
from fxnn.model import operations as ops
from fxnn.model.activations import SampledCurve
from fxnn.model.building.axes import shaped
from fxnn.model.building.builder import Value
from fxnn.readers.onnx.constants import axes_of, slices_of
from fxnn.readers.onnx.node import Constant, MovesTheBatch, Node, Tokens, lowers, per_sample
from fxnn.readers.report import finite_float32


@lowers("Gather", "axis")
def _gather(node: Node, x: Value | np.ndarray, indices: Value | Tokens | np.ndarray) -> Value:
    if isinstance(indices, Tokens) and isinstance(x, np.ndarray) and x.ndim == 1:
        return node.builder.activation(indices.value, _table(finite_float32(x)))
    if not isinstance(indices, np.ndarray):
        if not isinstance(x, np.ndarray) or x.ndim != 2 or node.get("axis", 0):
            raise FxnnError(
                "indices that the model computes can only pick rows of a constant table, as an embedding does."
            )
        tokens = indices.value if isinstance(indices, Tokens) else indices
        return node.builder.part(ops.Embed(finite_float32(x)), [tokens], "", is_inner=False)
    assert isinstance(x, Value)
    axis = node.axis(x, node.get("axis", 0))
    picked = node.builder.pick(x, {axis: np.arange(x.shape[axis])[indices.reshape(-1)].tolist()})
    shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    if node.is_lifted:
        return node.builder.viewed(picked, shape or (1,))
    return shaped(node.builder, picked, shape, "_reshape")


def _table(entries: np.ndarray) -> SampledCurve:
    """Of the floats that are cast to its indices. The cast drops their fractions, and negative ones count back."""
    count = len(entries)
    points = (np.arange(-count, count)[:, None] + [-1e-6, 0, 1e-6]).ravel()
    return SampledCurve("table", points, entries[points.astype(int)].astype(np.float64))


@lowers("Flatten", "axis")
def _flatten(node: Node, x: Value) -> Value:
    shape = node.full_shape(x)
    axis = node.get("axis", 1)
    node.check_batch_of_one()
    return node.reshaped([math.prod(shape[:axis]), math.prod(shape[axis:])], x)


@lowers("Reshape", "allowzero")
def _reshape(node: Node, x: Value, shape: np.ndarray) -> Value:
    if node.get("allowzero") and 0 in shape:
        raise FxnnError("it gives an empty tensor. Check the model's input size.")
    if (shape > 0).any():
        node.check_batch_of_one()
    return node.reshaped([n or node.full_shape(x)[i] for i, n in enumerate(shape.tolist())], x)


@lowers("Squeeze Unsqueeze", "axes")
def _squeeze(node: Node, x: Value, axes: Constant = None) -> Value:
    shape = node.full_shape(x)
    chosen = axes_of(node.options, axes) or [axis for axis, n in enumerate(shape) if n == 1]
    rank = len(shape) + len(chosen) * (node.kind == "Unsqueeze")
    if not node.is_lifted and any(axis % rank == 0 for axis in chosen):
        raise MovesTheBatch
    change: Callable[..., np.ndarray] = np.squeeze if node.kind == "Squeeze" else np.expand_dims
    return node.reshaped(list(change(np.broadcast_to(0, shape), tuple(chosen)).shape), x)


@lowers("Transpose", "perm")
def _transpose(node: Node, x: Value) -> Value:
    order = node.get("perm", range(len(node.full_shape(x)))[::-1])
    return x.transposed([node.axis(x, axis) for axis in (order if node.is_lifted or order[0] else order[1:])])


@lowers("DepthToSpace", "blocksize", mode=("DCR", "CRD"))
def _depth_to_space(node: Node, x: Value) -> Value:
    _, height, width = x.shape
    size = node.options["blocksize"]
    if node.get("mode") == "CRD":
        blocks = node.builder.reshape(x.moved(0, -1), (height, width, -1, size, size), "_blocks").moved(2, -1)
    else:
        blocks = node.builder.reshape(x.moved(0, -1), (height, width, size, size, -1), "_blocks")
    return node.builder.reshape(blocks.moved(2, 1), (height * size, width * size, -1)).moved(-1, 0)


@lowers("Concat", "axis")
def _concat(node: Node, *values: Value | np.ndarray) -> Value:
    x = next(value for value in values if isinstance(value, Value))
    parts = [
        each if isinstance(each, Value) else node.builder.constant(x, per_sample(node, each, x)) for each in values
    ]
    return node.builder.concatenate(parts, node.axis(x, node.options["axis"]))


@lowers("Split", "axis split num_outputs")
def _split(node: Node, x: Value, sizes: Constant = None) -> list[Value]:
    axis = node.axis(x, node.get("axis", 0))
    count = node.get("num_outputs", len(node.outputs))
    even = [math.ceil(x.shape[axis] / count)] * count
    parts = np.split(np.arange(x.shape[axis]), np.cumsum(node.get("split", even) if sizes is None else sizes)[:-1])
    return [node.builder.pick(x, {axis: part.tolist()}, f"_{number}") for number, part in enumerate(parts)]


@lowers("SpaceToDepth", "blocksize")
def _space_to_depth(node: Node, x: Value) -> Value:
    _, height, width = x.shape
    size = node.options["blocksize"]
    blocks = node.builder.reshape(x.moved(0, -1), (height // size, size, width // size, size, -1), "_blocks")
    return node.builder.reshape(blocks.moved(1, 2), (height // size, width // size, -1)).moved(-1, 0)


@lowers("GatherND")
def _gather_points(node: Node, x: Value, indices: np.ndarray) -> Value:
    """PyTorch writes it for an adaptive pool whose windows overlap."""
    if not node.is_lifted:
        raise MovesTheBatch
    outer, inner = x.shape[: indices.shape[-1]], x.shape[indices.shape[-1] :]
    places = np.arange(math.prod(outer)).reshape(outer)[tuple(indices.reshape(-1, len(outer)).T)]
    picked = node.builder.pick(node.builder.reshape(x, (-1, *inner), "_flatten"), {0: places.tolist()})
    return node.builder.reshape(picked, (*indices.shape[:-1], *inner), "_reshape")


@lowers("Expand")
def _expand(node: Node, x: Value, lengths: np.ndarray) -> Value:
    old = node.full_shape(x)
    shape = np.broadcast_shapes(old, tuple(lengths.tolist()))
    if node.is_lifted:
        node.check_batch_of_one()
        return node.builder.broadcast(node.builder.viewed(x, (1,) * (len(shape) - x.rank) + x.shape), shape)
    if (len(shape), shape[0]) != (len(old), old[0]):
        raise MovesTheBatch
    return node.builder.broadcast(x, shape[1:])


@lowers("Tile")
def _tile(node: Node, x: Value, counts: np.ndarray) -> Value:
    repeats = {node.axis(x, axis): count for axis, count in enumerate(counts.tolist()) if count != 1}
    check_shape(tuple(length * repeats.get(axis, 1) for axis, length in enumerate(x.shape)))
    return node.builder.pick(x, {axis: list(range(x.shape[axis])) * count for axis, count in repeats.items()})


@lowers("Pad", "pads value", mode=("constant", "reflect", "edge", "wrap"))
def _pad(node: Node, x: Value, pads: Constant = None, value: Constant = None, axes: Constant = None) -> Value:
    amounts = np.reshape(node.get("pads") if pads is None else pads, (2, -1)).T.tolist()
    chosen = zip(axes_of({}, axes) or range(len(node.full_shape(x))), amounts, strict=True)
    sides = {node.axis(x, axis): pair for axis, pair in chosen if any(pair)}
    given = np.array(node.get("value", 0)) if value is None or not value.size else value.reshape(())
    if (mode := node.get("mode", "constant")) != "constant":
        check_shape(tuple(length + sum(sides.get(axis, ())) for axis, length in enumerate(x.shape)))
        return node.builder.pick(
            x, {axis: _padded(x.shape[axis], pair[0], pair[1], mode) for axis, pair in sides.items()}
        )
    fill = finite_float32((given.item() - node.grid.zero_point) * node.grid.scale if node.grid else given)
    if not fill:
        return node.builder.pad(x, sides)
    padded = node.builder.scale(node.builder.pad(node.builder.scale(x, offsets=-fill), sides), offsets=fill)
    return node.builder.quantize(padded, node.grid) if node.grid else padded


def _padded(length: int, before: int, after: int, mode: Any) -> list[int]:
    """Negative amounts crop."""
    kept = np.arange(max(-before, 0), length + min(after, 0))
    return list(np.pad(kept, (max(before, 0), max(after, 0)), mode).tolist())


@lowers("Slice", "starts ends axes")
def _slice(
    node: Node, x: Value, starts: Constant = None, ends: Constant = None, axes: Constant = None, steps: Constant = None
) -> Value:
    shape, picks = node.full_shape(x), {}
    for axis, part in slices_of(node.options, starts, ends, axes, steps).items():
        # An open batch has the length 1 here, so only a slice that keeps a batch of any length leaves it whole.
        is_open = axis % len(shape) == 0 and node.has_open_batch and not node.is_lifted
        every = range(1 << 30 if is_open else shape[axis])
        if axis % len(shape) or every[part] != every:
            picks[node.axis(x, axis)] = every[part]
    return node.builder.pick(x, picks)

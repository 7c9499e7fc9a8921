"""Operators that only move values."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import Shape, check_shape
from fxnn.model.building.builder import Value
from fxnn.readers.report import finite_float32
from fxnn.readers.tflite.flatbuffer import Constant
from fxnn.readers.tflite.operator import FUSED, BatchError, Operator, lowers, whole_numbers

RESHAPES = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
SLICES = ("STRIDED_SLICE", "SLICE")
_MASKS = ("BeginMask", "EndMask", "ShrinkAxisMask", "EllipsisMask", "NewAxisMask")


class Part(NamedTuple):
    """What a slice takes of a tensor."""

    picks: dict[int, Sequence[int]]
    shape: Shape


def new_shape(op: Operator, argument: Constant | None = None) -> Shape:
    """Of one of the RESHAPES."""
    old = np.broadcast_to(0, op.source().shape)
    if not op.result.open_axes or (op.result.open_axes == (0,) and math.prod(op.result.shape) == old.size):
        return op.result.shape
    if op.kind == "SQUEEZE":
        return old.squeeze(tuple(op.get("SqueezeDims") or ()) or None).shape
    numbers = whole_numbers(argument) if argument else op.get("NewShape")
    return (np.expand_dims(old, numbers) if op.kind == "EXPAND_DIMS" else old.reshape(numbers)).shape


def part_of(op: Operator, *limits: Constant) -> Part:
    """For one of the SLICES."""
    shape = op.source().shape
    if op.kind == "SLICE":
        sides = zip(*map(whole_numbers, limits), strict=True)
        index: list[slice | int | None] = [slice(begin, None if size < 0 else begin + size) for begin, size in sides]
    else:
        index = _strided_index(op, *map(whole_numbers, limits))
    taken = (entry for entry in index if entry is not None)
    picks = {
        axis: np.arange(length)[entry].reshape(-1).tolist() for axis, (length, entry) in enumerate(zip(shape, taken))
    }
    return Part(dict(picks), np.broadcast_to(0, shape)[tuple(index)].shape)


def _strided_index(op: Operator, begins: list[int], ends: list[int], strides: list[int]) -> list[slice | int | None]:
    """As numpy takes it."""
    index: list[slice | int | None] = []
    new_axes, has_sizes = op.get("NewAxisMask").bit_count(), op.get("Offset")
    for place, (begin, end, stride) in enumerate(zip(begins, ends, strides, strict=True)):
        from_start, to_end, is_index, is_ellipsis, is_new = (op.get(mask) >> place & 1 for mask in _MASKS)
        if is_ellipsis:
            index += [slice(None)] * (len(op.source().shape) - len(begins) + new_axes + 1)
        elif is_new or is_index:
            index.append(None if is_new else 0 if from_start else begin)
        else:
            index.append(slice(None if from_start else begin, None if to_end else end + begin * has_sizes, stride))
    return index


@lowers(" ".join(RESHAPES), inert="NewShape SqueezeDims")  # They count only where the result's shape is open.
def _reshape(op: Operator, x: Value, argument: Constant | None = None) -> Value:
    op.keep_scale()
    return op.shaped(x, new_shape(op, argument))


@lowers("STRIDED_SLICE", " ".join((*_MASKS, "Offset")))
@lowers("SLICE")
def _slice(op: Operator, x: Value, begins: Constant, ends: Constant, strides: Constant | None = None) -> Value:
    op.keep_scale()
    part = part_of(op, begins, ends, *[strides] if strides else [])
    return op.shaped(op.picked(x, part.picks), part.shape)


@lowers("GATHER", "Axis", BatchDims=(0,))
def _gather(op: Operator, x: Value, indices: Constant) -> Value:
    op.keep_scale()
    shape = op.source().shape
    axis = range(len(shape))[op.get("Axis")]
    picked = op.picked(x, {axis: np.arange(shape[axis])[whole_numbers(indices)].tolist()})
    return op.shaped(picked, (*shape[:axis], *indices.values.shape, *shape[axis + 1 :]))


@lowers("SPLIT", inert="NumSplits")  # It has so many results.
def _split(op: Operator, axis: Constant, x: Value) -> list[Value]:
    op.keep_scale(1)
    parts = np.split(np.arange(op.source(1).shape[axis.values.item()]), len(op.results))
    return [op.picked(x, {axis.values.item(): part.tolist()}, 1) for part in parts]


@lowers("SPLIT_V", inert="NumSplits")
def _split_by_sizes(op: Operator, x: Value, sizes: Constant, axis: Constant) -> list[Value]:
    op.keep_scale()
    length = op.source().shape[axis.values.item()]
    lengths = np.where(sizes.values < 0, length - sizes.values.sum() - 1, sizes.values)
    parts = np.split(np.arange(length), np.cumsum(lengths)[:-1])
    return [op.picked(x, {axis.values.item(): part.tolist()}) for part in parts]


@lowers("UNPACK", "Axis", inert="Num")
def _unpack(op: Operator, x: Value) -> list[Value]:
    op.keep_scale()
    shape = list(op.source().shape)
    count = shape.pop(axis := op.get("Axis"))
    return [op.shaped(op.picked(x, {axis: [index]}), shape or [1]) for index in range(count)]


def _as_values(op: Operator, parts: Sequence[Value | Constant]) -> list[Value]:
    x = next(part for part in parts if isinstance(part, Value))
    if len({part.rank for part in parts if isinstance(part, Value)}) > 1:
        raise BatchError
    values = []
    for part in parts:
        if isinstance(part, Constant):
            rows = finite_float32(part.values).reshape(-1, *part.values.shape[-x.rank :])
            if op.is_stepped:
                raise FxnnError("a constant cannot be joined to each step of a loop or a stream. Leave it out.")
            if len(rows) != 1 and (op.batch == 1 or (rows != rows[0]).any()):
                raise BatchError
            part = op.builder.constant(x, rows[0])
        values.append(part)
    return values


@lowers("CONCATENATION", f"{FUSED} Axis")
def _concatenation(op: Operator, *parts: Value | Constant) -> Value:
    axis = op.axis(next(part for part in parts if isinstance(part, Value)), op.get("Axis"))
    return op.finished(op.builder.concatenate(_as_values(op, parts), axis))


@lowers("PACK", "Axis", inert="ValuesCount")
def _pack(op: Operator, *parts: Value | Constant) -> Value:
    for place in range(len(parts)):
        op.keep_scale(place)
    shape = op.source().shape
    axis = range(len(shape) + 1)[op.get("Axis")]
    if op.is_stepped or (axis == 0 and op.batch > 1):
        raise BatchError
    # Joined along the axis after the new one, the values lie in the same order.
    rows = (math.prod(shape[:axis]) // op.batch, math.prod(shape[axis:]))
    joined = op.builder.concatenate([op.builder.reshape(x, rows, "_row") for x in _as_values(op, parts)], rows[0] > 1)
    return op.shaped(op.finished(joined), (*shape[:axis], len(parts), *shape[axis:]), "_reshape")


@lowers("TRANSPOSE")
def _transpose(op: Operator, x: Value, order: Constant) -> Value:
    op.keep_scale()
    numbers = whole_numbers(order)
    missing = len(numbers) - x.rank + op.is_stepped
    if numbers[:missing] != list(range(missing)):
        raise BatchError
    return x.transposed([0] * op.is_stepped + [op.axis(x, number) for number in numbers[missing:]])


@lowers("PAD")
def _pad(op: Operator, x: Value, amounts: Constant) -> Value:
    op.keep_scale()
    pads = {op.axis(x, number): sides for number, sides in enumerate(amounts.values.tolist()) if any(sides)}
    return op.builder.pad(x, pads)


@lowers("REVERSE_V2")
def _reverse(op: Operator, x: Value, axes: Constant) -> Value:
    """The converter may give its result another scale."""
    turned = op.picked(x, {axis: range(op.source().shape[axis])[::-1] for axis in whole_numbers(axes)})
    return turned if op.result.has_codes_like(op.source()) else op.finished(turned)


@lowers("TILE")
def _tile(op: Operator, x: Value, counts: Constant) -> Value:
    op.keep_scale()
    lengths = list(zip(op.source().shape, whole_numbers(counts), strict=True))
    check_shape(tuple(length * count for length, count in lengths))
    return op.picked(x, {axis: list(range(length)) * count for axis, (length, count) in enumerate(lengths)})


@lowers("BROADCAST_TO")
def _broadcast(op: Operator, x: Value, shape: Constant) -> Value:
    op.keep_scale()
    lengths = tuple(whole_numbers(shape))
    if op.is_stepped or math.prod(lengths[: -x.rank]) != op.batch:
        raise BatchError
    return op.shaped(op.builder.broadcast(x, lengths[-x.rank :]), lengths)

"""The primitives that only move values, in ONNX's operators."""

import numpy as np

from fxnn.graph import primitives as p
from fxnn.to_onnx.writer import Value, Writer


def reshape(writer: Writer, node: p.Reshape, x: Value) -> Value:
    x = writer.channels_last(x)
    if x.shape == node.shape:
        return x
    if len(node.shape) == 1:
        return Value.plain(writer.node("Flatten", x.name), node.shape)
    return Value.plain(writer.node("Reshape", x.name, writer.constant([-1, *node.shape], np.int64)), node.shape)


def rearrange(writer: Writer, node: p.Rearrange, x: Value) -> Value:
    """A transposition only renames the axes. One that a later step needs is made then."""
    selection = node.selection
    x = Value(x.name, tuple(x.shape[axis] for axis in selection.order), tuple(map(selection.order.index, x.order)))
    for axis, picks in enumerate(selection.picks):
        length, place = x.shape[axis], x.place_of(axis)
        before = next((count for count, index in enumerate(picks) if index >= 0), 0)
        after = len(picks) - before - length
        is_padding = picks == (*[-1] * before, *range(length), *[-1] * after)
        if -1 in picks:
            pads = np.zeros((2, 1 + len(x.shape)), np.int64)
            pads[:, place] = (before, after) if is_padding else (0, 1)
            x = writer.apply("Pad", x, writer.constant(pads.ravel(), np.int64))
        if not is_padding:  # The index -1 takes the zero at the end.
            x = writer.apply("Gather", x, writer.constant(picks, np.int64), axis=place)
    return x

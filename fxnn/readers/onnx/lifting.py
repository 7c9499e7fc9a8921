"""Lets the batch axis stand anywhere, as it does around recurrent operators and in PyTorch's attention.

With a batch of one, it is an axis like any other. A tensor is lifted to that form when an operator moves its batch
axis, and comes back as soon as its first axis has length 1 again.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.model.building.axes import still_scalar, users_shape
from fxnn.model.building.builder import Value
from fxnn.readers.lowering_table import listed
from fxnn.readers.onnx.node import Coded, Lifted, MovesTheBatch, Node
from fxnn.readers.onnx.operators.sequences import RECURRENT

# These only move values. Arithmetic across the batch would give another result for a larger batch.
_RESHAPES = {"Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Expand"}
_PICKS = {"Gather", "GatherND", "Slice", "Split", "Concat", "Tile"}
_BROADCASTING = ("Add", "Sub", "Mul", "Div", "Sum", "Mean", "Max", "Min")
_NEED_THE_BATCH_FIRST = {
    "Conv", "ConvTranspose", "MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool",
    "BatchNormalization", "InstanceNormalization", "DepthToSpace", "SpaceToDepth", "Resize", "Upsample",
}  # fmt: skip


def results_of(node: Node, lowering: Callable[..., Any], inputs: list[Any], batch_is_first: bool) -> list[Any]:
    """`batch_is_first` holds until some operator has moved it."""
    if not _must_lift(node, inputs):
        try:
            results = listed(lowering(node, *inputs))
            return results if node.kind in _RESHAPES else [still_scalar(each, inputs) for each in results]
        except MovesTheBatch:
            picks_samples = node.batch > 1 or (node.has_open_batch and batch_is_first)
            if node.kind not in _RESHAPES and (node.kind not in _PICKS or picks_samples):
                raise
    kind = _plain_kind(node)
    if kind in _NEED_THE_BATCH_FIRST:
        raise FxnnError("the first axis of its input is not the batch. Keep each sample whole up to this layer.")
    builder = node.builder
    lifted = [builder.viewed(x, (1, *users_shape(x))) if isinstance(x, Value) else x for x in inputs]
    values = [x.value if isinstance(x, Lifted) else x for x in lifted]
    if kind in (*_BROADCASTING, "MatMul"):
        if kind != "MatMul" and node.batch > 1 and not any(isinstance(x, Lifted) for x in inputs):
            raise MovesTheBatch
        rank = max(x.rank if isinstance(x, Value) else np.ndim(x) * (kind != "MatMul") for x in values)
        values = [builder.viewed(x, (1,) * (rank - x.rank) + x.shape) if isinstance(x, Value) else x for x in values]
    return [_lowered(node, result) for result in listed(lowering(replace(node, is_lifted=True), *values))]


def _plain_kind(node: Node) -> str:
    return node.kind.removeprefix("QLinear").removesuffix("Integer")


def _must_lift(node: Node, inputs: list[Any]) -> bool:
    if node.kind in RECURRENT or any(isinstance(x, Lifted) for x in inputs):
        return True
    # Broadcasting puts new axes in front of the batch.
    ranks = [len(users_shape(x)) + 1 for x in inputs if isinstance(x, Value)]
    constants = [x.ndim for x in inputs if isinstance(x, np.ndarray)]
    return _plain_kind(node) in _BROADCASTING and max([*ranks, *constants]) > min(ranks)


def _lowered(node: Node, result: Any) -> Any:
    if isinstance(result, Coded):
        return result._replace(value=_lowered(node, result.value))
    if not isinstance(result, Value):
        return result
    return node.builder.viewed(result, result.shape[1:]) if result.shape[0] == 1 and result.rank > 1 else Lifted(result)

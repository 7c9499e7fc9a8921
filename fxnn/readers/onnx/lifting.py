"""Lets the batch axis stand anywhere, as it does around recurrent operators and in PyTorch's attention.

With a batch of one, it is an axis like any other. A tensor is lifted to that form when an operator moves its batch
axis, and comes back as soon as its first axis has length 1 again.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fxnn._support.errors import FxnnError
from fxnn.model.building.builder import Value
from fxnn.readers.onnx.lowerings import Lifted, MovesTheBatch, Node
from fxnn.readers.onnx.sequences import RECURRENT

# These only move values. Arithmetic across the batch would give another result for a larger batch.
_MAY_LIFT = {"Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Gather", "Slice", "Split", "Concat"}
_NEED_THE_BATCH_FIRST = {"Conv", "ConvTranspose", "MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool"}
_NEED_THE_BATCH_FIRST |= {"BatchNormalization", "DepthToSpace", "Pad", "Resize", "Upsample"}


def results_of(node: Node, lowering: Callable[..., Any], inputs: list[Any]) -> list[Any]:
    if node.kind not in RECURRENT and not any(isinstance(x, Lifted) for x in inputs):
        try:
            return _listed(lowering(node, *inputs))
        except MovesTheBatch:
            if node.kind not in _MAY_LIFT or (node.batch > 1 and node.kind in ("Gather", "Slice", "Split", "Concat")):
                raise
    if node.kind in _NEED_THE_BATCH_FIRST or node.kind.startswith(("Q", "Dequantize")):
        raise FxnnError("the first axis of its input is not the batch. Keep each sample whole up to this layer.")
    builder = node.builder
    lifted = [builder.viewed(x, (1, *x.shape)) if isinstance(x, Value) else x for x in inputs]
    values = [x.value if isinstance(x, Lifted) else x for x in lifted]
    if node.kind in ("Add", "Sub", "Mul", "Div", "MatMul"):
        rank = max(x.rank for x in values if isinstance(x, Value))
        values = [builder.viewed(x, (1,) * (rank - x.rank) + x.shape) if isinstance(x, Value) else x for x in values]
    return [_lowered(node, result) for result in _listed(lowering(replace(node, is_lifted=True), *values))]


def _lowered(node: Node, result: Any) -> Any:
    if not isinstance(result, Value):
        return result
    return node.builder.viewed(result, result.shape[1:]) if result.shape[0] == 1 and result.rank > 1 else Lifted(result)


def _listed(result: Any) -> list[Any]:
    return result if isinstance(result, list) else [result]

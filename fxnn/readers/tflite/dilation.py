"""Older converters write a dilated convolution as a plain one, between SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND.

The tensors between those two are followed as if their values had stayed in place.
"""

from dataclasses import dataclass, replace
from typing import Any

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import Shape
from fxnn.model.building.builder import Value
from fxnn.readers.lowering_table import Lowering
from fxnn.readers.tflite.flatbuffer import Constant
from fxnn.readers.tflite.operator import FUNCTIONS, LOWERINGS, Operator, lowers, whole_numbers
from fxnn.readers.tflite.operators.shapes import RESHAPES

_ON_EACH_CHANNEL = ("ADD", "MUL", "QUANTIZE", "DEQUANTIZE", *FUNCTIONS)
_NO_DILATION = "fxnn takes it only around a convolution with no stride and no padding, as its dilation."


@dataclass(frozen=True)
class Dilated:
    value: Value  # With one axis of positions for each block.
    blocks: Shape


@lowers("SPACE_TO_BATCH_ND")
def _space_to_batch(op: Operator, x: Value, blocks: Constant, amounts: Constant) -> Dilated:
    op.keep_scale()
    if x.rank != blocks.values.size + 1:
        raise FxnnError(f"{_NO_DILATION} Replace the layer.")
    pads = {axis: sides for axis, sides in enumerate(amounts.values.tolist()) if any(sides)}
    return Dilated(op.builder.pad(x, pads) if pads else x, tuple(whole_numbers(blocks)))


@lowers("BATCH_TO_SPACE_ND")
def _batch_to_space(op: Operator, x: Any, blocks: Constant, amounts: Constant) -> Value:
    op.keep_scale()
    if not isinstance(x, Dilated) or x.blocks != tuple(whole_numbers(blocks)):
        raise FxnnError(f"{_NO_DILATION} Replace the layer.")
    crops = {axis: [-side for side in sides] for axis, sides in enumerate(amounts.values.tolist()) if any(sides)}
    return op.builder.pad(x.value, crops) if crops else x.value


def with_dilation(op: Operator, lowering: Lowering, operands: list[Any]) -> Any:
    """For an operator that reads such a tensor."""
    if op.kind == "BATCH_TO_SPACE_ND":
        return lowering.apply(op, *operands)
    x, *constants = operands
    if isinstance(x, Dilated) and all(isinstance(each, Constant | None) for each in constants):
        if op.kind in RESHAPES and abs(len(op.result.shape) - len(op.source().shape)) == 1 == len(x.blocks):
            return x
        if op.kind in _ON_EACH_CHANNEL and all(each.values.ndim <= 1 for each in constants):
            return replace(x, value=lowering.apply(op, x.value, *constants))
        is_plain = op.get("Padding") == 1 and op.pair("Stride{}") == op.pair("Dilation{}Factor") == (1, 1)
        if op.kind in ("CONV_2D", "DEPTHWISE_CONV_2D") and is_plain:
            return replace(x, value=_convolved(op, x, *constants))
    raise FxnnError(f"it reads the result of a SPACE_TO_BATCH_ND. {_NO_DILATION.replace('it only', 'that only')}")


def _convolved(op: Operator, x: Dilated, weights: Constant, *bias: Constant | None) -> Value:
    value, blocks = x.value, x.blocks
    if len(blocks) == 1:  # It lies in one row or one column of an image.
        is_a_row = weights.values.shape[1] == 1
        shape, blocks = ((1, *value.shape), (1, *blocks)) if is_a_row else ((value.shape[0], 1, -1), (*blocks, 1))
        value = op.builder.reshape(value, shape, "_image")
    dilated = replace(op, options=op.with_options(DilationHFactor=blocks[0], DilationWFactor=blocks[1]))
    result: Value = LOWERINGS[op.kind].apply(dilated, value, weights, *bias)
    return result if len(x.blocks) == 2 else op.builder.reshape(result, (-1, result.shape[-1]), "_steps")

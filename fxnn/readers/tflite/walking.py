"""Follows the operators of one graph of a TFLite file."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fxnn._support.diagnostics import Diagnostic
from fxnn._support.errors import FxnnError
from fxnn._support.geometry import Shape, shape_text
from fxnn.model.building.builder import Builder, Value
from fxnn.model.model import SourceLayer
from fxnn.readers.lowering_table import Lowering, listed
from fxnn.readers.report import MISFITS, NOT_FOLLOWED, describe
from fxnn.readers.tflite import operators  # noqa: F401 (It fills LOWERINGS.)
from fxnn.readers.tflite.constants import ON_CONSTANTS, dense_on_constants, folded, split_constant, zeros_like
from fxnn.readers.tflite.counters import OF_A_LOOP, on_counters
from fxnn.readers.tflite.departures import departure_notes
from fxnn.readers.tflite.dilation import Dilated, with_dilation
from fxnn.readers.tflite.flatbuffer import Constant, File, FileGraph, FileOperator, FileTensor
from fxnn.readers.tflite.operator import LOWERINGS, BatchError, Operator, without_batch
from fxnn.readers.tflite.operators.elementwise import FLOAT_ONLY, NOT_IN_16_BITS
from fxnn.readers.tflite.steps import Steps, on_steps

UNKNOWN = object()  # The result of an operator that fxnn cannot run.
_FIX_THE_BATCH = " Convert from keras.Input(..., batch_size=1)."

# It takes over an operator by giving its results, or leaves it alone with None.
Handler = Callable[["Walker", Operator, list[Any]], list[Any] | None]


@dataclass
class Work:
    """What the graphs of one file share."""

    file: File
    batch: int
    handlers: list[Handler] = field(default_factory=list)
    builder: Builder = field(default_factory=Builder)
    summary: list[SourceLayer] = field(default_factory=list)
    notes: list[Diagnostic] = field(default_factory=list)


class Walker:
    def __init__(self, work: Work, graph: FileGraph) -> None:
        self.work, self.graph = work, graph
        self.values: dict[int, Any] = {-1: None}
        self.shapes: dict[int, Shape] = {}  # Of the tensors whose shapes the file leaves open.
        self._used_states: set[int] = set()

    def tensor(self, index: int) -> FileTensor:
        tensor = self.graph.tensor(index)
        return replace(tensor, shape=self.shapes[index]) if index in self.shapes else tensor

    def operand(self, index: int) -> Any:
        if index in self.values:
            return self.values[index]
        tensor = self.tensor(index)
        if index in self._used_states:
            raise FxnnError(f"it reads the state {tensor.name!r} of an earlier layer. Give each layer its own state.")
        if tensor.is_variable:
            self._used_states.add(index)
        is_absent = tensor.data is None and (tensor.is_variable or (0 in tensor.shape and not tensor.holds_indices))
        return None if is_absent else tensor.constant()

    def run(self, name: str, operator: FileOperator, inner_suffix: str | None = None) -> SourceLayer | None:
        """Gives its line of the summary, unless it only works on shapes, counters or constants."""
        self.values |= dict.fromkeys(operator.outputs, UNKNOWN)
        problem, operands, results = None, [], []
        try:
            if operator.kind == "FILL" and 0 in self.tensor(operator.outputs[0]).scales:
                raise FxnnError(f"the converter gave this state of an open batch no scale.{_FIX_THE_BATCH}")
            operands = list(map(self.operand, operator.inputs))
            sources = [None if index < 0 else self.tensor(index) for index in operator.inputs]
            tensors = list(map(self.tensor, operator.outputs))
            op = Operator(self.work.builder, operator.kind, operator.options, sources, tensors, self.work.batch)
            with np.errstate(all="ignore"), nullcontext() if inner_suffix is None else op.builder.inner(inner_suffix):
                results = self._results(op, operands)
            for index, result in zip(operator.outputs, results):
                self._keep(index, result)
            if results and not any(isinstance(each, Value | Steps | Dilated) for each in results):
                return None
            self.work.notes += departure_notes(name, op) if results else []
        except FxnnError as error:
            problem = str(error) + _FIX_THE_BATCH * (isinstance(error, BatchError) and self.work.batch > 1)
        except MISFITS:
            problem = _why_not_followed(operands)
        weights = [item.values for item in operands if isinstance(item, Constant) and item.values.dtype.kind == "f"]
        shape = (
            None if problem or not results else without_batch(self.tensor(operator.outputs[0]).shape, self.work.batch)
        )
        return describe(name, operator.kind, shape, weights, problem)

    def _results(self, op: Operator, operands: list[Any]) -> list[Any]:
        """None if they follow from an operator that fxnn cannot run."""
        for handler in self.work.handlers:
            if (results := handler(self, op, operands)) is not None:
                return results
        if any(each is UNKNOWN for each in operands):
            _try_alone(op, operands)
            return []
        if op.kind in ("SHAPE", "ZEROS_LIKE"):
            return [folded(op, zeros_like(op.source().shape))]
        if any(isinstance(each, OF_A_LOOP) for each in operands):
            return [on_counters(op, operands)]
        if op.kind in ON_CONSTANTS and all(isinstance(each, Constant) for each in operands):
            return [folded(op, *operands)]
        lowering = _lowering_of(op)
        if any(isinstance(each, Dilated) for each in operands):
            return [with_dilation(op, lowering, operands)]
        if any(isinstance(each, Steps) for each in operands):
            return on_steps(op, lowering, operands)
        if op.kind == "FULLY_CONNECTED" and all(isinstance(each, Constant | None) for each in operands):
            return [dense_on_constants(op, *operands)]
        if op.kind in ("SPLIT", "SPLIT_V") and all(isinstance(each, Constant) for each in operands):
            return split_constant(op, *operands)
        return _on_values(op, lowering, operands)

    def _keep(self, index: int, result: Any) -> None:
        tensor = self.tensor(index)
        if isinstance(result, Constant):
            self.shapes[index] = result.values.shape
        elif isinstance(result, Value):
            shape = (self.work.batch,) * (len(tensor.shape) - result.rank) + result.shape
            known = (axis for axis in range(len(tensor.shape)) if axis not in tensor.open_axes)
            is_one_number = math.prod(shape) == 1 and math.prod(tensor.shape) == self.work.batch
            if not is_one_number and (
                len(shape) != len(tensor.shape) or any(shape[i] != tensor.shape[i] for i in known)
            ):
                raise FxnnError(
                    f"it gives {shape_text(shape)} values, but the file says {shape_text(tensor.shape)}. "
                    "If the file is damaged, convert the model again."
                )
            if tensor.open_axes and not is_one_number:
                self.shapes[index] = shape
            if not is_one_number and result.rank > 1 and result.shape == shape and shape[0] == self.work.batch == 1:
                result = self.work.builder.viewed(result, shape[1:])
        self.values[index] = result


def _lowering_of(op: Operator) -> Lowering:
    if op.kind.startswith("FlexTensorList"):
        raise FxnnError(
            "it is an operator of TensorFlow itself, which stands in where the converter cannot lower a recurrent "
            "layer. Give the Keras model, or convert it without SELECT_TF_OPS, with batch_size=1 and unroll=True."
        )
    if op.kind not in LOWERINGS:
        raise FxnnError("this operator is not supported. Replace it with supported layers.")
    lowering = LOWERINGS[op.kind]
    lowering.check(op.options)
    grid = op.result.grid()
    if grid and op.kind in FLOAT_ONLY:
        raise FxnnError("this operator is supported only in float. Give the float model, or replace the layer.")
    if grid and grid.width == 16 and op.kind in NOT_IN_16_BITS:
        raise FxnnError("this operator is not supported with 16-bit activations. Give the int8 or the float model.")
    return lowering


def _on_values(op: Operator, lowering: Lowering, operands: list[Any]) -> list[Any]:
    """With a batch of one, an operator on the first axis is tried again on values that have it."""
    try:
        return listed(lowering.apply(op, *operands))
    except BatchError:
        if op.batch > 1:
            raise
    rank = len(op.result.shape) if op.kind in ("ADD", "SUB", "MUL", "DIV", "BROADCAST_TO") else 0
    whole = list(operands)
    for place, x in enumerate(operands):
        if isinstance(x, Value):
            shape = op.source(place).shape
            whole[place] = op.builder.viewed(x, (1,) * (rank - len(shape)) + shape)
    return listed(lowering.apply(op, *whole))


def _try_alone(op: Operator, operands: list[Any]) -> None:
    """On inputs of its own, so that one refusal can name all that the file needs."""
    computed = [place for place, each in enumerate(operands) if not isinstance(each, Constant | None)]
    is_on_indices = all(op.source(place).holds_indices for place in computed)
    if op.kind == "SHAPE" or (is_on_indices and op.kind in (*ON_CONSTANTS, "DYNAMIC_UPDATE_SLICE")):
        return
    if op.kind not in LOWERINGS and any(isinstance(each, OF_A_LOOP) for each in operands):
        return
    op = replace(op, builder=Builder())
    lowering = _lowering_of(op)
    sources = [op.source(place) for place in computed]
    if op.kind == "BATCH_TO_SPACE_ND" or any(each.holds_indices or any(each.open_axes) for each in sources):
        return
    if any(len(each.shape) == 4 and each.shape[0] != op.batch for each in sources):  # It may be dilated.
        return
    alone = list(operands)
    for place, source in zip(computed, sources):
        alone[place] = op.builder.input(without_batch(source.shape, op.batch))
    if op.kind not in ("DIV", "RSQRT"):  # These look at what came before them.
        _on_values(op, lowering, alone)


def _why_not_followed(operands: list[Any]) -> str:
    if sum(not isinstance(operand, Constant | None) for operand in operands) > 1:
        return "its weights, shapes or limits are computed by the model. They must be constants."
    return NOT_FOLLOWED

"""Follows the operators of a TFLite file. The file states every shape, so its shape arithmetic is passed over."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from fxnn._support.errors import Damaged, FxnnError
from fxnn._support.geometry import shape_text
from fxnn.model.building.builder import Builder, Value
from fxnn.model.model import SourceLayer
from fxnn.readers.report import MISFITS, NOT_FOLLOWED, Reading, describe, reading_of
from fxnn.readers.tflite import lstm  # noqa: F401 (It adds to LOWERINGS.)
from fxnn.readers.tflite.flatbuffer import Constant, File, FileOperator, FileTensor, parse
from fxnn.readers.tflite.lowerings import FLOAT_ONLY, LOWERINGS, MOVES, Operator

_UNKNOWN = object()  # The result of an operator that fxnn cannot run.
_SHAPE = object()  # One that only holds a shape.
_FIX_THE_BATCH = " The converter writes it for an open batch size: convert from keras.Input(..., batch_size=1)."


def read_tflite(path: Path) -> Reading:
    file = parse(path.read_bytes())
    walker = _Walker(file)
    for index in file.inputs:
        walker.add_input(index)
    for number, operator in enumerate(file.operators):
        walker.add_operator(f"{operator.kind.lower()}_{number}", operator)
    return reading_of(
        str(path), path.stem, walker.builder, walker.summary, lambda: ([*map(walker.output, file.outputs)], False)
    )


class _Walker:
    def __init__(self, file: File) -> None:
        self.tensors = dict(enumerate(file.tensors))
        self.has_open_batch = file.has_open_batch
        self.values: dict[int, Any] = {-1: None}
        self.builder = Builder()
        self.summary: list[SourceLayer] = []

    def add_input(self, index: int) -> None:
        tensor = self._tensor(index)
        name = re.sub(r"^serving_default_|:0$", "", tensor.name) or "input"
        self.builder.origin = (name, "InputLayer")
        self.values[index] = _UNKNOWN
        try:
            if len(tensor.shape) < 2:
                raise FxnnError("it needs a batch axis first, and fixed lengths after it. Convert the model that way.")
            x = self.builder.input(tensor.shape[1:])
            grid = tensor.grid("onnx")
            self.values[index] = self.builder.quantize(x, grid) if grid else x
            self.summary.append(SourceLayer(name, "InputLayer", x.shape))
        except FxnnError as error:
            self.summary.append(SourceLayer(name, "InputLayer", problem=str(error)))

    def add_operator(self, name: str, operator: FileOperator) -> None:
        self.builder.origin = (name, operator.kind)
        self.values |= dict.fromkeys(operator.outputs, _UNKNOWN)
        result, problem, operands = None, None, []
        try:
            operands = list(map(self._operand, operator.inputs))
            is_fixed = not any(isinstance(item, Value) or item is _UNKNOWN for item in operands)
            if operator.kind == "SHAPE" or (is_fixed and any(item is _SHAPE for item in operands)):
                self.values[operator.outputs[0]] = _SHAPE
                return
            if is_fixed and operator.kind == "DEQUANTIZE":
                self.values[operator.outputs[0]] = operands[0]
                return
            self._check(operator)
            if not any(item is _UNKNOWN for item in operands):
                self.values[operator.outputs[0]] = result = self._lowered(operator, operands)
                self.builder.results[name] = result
        except FxnnError as error:
            problem = str(error)
            if self.has_open_batch and "batch" in f"{error} {name}":
                problem += _FIX_THE_BATCH
        weights = [item.values for item in operands if isinstance(item, Constant) and item.values.dtype.kind == "f"]
        self.summary.append(describe(name, operator.kind, result.shape if result else None, weights, problem))

    def output(self, index: int) -> Value:
        value = self.values.get(index)
        grid = self._tensor(index).grid()
        if not isinstance(value, Value):
            raise FxnnError("one of its outputs is a constant, or is never computed. Convert the model without it.")
        self.builder.origin = value.layer.origins[0]
        # Padding leaves the zero point off, until a product or a port needs it.
        return self.builder.quantize(value, grid) if grid and not value.layer.quantizer else value

    def _tensor(self, index: int) -> FileTensor:
        if index not in self.tensors:
            raise Damaged(f"it has no tensor {index}")
        return self.tensors[index]

    def _operand(self, index: int) -> Any:
        if index in self.values:
            return self.values[index]
        tensor = self._tensor(index)
        return None if tensor.data is None else tensor.constant()

    def _check(self, operator: FileOperator) -> None:
        if operator.kind not in LOWERINGS:
            raise FxnnError("this operator is not supported. Replace it with supported layers.")
        if operator.kind in FLOAT_ONLY and self._tensor(operator.outputs[0]).grid():
            raise FxnnError("this operator is supported only in float. Give the float model, or replace the layer.")

    def _lowered(self, operator: FileOperator, operands: list[Any]) -> Value:
        sources = [self.tensors.get(index) for index in operator.inputs]
        op = Operator(self.builder, operator.kind, operator.options, sources, self._tensor(operator.outputs[0]))
        if operator.kind in MOVES:
            op.keep_scale()
        try:
            with np.errstate(all="ignore"):
                result = LOWERINGS[op.kind].function(op, *operands)
        except MISFITS as error:
            if sum(isinstance(operand, Value) for operand in operands) > 1:
                raise FxnnError("its weights or shapes are computed by the model. They must be constants.") from error
            raise FxnnError(NOT_FOLLOWED) from error
        if result.shape != (op.result.shape[1:] or (1,)):
            raise FxnnError(
                f"it gives {shape_text(result.shape)} values, but the file says {shape_text(op.result.shape[1:])}. "
                "If the file is damaged, convert the model again."
            )
        return result

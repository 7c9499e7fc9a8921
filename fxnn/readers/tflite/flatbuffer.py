"""The tensors and operators of a TFLite file, through the published schema."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import tflite

from fxnn._support.errors import Damaged, FxnnError
from fxnn._support.geometry import Shape, check_shape
from fxnn.model.building.builder import MAX_LAYERS, Codes
from fxnn.model.quantizers import Grid
from fxnn.readers.lowering_table import Options
from fxnn.readers.tflite.options import names_in, options_of
from fxnn.readers.tflite.signature import signature_of, text_of

_MAX_TENSORS, _MAX_RANK, _MAX_OPERANDS = 10 * MAX_LAYERS, 8, 1000
_NUMPY_TYPES = ("float32", "float16", "int8", "uint8", "int16", "int32", "int64", "bool")
_CODE_TYPES = {"int8": (8, True), "uint8": (8, False), "int16": (16, True)}  # The width, and whether it is signed.
_TYPES, _OPERATORS = names_in(tflite.TensorType), names_in(tflite.BuiltinOperator)
ACTIVATIONS = names_in(tflite.ActivationFunctionType)


@dataclass(frozen=True, eq=False)
class FileTensor:
    name: str
    shape: Shape
    type: str
    scales: np.ndarray  # Empty unless it is quantized.
    zero_points: np.ndarray
    axis: int  # Along which those differ.
    data: np.ndarray | None  # The bytes of a constant.
    is_sparse: bool
    is_variable: bool  # It holds a state, which starts at zero.
    open_axes: tuple[int, ...]  # Whose lengths the file leaves open. Its shape has 1 there, whatever they are.
    has_own_quantization: bool  # Such as one by blocks, which the scales do not describe.

    def grid(self, rule: str = "tflite") -> Grid | None:
        """Of a tensor that is computed. None if it is float."""
        self._check_quantization()
        if self.type in ("float32", "float16"):
            return None
        if self.type not in _CODE_TYPES or not self.scales.size:
            raise FxnnError(
                f"{self.name!r} holds plain {self.type} values, which fxnn computes only for shapes and counters. "
                "Keep the model's own values in floats, or in quantized integers of 8 or 16 bits."
            )
        if self.scales.size > 1:
            raise FxnnError(f"{self.name!r} has a scale for each channel. Quantize activations by tensor.")
        return Grid.whole(self.scales[0], *_CODE_TYPES[self.type], self.zero_points[0], "half_away", rule)

    @property
    def holds_indices(self) -> bool:
        """As a shape, a counter or a truth value does."""
        return "float" not in self.type and not self.scales.size

    def has_codes_like(self, other: "FileTensor") -> bool:
        """Whether a code stands for the same value in both. Floats are like any."""
        if not (self.scales.size and other.scales.size) or "float" in self.type + other.type:
            return True
        has_same_scale = np.allclose(self.scales, other.scales, rtol=1e-6, atol=0)
        return has_same_scale and bool((self.zero_points == other.zero_points).all())

    def _check_quantization(self) -> None:
        if self.has_own_quantization:
            raise FxnnError(
                f"the tensor {self.name!r} is quantized by blocks or in a custom way, which is not supported. "
                "Quantize it by tensor or by channel."
            )

    def constant(self) -> "Constant":
        if self.data is None and 0 not in self.shape:
            raise FxnnError(
                f"its input {self.name!r} is neither stored in the file nor computed before it. "
                "Convert the model with all its weights in one file."
            )
        self._check_quantization()
        if self.type not in _NUMPY_TYPES or self.is_sparse:
            what = "sparse" if self.is_sparse else self.type
            raise FxnnError(f"{what} weights are not supported. Store them whole, in int8, float16 or float32.")
        data = np.zeros(0, np.uint8) if self.data is None else self.data
        stored = data.view(np.dtype(self.type).newbyteorder("<")).reshape(self.shape)
        if not self.scales.size or stored.dtype.kind == "f":
            return Constant(stored, stored)
        if not (np.isfinite(self.scales).all() and self.scales.min() > 0):
            raise Damaged(f"a scale of {self.name} is not a positive number")
        # Some files give a bias the axis of its weights.
        along = [-1 if axis == min(self.axis, stored.ndim - 1) else 1 for axis in range(stored.ndim)]
        scales = np.broadcast_to(self.scales.astype(np.float64).reshape(along), self.shape)
        centred = stored - self.zero_points.reshape(along)
        return Constant(centred * scales, centred, Codes(scales, 8 * stored.itemsize))


class Constant(NamedTuple):
    values: np.ndarray
    stored: np.ndarray  # Less any zero point.
    codes: Codes | None = None

    def mapped(self, move: Callable[[np.ndarray], np.ndarray]) -> "Constant":
        codes = self.codes and self.codes._replace(steps=move(self.codes.steps))
        return Constant(move(self.values), move(self.stored), codes)


class FileOperator(NamedTuple):
    kind: str
    inputs: list[int]  # -1 for one that is left out.
    outputs: list[int]
    options: Options


class FileGraph(NamedTuple):
    tensors: list[FileTensor]
    operators: list[FileOperator]
    inputs: list[int]
    outputs: list[int]

    def tensor(self, index: int) -> FileTensor:
        if not 0 <= index < len(self.tensors):
            raise Damaged(f"it has no tensor {index}")
        return self.tensors[index]

    def readers(self, index: int) -> list[FileOperator]:
        return [operator for operator in self.operators if index in operator.inputs]


class File:
    """Its first graph is the model. Others are the bodies and conditions of loops, or set variables at the start."""

    def __init__(self, content: bytes) -> None:
        self._content, self._model = content, tflite.Model.GetRootAs(content)
        self._graphs: dict[int, FileGraph] = {}
        self.main = self.graph(0)
        self.signature = signature_of(self._model, self.main.inputs, self.main.outputs)

    def graph(self, number: int) -> FileGraph:
        if not 0 <= number < self._model.SubgraphsLength():
            raise Damaged(f"it has no graph {number}" if number else "it has no graph")
        if number not in self._graphs:
            self._graphs[number] = _graph(self._model, self._model.Subgraphs(number), self._content)
        return self._graphs[number]


def _graph(model: Any, graph: Any, content: bytes) -> FileGraph:
    if max(graph.TensorsLength(), graph.OperatorsLength()) > min(_MAX_TENSORS, len(content)):
        raise Damaged(f"it lists more tensors or operators than its size allows, or than {_MAX_TENSORS:,}")
    tensors = [_tensor(model, graph.Tensors(index), content) for index in range(graph.TensorsLength())]
    operators = [_operator(model, graph.Operators(index)) for index in range(graph.OperatorsLength())]
    return FileGraph(tensors, operators, _numbers(graph.InputsAsNumpy()), _numbers(graph.OutputsAsNumpy()))


def _array(found: np.ndarray | int) -> np.ndarray:
    """The schema's functions give 0 for a list that is left out."""
    return found if isinstance(found, np.ndarray) else np.zeros(0, np.int64)


def _numbers(found: np.ndarray | int, most: int = _MAX_OPERANDS) -> list[int]:
    if _array(found).size > most:
        raise Damaged(f"a list in it has {_array(found).size:,} entries")
    numbers: list[int] = _array(found).tolist()
    return numbers


def _tensor(model: Any, tensor: Any, content: bytes) -> FileTensor:
    shape = tuple(_numbers(tensor.ShapeAsNumpy(), _MAX_RANK))
    quantization = tensor.Quantization()
    check_shape((max(math.prod(shape), 1),))
    if min(shape, default=0) < 0 or tensor.Buffer() >= model.BuffersLength():
        raise Damaged("a tensor has no valid shape or buffer")
    buffer = model.Buffers(tensor.Buffer())
    data = _array(buffer.DataAsNumpy())
    if buffer.Offset() > 1:  # Large files keep their weights after the flatbuffer.
        data = np.frombuffer(content, np.uint8, buffer.Size(), buffer.Offset())
    scales = _array(quantization.ScaleAsNumpy() if quantization else 0)
    zero_points = _array(quantization.ZeroPointAsNumpy() if quantization else 0)
    if scales.size and zero_points.size not in (1, scales.size):
        raise Damaged("a tensor's scales and zero points differ in number")
    return FileTensor(
        text_of(tensor.Name()),
        shape,
        _TYPES.get(tensor.Type(), "unknown").lower(),
        scales,
        zero_points,
        axis=quantization.QuantizedDimension() if quantization else 0,
        data=data if data.size else None,
        is_sparse=bool(tensor.Sparsity()),
        is_variable=tensor.IsVariable(),
        open_axes=tuple(np.flatnonzero(_array(tensor.ShapeSignatureAsNumpy())[:_MAX_RANK] == -1).tolist()),
        has_own_quantization=bool(quantization and quantization.DetailsType()),
    )


def _operator(model: Any, operator: Any) -> FileOperator:
    if operator.OpcodeIndex() >= model.OperatorCodesLength():
        raise Damaged("an operator has no code")
    code = model.OperatorCodes(operator.OpcodeIndex())
    kind = _OPERATORS.get(code.BuiltinCode(), f"OPERATOR_{code.BuiltinCode()}")
    if kind == "CUSTOM":
        kind = (code.CustomCode() or b"CUSTOM")[:60].decode(errors="replace")
    inputs, outputs = _numbers(operator.InputsAsNumpy()), _numbers(operator.OutputsAsNumpy())
    return FileOperator(kind, inputs, outputs, options_of(operator))

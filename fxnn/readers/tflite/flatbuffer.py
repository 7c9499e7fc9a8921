"""The tensors and operators of a TFLite file, through the published schema."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import tflite

from fxnn._support.errors import Damaged, FxnnError
from fxnn._support.geometry import Shape, check_shape
from fxnn.model.building.builder import MAX_LAYERS, Codes
from fxnn.model.quantizers import Grid

_MAX_TENSORS, _MAX_RANK, _MAX_OPERANDS = 10 * MAX_LAYERS, 8, 1000
_NUMPY_TYPES = ("float32", "float16", "int8", "uint8", "int16", "int32", "int64")


def _names(enumeration: type) -> dict[int, str]:
    return {number: name for name, number in vars(enumeration).items() if not name.startswith("_")}


_TYPES, _OPERATORS, _OPTIONS = map(_names, (tflite.TensorType, tflite.BuiltinOperator, tflite.BuiltinOptions))
ACTIVATIONS = _names(tflite.ActivationFunctionType)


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

    def grid(self, rule: str = "tflite") -> Grid | None:
        """Of a tensor that is computed. None if it is float."""
        if self.type in ("float32", "float16"):
            return None
        if self.type not in ("int8", "uint8") or self.scales.size != 1:
            raise FxnnError(f"{self.type} activations are not supported. Convert the model to int8, or to float32.")
        return Grid.whole(self.scales[0], 8, self.type == "int8", self.zero_points[0], rounding="half_away", rule=rule)

    def constant(self) -> "Constant":
        assert self.data is not None
        if self.type not in _NUMPY_TYPES or self.is_sparse:
            what = "sparse" if self.is_sparse else self.type
            raise FxnnError(f"{what} weights are not supported. Convert the model to int8, or to float32.")
        stored = self.data.view(np.dtype(self.type).newbyteorder("<")).reshape(self.shape)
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


class FileOperator(NamedTuple):
    kind: str
    inputs: list[int]  # -1 for one that is left out.
    outputs: list[int]
    options: Any


class File(NamedTuple):
    tensors: list[FileTensor]
    operators: list[FileOperator]
    inputs: list[int]
    outputs: list[int]
    has_open_batch: bool


def parse(content: bytes) -> File:
    model = tflite.Model.GetRootAs(content)
    if not model.SubgraphsLength():
        raise Damaged("it has no graph")
    graph = model.Subgraphs(0)
    if max(graph.TensorsLength(), graph.OperatorsLength()) > min(_MAX_TENSORS, len(content)):
        raise Damaged(f"it lists more tensors or operators than its size allows, or than {_MAX_TENSORS:,}")
    tensors = [_tensor(model, graph.Tensors(index), content) for index in range(graph.TensorsLength())]
    operators = [_operator(model, graph.Operators(index)) for index in range(graph.OperatorsLength())]
    is_open = any(-1 in _array(graph.Tensors(index).ShapeSignatureAsNumpy())[:1] for index in range(len(tensors)))
    return File(tensors, operators, _numbers(graph.InputsAsNumpy()), _numbers(graph.OutputsAsNumpy()), is_open)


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
    name = (tensor.Name() or b"")[:200].decode(errors="replace")
    kind = _TYPES.get(tensor.Type(), "unknown").lower()
    axis = quantization.QuantizedDimension() if quantization else 0
    return FileTensor(
        name, shape, kind, scales, zero_points, axis, data if data.size else None, bool(tensor.Sparsity())
    )


def _operator(model: Any, operator: Any) -> FileOperator:
    if operator.OpcodeIndex() >= model.OperatorCodesLength():
        raise Damaged("an operator has no code")
    code = model.OperatorCodes(operator.OpcodeIndex())
    kind = _OPERATORS.get(code.BuiltinCode(), f"OPERATOR_{code.BuiltinCode()}")
    if kind == "CUSTOM":
        kind = (code.CustomCode() or b"CUSTOM")[:60].decode(errors="replace")
    options, table = None, operator.BuiltinOptions()
    if table and (options_class := getattr(tflite, _OPTIONS.get(operator.BuiltinOptionsType(), "NONE"), None)):
        options = options_class()
        options.Init(table.Bytes, table.Pos)
    return FileOperator(kind, _numbers(operator.InputsAsNumpy()), _numbers(operator.OutputsAsNumpy()), options)

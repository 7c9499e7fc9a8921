"""How the QDQ form and QONNX each write quantized constants, and the rounding of a tensor to a grid."""

from typing import NamedTuple, Protocol

import numpy as np

from fxnn.formats.integers import code_range, extremes, least_width
from fxnn.to_onnx.writer import Value, Writer

QONNX_DOMAIN = "qonnx.custom_op.general"


class Grid(NamedTuple):
    """Codes from `low` to `high`, each of which stands for (code - zero_point) * step."""

    step: float
    low: int
    high: int
    zero_point: int = 0

    @property
    def width(self) -> int:
        return least_width(self.low, self.high, signed=self.low < 0)

    def of_width(self, width: int) -> "Grid":
        return Grid(self.step, *code_range(width, self.low < 0), self.zero_point)


class Dialect(Protocol):
    title: str
    opset: int
    batch: int | str
    roundings: tuple[str, ...]  # That its quantizer has.

    def dequantized(self, writer: Writer, codes: np.ndarray, steps: np.ndarray, axis: int) -> str:
        """A constant, with a step for each entry along this axis."""

    def matrix_product(self, writer: Writer, x: Value, codes: np.ndarray, steps: np.ndarray) -> Value:
        """With weights that have a step for each column."""

    def holding(self, grid: Grid) -> Grid:
        """With all the codes that its quantizer lets pass."""

    def quantized(self, writer: Writer, x: Value, grid: Grid, rounding: str) -> Value: ...


def _limited(writer: Writer, x: Value, grid: Grid, held: Grid | None) -> Value:
    """To the grid's ends, where the quantizer that follows would let more codes pass."""
    if grid == held:
        return x
    ends = ((code - grid.zero_point) * grid.step for code in (grid.low, grid.high))
    return writer.apply("Clip", x, *map(writer.constant, ends))


class Qdq:
    title, opset = "QDQ", 21
    roundings: tuple[str, ...] = ("half_even",)
    batch: int | str = "batch"

    def dequantized(self, writer: Writer, codes: np.ndarray, steps: np.ndarray, axis: int) -> str:
        width = least_width(*extremes(codes))
        if width > 32:
            return writer.constant(np.moveaxis(np.moveaxis(codes, axis, -1) * steps, -1, axis))
        dtype = np.int8 if width <= 8 and codes.ndim > 1 else np.int16 if width <= 16 and codes.ndim > 1 else np.int32
        steps = steps if np.ptp(steps) else steps.flat[0]
        operands = writer.constant(codes, dtype), writer.constant(steps), writer.constant(0 * steps, dtype)
        return writer.node("DequantizeLinear", *operands, axis=axis)

    def matrix_product(self, writer: Writer, x: Value, codes: np.ndarray, steps: np.ndarray) -> Value:
        return writer.apply("MatMul", x, self.dequantized(writer, codes, steps, 1))

    def holding(self, grid: Grid) -> Grid:
        return grid.of_width(8 if grid.width <= 8 else max(grid.width, 16))

    def quantized(self, writer: Writer, x: Value, grid: Grid, rounding: str) -> Value:
        if grid.width > 16:  # QuantizeLinear has no wider type.
            rounded = writer.apply("Round", writer.times(_limited(writer, x, grid, None), 1 / grid.step))
            return writer.times(rounded, grid.step)
        held = self.holding(grid)
        dtype = np.dtype(f"{'i' if held.low < 0 else 'u'}{held.width // 8}")
        scale = writer.constant(grid.step), writer.constant(grid.zero_point, dtype)
        codes = writer.apply("QuantizeLinear", _limited(writer, x, grid, held), *scale)
        return writer.apply("DequantizeLinear", codes, *scale)


class Qonnx:
    """Of its roundings, these are the two that hls4ml takes. Its tools want a fixed batch."""

    title, opset = "QONNX", 13
    roundings: tuple[str, ...] = ("half_even", "floor")
    batch: int | str = 1

    def dequantized(self, writer: Writer, codes: np.ndarray, steps: np.ndarray, axis: int) -> str:
        if codes.ndim == 1:  # hls4ml takes only one step for a bias.
            codes, steps = codes * (steps / steps.min()), steps.min(keepdims=True)
            if least_width(*extremes(codes)) > 32:
                return writer.constant(codes * steps)
        steps = steps.reshape(-1, *[1] * (codes.ndim - 1 - axis)) if np.ptp(steps) else steps.flat[0]
        values = writer.constant(codes * steps)
        if (np.abs(codes) == 1).all():
            return writer.node("BipolarQuant", values, writer.constant(steps), domain=QONNX_DOMAIN)
        return self._quant(writer, values, steps, 0, max(least_width(*extremes(codes)), 2), True, "half_even")

    def matrix_product(self, writer: Writer, x: Value, codes: np.ndarray, steps: np.ndarray) -> Value:
        """hls4ml takes only one step for a matrix, so each column's own follows as a factor."""
        shared = steps.max(keepdims=True)
        return writer.times(writer.apply("MatMul", x, self.dequantized(writer, codes, shared, 1)), steps / shared)

    def holding(self, grid: Grid) -> Grid:
        return grid.of_width(max(grid.width, 1 + (grid.low < 0)))  # With a sign, one bit would mean -1 and 1.

    def quantized(self, writer: Writer, x: Value, grid: Grid, rounding: str) -> Value:
        held = self.holding(grid)
        limited, width, signed = _limited(writer, x, grid, held), held.width, held.low < 0
        return x._replace(name=self._quant(writer, limited.name, grid.step, grid.zero_point, width, signed, rounding))

    def _quant(
        self, writer: Writer, x: str, steps: np.ndarray | float, zero: int, width: int, signed: bool, rounding: str
    ) -> str:
        mode = "FLOOR" if rounding == "floor" else "ROUND"
        operands = map(writer.constant, (steps, zero, width))
        return writer.node("Quant", x, *operands, signed=int(signed), narrow=0, rounding_mode=mode, domain=QONNX_DOMAIN)


DIALECTS: dict[str, Dialect] = {"qdq": Qdq(), "qonnx": Qonnx()}

"""Writes each primitive with ONNX's operators. A tensor holds its codes times their power of two, in float32.

That is exact while a code has at most 24 bits. Any zero point stays in the codes, as it does in the integer graph.
"""

import functools
import math

import numpy as np
import scipy

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import Window
from fxnn.formats.fixed import Fixed
from fxnn.formats.integers import code_range
from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.graph.tensor import Tensor
from fxnn.model.activations import FUNCTIONS
from fxnn.to_onnx import conversions, movement
from fxnn.to_onnx.conversions import ONE_CODE, nudge_for, units_of
from fxnn.to_onnx.dialects import Dialect, Grid
from fxnn.to_onnx.writer import Value, Writer, onnx

_FLOAT32_BITS = 24
_SATURATES = "the overflow rule {} becomes saturation, so a value that overflows can differ by its whole range"
_WITHOUT_A_FORM: dict[type, str] = {p.State: "a recurrent layer's loop", p.ShiftAddDot: "shift-add arithmetic"}
_CURVES = {"sigmoid": "Sigmoid", "tanh": "Tanh", "softplus": "Softplus", "softsign": "Softsign", "elu": "Elu"}


class Steps:
    def __init__(self, graph: Graph, writer: Writer, dialect: Dialect) -> None:
        self._graph, self._writer, self._dialect = graph, writer, dialect
        self._in_bias: set[Tensor] = set()  # Sums whose bias holds what their rounding must add.

    def write(self, node: p.Primitive, sources: list[Value]) -> Value:
        writer = self._writer
        x = sources[0]
        match node:
            case p.Input():
                return self._input(node, x)
            case p.Dot():
                return self._dot(node, x)
            case p.Requantize():
                return self._requantize(node, x)
            case p.Reduce():
                return self._reduce(node, x)
            case p.Add():
                terms = [writer.times(writer.in_order(each, x.order), sign) for each, sign in zip(sources, node.signs)]
                total = functools.reduce(lambda a, b: writer.apply("Add", a, b.name), terms)
                return writer.times(total, 2.0**-node.divisor_bits)
            case p.Multiply():
                return writer.apply("Mul", x, writer.in_order(sources[1], x.order).name)
            case p.MatMul():
                *pairs, rows, inner = range(len(x.shape))
                columns = writer.in_order(sources[1], (*pairs, inner, rows))
                return writer.apply("MatMul", writer.channels_last(x), columns.name)
            case p.ChannelMultiply():
                return writer.times(x, node.multipliers.values)
            case p.Offset():
                return writer.plus(x, node.amount * units_of(node.result.frac_bits))
            case p.Rectify():
                return self._rectify(node, x)
            case p.Lookup():
                return self._lookup(node, x)
            case p.Softmax():
                writer.may_differ(
                    f"a softmax is a table and a division in fxnn, and differs by up to {node.max_error:.2g}"
                )
                scores = writer.times(x, node.sources[0].step * 2.0 ** node.sources[0].point)
                return writer.apply("Softmax", writer.channels_last(scores), axis=-1)
            case p.ArgMax():
                winners = writer.apply("ArgMax", x, axis=x.place_of(-1))
                return writer.apply("Cast", winners, to=onnx.TensorProto.FLOAT)
            case p.Reshape():
                return movement.reshape(writer, node, x)
            case p.Rearrange():
                return movement.rearrange(writer, node, x)
            case p.Concatenate():
                others = (writer.in_order(each, x.order).name for each in sources[1:])
                return writer.apply("Concat", x, *others, axis=x.place_of(node.axis))
            case p.Slice():
                bounds = ([node.start], [node.stop], [x.place_of(-1)])
                return writer.apply("Slice", x, *(writer.constant(each, np.int64) for each in bounds))
            case p.Embed():
                steps = units_of(node.weights.frac_bits[:1])
                table = self._dialect.dequantized(writer, node.weights.codes, steps, 1)
                return Value.plain(writer.node("Gather", table, writer.indices(writer.channels_last(x))), ())
            case p.Rescale():
                return conversions.rescale(writer, self._dialect, node, x)
            case p.Truncate():
                return conversions.truncate(writer, node, x)
            case p.Narrow():
                return conversions.narrow(writer, self._dialect, node, x)
            case p.Threshold():
                return conversions.threshold(writer, node, x)
        what = _WITHOUT_A_FORM.get(type(node), "a sound front end")
        raise FxnnError(f"{self._dialect.title} has no form for {what}. Export the parameters, as npz or json.")

    def _input(self, node: p.Input, x: Value) -> Value:
        writer, dialect, format = self._writer, self._dialect, node.format
        step, zero_point = node.meaning.scale if node.meaning else 2.0**-format.frac_bits, round(node.result.zero_point)
        if node.encoding:
            writer.may_differ(f"an input's scale and offset are applied in float32, {ONE_CODE}")
            x = writer.plus(writer.times(x, node.encoding.scales), node.encoding.offsets)
        rounding = format.rounding if format.rounding in dialect.roundings else "half_even"
        if rounding != format.rounding and format.rounding in ("floor", "ceil"):
            x = writer.times(writer.apply(format.rounding.title(), writer.times(x, 1 / step)), step)
        elif rounding != format.rounding:
            where = "halfway between" if format.rounding.startswith("half") else "between"
            writer.may_differ(f"an input {where} two codes is rounded to the even one, and so can differ by one code")
        if format.overflow in ("wrap", "zero"):
            writer.may_differ(_SATURATES.format(format.overflow))
        x = dialect.quantized(writer, x, Grid(step, _least_code(format), format.max_code, zero_point), rounding)
        return writer.plus(writer.apply("Round", writer.times(x, 1 / step)), zero_point) if node.meaning else x

    def _dot(self, node: p.Dot, x: Value) -> Value:
        writer, window = self._writer, node.window
        steps, bias = units_of(node.weights.frac_bits), self._bias(node)
        if window:
            kernel = np.moveaxis(node.matrix.reshape(*window.size, -1, len(steps)), (-1, -2), (0, 1))
            operands = [self._dialect.dequantized(writer, kernel, steps, 0), *([bias] if bias else [])]
            attributes = _window_attributes(window) | {"group": node.groups, "dilations": window.dilation}
            return writer.apply("Conv", writer.channels_first(x), *operands, **attributes)
        x = writer.channels_last(x)
        if node.groups == x.shape[-1] == len(steps):
            sums = writer.apply("Mul", x, self._dialect.dequantized(writer, node.matrix, steps, 1))
        else:
            matrix = scipy.linalg.block_diag(*np.hsplit(node.matrix, node.groups))
            sums = self._dialect.matrix_product(writer, x, matrix, steps)
        return writer.apply("Add", sums, bias) if bias else sums

    def _bias(self, node: p.Dot) -> str | None:
        """It takes in what the rounding after it must add, if that lies on the sum's grid."""
        codes, units = node.aligned_bias, units_of(node.product_frac_bits + node.sum_shifts)
        readers = self._graph.consumers[node.result]
        reader = readers[0] if len(readers) == 1 else None
        if isinstance(reader, p.Requantize) and node.result not in self._graph.outputs:
            step = 2.0**-reader.format.frac_bits
            nudge = nudge_for(self._writer, self._dialect, reader.format.rounding, step, units)[0] / units
            if not (nudge % 1).any():
                codes = codes + np.array([int(each) for each in nudge], object)
                self._in_bias.add(node.result)
        if not codes.any():
            return None
        return self._dialect.dequantized(self._writer, codes.astype(np.float64), units, 0)

    def _requantize(self, node: p.Requantize, x: Value) -> Value:
        writer, format, (source,) = self._writer, node.format, node.sources
        step = 2.0**-format.frac_bits
        nudge, rounding = nudge_for(self._writer, self._dialect, format.rounding, step, units_of(source.frac_bits))
        x = x if source in self._in_bias else writer.plus(x, nudge)
        if source.width + (rounding != format.rounding) > _FLOAT32_BITS + source.signed and not self._is_softmax(
            source
        ):
            writer.may_differ(f"sums can need more than float32's {_FLOAT32_BITS} bits, {ONE_CODE}")
        if format.overflow in ("wrap", "zero"):
            writer.may_differ(_SATURATES.format(format.overflow))
        low = _least_code(format) if node.low is None else max(_least_code(format), node.low)
        high = format.max_code if node.high is None else min(format.max_code, node.high)
        x = writer.apply("Relu", x) if node.low == 0 else x
        return self._dialect.quantized(writer, x, Grid(step, low, high), rounding)

    def _is_softmax(self, tensor: Tensor) -> bool:
        return isinstance(self._graph.producers[tensor], p.Softmax)

    def _reduce(self, node: p.Reduce, x: Value) -> Value:
        writer, window = self._writer, node.window
        x, attributes = writer.channels_first(x), _window_attributes(window)
        if node.maximum:
            return writer.apply("MaxPool", x, **attributes)
        if math.prod(window.size) == 1 << node.divisor_bits:
            return writer.apply("AveragePool", x, **attributes, count_include_pad=1)
        # A division by any other number would round.
        channels = x.shape[-1]
        ones = self._dialect.dequantized(
            writer, np.ones((channels, 1, *window.size), int), units_of((node.divisor_bits,)), 0
        )
        return writer.apply("Conv", x, ones, **attributes, group=channels)

    def _rectify(self, node: p.Rectify, x: Value) -> Value:
        writer, (source,) = self._writer, node.sources
        unit, slopes = 2.0**-source.point, np.ldexp(node.slopes.codes, -node.shift)
        above = writer.apply("Min", x, writer.constant(node.cap * unit)) if node.cap < source.high else x
        if node.threshold == 0 and node.cap >= 0:
            return writer.apply("PRelu", above, writer.constant(np.atleast_1d(x.laid_out(slopes))))
        below = writer.times(writer.plus(x, -node.threshold * unit), slopes)
        is_above = writer.apply("Greater", x, writer.constant(node.threshold * unit))
        return writer.apply("Where", is_above, above.name, below.name)

    def _lookup(self, node: p.Lookup, x: Value) -> Value:
        """It is the curve itself if that gives the table, and else the table."""
        writer, table = self._writer, node.table
        unit, step = 2.0 ** -node.sources[0].point, 2.0 ** -table.frac_bits[0]
        grid = self._dialect.holding(Grid(step, *code_range(table.width, table.signed)))
        inputs = (node.first_code + np.arange(len(table.codes))) * unit
        if node.function in _CURVES and _gives(FUNCTIONS[node.function](inputs), table.codes, grid):
            x = writer.apply(_CURVES[node.function], x)
        else:
            indices = writer.indices(writer.plus(writer.times(x, 1 / unit), -node.first_code))
            x = x._replace(name=writer.node("Gather", writer.constant(table.codes * step), indices))
        return self._dialect.quantized(writer, x, grid, "half_even")


def _gives(values: np.ndarray, codes: np.ndarray, grid: Grid) -> bool:
    """Runtimes work a curve out to some millionths, which must not tip a rounding."""
    exact = np.clip(values / grid.step, grid.low, grid.high)
    return bool((np.abs(exact - codes) < 0.5 - 2e-6 / grid.step).all())


def _least_code(format: Fixed) -> int:
    return -format.max_code if format.overflow == "symmetric" and format.signed else format.min_code


def _window_attributes(window: Window) -> dict[str, object]:
    return {
        "kernel_shape": window.size,
        "strides": window.strides,
        "pads": np.transpose(window.padding).ravel().tolist(),
    }

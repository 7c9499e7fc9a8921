"""Roundings that ONNX's quantizers lack, and the conversions of models that came quantized."""

import numpy as np

from fxnn.graph import primitives as p
from fxnn.to_onnx.dialects import Dialect, Grid
from fxnn.to_onnx.writer import Value, Writer

ONE_CODE = "so a result that is all but a tie can differ by one code"
# Each rounding as a floor, after adding so many of the result's steps and so many of the source's.
_AS_FLOOR = {"floor": (0, 0), "half_up": (0.5, 0), "half_down": (0.5, -1), "ceil": (1, -1)}


def units_of(frac_bits: tuple[int, ...] | np.ndarray) -> np.ndarray:
    return np.ldexp(1.0, -np.array(frac_bits, int))


def nudge_for(
    writer: Writer, dialect: Dialect, rounding: str, step: float | np.ndarray, unit: np.ndarray
) -> tuple[np.ndarray, str]:
    """Returns what to add to multiples of `unit`, and the dialect's own rounding that then does this one."""
    if rounding in dialect.roundings or (unit >= step).all():
        return np.zeros(1), rounding if rounding in dialect.roundings else "half_even"
    if rounding not in _AS_FLOOR:
        writer.may_differ(f"the rounding {rounding} becomes half_even, so a result can differ by one code")
        return np.zeros(1), "half_even"
    steps, units = _AS_FLOOR[rounding]
    nudge = np.where(unit < step, steps * step + units * unit, 0)
    if "floor" in dialect.roundings:
        return nudge, "floor"
    return nudge + np.where(unit < step, (unit - step) / 2, 0), "half_even"  # Then no value is a tie.


def rescale(writer: Writer, dialect: Dialect, node: p.Rescale, x: Value) -> Value:
    source = node.sources[0]
    writer.may_differ(f"a scale that is no power of two is applied in float32, {ONE_CODE}")
    fraction = 2.0**-node.product_shift
    x = writer.plus(writer.times(x, node.multipliers * fraction / units_of(source.frac_bits)), node.addends * fraction)
    if node.product_shift:
        x = writer.apply("Floor", x)
        # Ties are common after this first rounding. A quarter more sends them the way that TFLite does.
        if node.format.rounding == "half_away":
            x = writer.apply("Add", x, writer.times(writer.apply("Sign", x), 0.25).name)
    x = writer.times(x, units_of(node.shifts))
    if node.format.rounding in ("floor", "ceil"):
        x = writer.apply(node.format.rounding.title(), x)
    x = dialect.quantized(writer, x, Grid(1, node.low, node.high, node.zero_point), "half_even")
    return writer.times(writer.plus(x, node.zero_point), 2.0**-node.format.frac_bits)


def truncate(writer: Writer, node: p.Truncate, x: Value) -> Value:
    steps = units_of(node.result.point - np.array(node.dropped_bits))
    return writer.times(writer.apply("Floor", writer.times(x, 1 / steps)), steps * (node.masks != 0))


def narrow(writer: Writer, dialect: Dialect, node: p.Narrow, x: Value) -> Value:
    unit = units_of(node.sources[0].frac_bits)
    steps, finest = np.ldexp(unit, node.dropped_bits), 2.0**-node.result.point
    nudge, rounding = nudge_for(writer, dialect, node.rounding, steps, unit)
    x = writer.apply("Floor" if rounding == "floor" else "Round", writer.times(writer.plus(x, nudge), 1 / steps))
    x, (lows, highs) = writer.times(x, steps), (ends * finest for ends in (node.lows, node.highs))
    if not node.wraps:
        x = writer.apply("Max", x, writer.constant(x.laid_out(lows)))
        return writer.apply("Min", x, writer.constant(x.laid_out(highs)))
    spans = np.ldexp(finest, np.frexp(node.highs - node.lows)[1])
    laps = writer.apply("Floor", writer.times(writer.plus(x, -lows), 1 / spans))
    return writer.apply("Sub", x, writer.times(laps, spans).name)


def threshold(writer: Writer, node: p.Threshold, x: Value) -> Value:
    """It counts the thresholds that are reached, along a further axis."""
    x = writer.times(writer.channels_last(x), node.directions / units_of(node.sources[0].frac_bits))
    last = writer.constant([-1], np.int64)
    reached = writer.apply("GreaterOrEqual", writer.apply("Unsqueeze", x, last), writer.constant(node.thresholds.T))
    counts = writer.apply("ReduceSum", reached._replace(name=writer.indices(reached)), last, keepdims=0)
    levels = writer.constant(np.ldexp(node.outputs.codes.astype(np.float64), -node.result.point))
    return x._replace(name=writer.node("Gather", levels, counts.name))

"""The STFT, and the operators that exporters follow it with."""

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.framing import Framing
from fxnn.model import operations as ops
from fxnn.model.activations import Curve
from fxnn.model.building.axes import reduced
from fxnn.model.building.builder import Value
from fxnn.model.building.front_end import frames_of
from fxnn.model.sound import Spectrum
from fxnn.readers.onnx.constants import axes_of
from fxnn.readers.onnx.node import Constant, MovesTheBatch, Node, lowers
from fxnn.readers.report import finite_float32

_LEAST = 1e-24  # A logarithm of zero has no code.


@lowers("STFT", onesided=(1,))
def _stft(node: Node, x: Value, step: np.ndarray, window: Constant = None, length: Constant = None) -> Value:
    if node.is_lifted and x.shape[0] != 1:
        raise MovesTheBatch
    steps = x.shape[node.is_lifted :]
    if steps[1:] not in ((), (1,)):
        raise FxnnError("its signal is complex. Give it real samples, as (batch, samples, 1).")
    if window is not None:
        values = finite_float32(window)
    elif length is not None:
        values = np.ones(min(length.item(), steps[0] + 1), np.float32)
    else:
        raise FxnnError("it has neither a window nor a frame length. Export the model again.")
    if length is not None and length.item() != len(values):
        raise FxnnError(f"its window has {len(values):,} values, for frames of {length.item():,}. Export it again.")
    builder, size, stride = node.builder, len(values), step.item()
    framing = Framing(size, stride, (steps[0] - size) // max(stride, 1) + 1)
    x, framing = _with_padding_taken_in(node, x, framing)
    frames = frames_of(builder, builder.reshape(x, (-1, 1), "_signal"), framing)
    bins = builder.part(Spectrum(values, size, gives_power=False), [frames], "", is_inner=False)
    return builder.viewed(bins, (1, *bins.shape)) if node.is_lifted else bins


def _with_padding_taken_in(node: Node, x: Value, framing: Framing) -> tuple[Value, Framing]:
    """A stream has no ends to pad, so the frames must know which steps are the signal's own."""
    layer = x.layer
    while isinstance(layer.operation, ops.Reshape):
        layer = node.builder.source_of(layer)
    if not isinstance(layer.operation, ops.Rearrange):
        return x, framing
    source = node.builder.source_of(layer)
    steps = np.arange(np.prod(source.shape))
    picked = layer.operation.selection.apply(steps.reshape(1, *source.shape), fill=-1).reshape(-1)[: framing.span]
    for reflects in (False, True):
        padded = Framing(framing.size, framing.stride, framing.count, int(np.argmax(picked == 0)), reflects)
        padding = padded.padding((len(steps), 1))
        if padding and np.array_equal(padding.picks[0], picked):
            return Value(source, tuple(range(len(source.shape)))), padded
    return x, framing


@lowers("Log")
def _logarithm(node: Node, x: Value) -> Value:
    if not _follows_a_spectrum(node, x):
        raise FxnnError("this operator is supported only after an STFT. Replace it with supported layers.")
    return node.builder.activation(x, Curve("logarithm", (1, _LEAST)))


@lowers("Pow")
def _power(node: Node, x: Value, exponent: np.ndarray) -> Value:
    if exponent.size > 1 or exponent.item() <= 0:
        raise FxnnError("its exponent must be one number above zero.")
    if exponent.item() == 2:
        return node.builder.merge([x, x], ops.Product())
    if not _follows_a_spectrum(node, x):
        raise FxnnError("only a square is supported, except after an STFT. Replace it with supported layers.")
    return node.builder.activation(x, Curve("power", (float(exponent.item()),)))


@lowers("ReduceL2 ReduceSumSquare", "axes keepdims")
def _norm(node: Node, x: Value, axes: Constant = None) -> Value:
    chosen = axes_of(node.options, axes) or range(len(node.full_shape(x)))
    squares = node.builder.merge([x, x], ops.Product())
    total = reduced(
        node.builder, squares, {node.axis(x, axis) for axis in chosen}, "sum", bool(node.get("keepdims", 1))
    )
    return node.builder.activation(total, Curve("sqrt")) if node.kind == "ReduceL2" else total


def _follows_a_spectrum(node: Node, x: Value) -> bool:
    """Elsewhere its input would have too few bits near zero, where the curve is steep."""
    layer = x.layer
    while layer.inputs and not isinstance(layer.operation, Spectrum):
        layer = node.builder.source_of(layer)
    return bool(layer.inputs)

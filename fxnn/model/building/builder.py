"""Assembles a Model from a reader's calls, which speak in the axes of the user's model.

Transposes are kept pending until a layer needs a layout, so a channels-first model costs
one transpose at each end and none in between.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import Selection, Shape, Window, check_shape, shape_text
from fxnn.model import operations as ops
from fxnn.model.activations import Activation, Curve, Rectifier
from fxnn.model.building.folding import folded
from fxnn.model.building.spelt_out_spectra import with_plain_spectra
from fxnn.model.layer import Layer
from fxnn.model.model import Model, SourceLayer
from fxnn.model.quantizers import ElementFormats, Quantizer

MAX_LAYERS = 5_000


class Codes(NamedTuple):
    """How a constant came quantized."""

    steps: np.ndarray  # Each value is a whole multiple of its own.
    width: int


@dataclass(frozen=True)
class Value:
    """A layer's output, seen with its axes in another order: the user's axis i is the layer's axes[i]."""

    layer: Layer
    axes: Shape

    @property
    def shape(self) -> Shape:
        return tuple(self.layer.shape[axis] for axis in self.axes)

    @property
    def rank(self) -> int:
        return len(self.axes)

    def transposed(self, order: Sequence[int]) -> "Value":
        if sorted(order) != list(range(self.rank)):
            raise FxnnError(f"{list(order)} is no order of the axes of {shape_text(self.shape)}.")
        return Value(self.layer, tuple(self.axes[axis] for axis in order))

    def moved(self, source: int, destination: int) -> "Value":
        order = list(range(self.rank))
        order.insert(destination % self.rank, order.pop(source))
        return self.transposed(order)

    def axis(self, with_batch: int) -> int:
        """Converts an axis number that counts the batch axis."""
        if not 0 < abs(with_batch) <= self.rank:
            raise FxnnError(f"axis={with_batch} is not supported: it is not an axis within one sample.")
        return with_batch - 1 if with_batch > 0 else with_batch + self.rank

    def stored(self, constant: np.ndarray) -> np.ndarray:
        """A constant that broadcasts against this value, in the layer's own axis order."""
        np.broadcast_to(constant, self.shape)
        full_rank = constant.reshape((1,) * (self.rank - constant.ndim) + constant.shape)
        return full_rank.transpose(np.argsort(self.axes))


class Builder:
    def __init__(self) -> None:
        self.call_steps = 0  # As in a Model.
        self.sampling_rate: int | None = None  # Likewise.
        self.stateful: set[str] = set()  # The user's layers that keep their past from one call to the next.
        self.origin = ("", "")  # The name and kind of the user's layer that is being read.
        self._layers: dict[str, Layer] = {}
        self.results: dict[str, Value] = {}  # Of the user's layers, by their names. Readers note them.
        self._views: set[str] = set()  # The reshapings that `viewed` added.
        self._inner_suffix: str | None = None

    @contextmanager
    def inner(self, suffix: str = "") -> Iterator[None]:
        """All that is added meanwhile is an inner part, whose name has this suffix before its own."""
        earlier, self._inner_suffix = self._inner_suffix, suffix
        try:
            yield
        finally:
            self._inner_suffix = earlier

    def input(self, shape: Shape) -> Value:
        return self._append(Layer(self.origin[0], (self.origin,), (), shape, ops.Identity()))

    def linear(self, x: Value, operation: ops.Linear, suffix: str = "", codes: Codes | None = None) -> Value:
        return self._add(operation.quantized(*codes) if codes else operation, [self._settled(x)], suffix)

    def transposed_convolution(
        self,
        x: Value,
        kernel: np.ndarray,
        bias: np.ndarray | None,
        forward: Window,
        lengths: Shape,
        codes: Codes | None = None,
    ) -> Value:
        """`forward` is the convolution that maps a result of `lengths` back to x."""
        check_shape(lengths)
        picks = {}
        for axis, (span, stride, (crop, _)) in enumerate(zip(forward.spans, forward.strides, forward.padding)):
            index, between = np.divmod(np.arange(lengths[axis] + span - 1) - (span - 1 - crop), stride)
            picks[axis] = np.where((between == 0) & (index >= 0) & (index < x.shape[axis]), index, -1).tolist()
        window = replace(Window.whole(forward.size), dilation=forward.dilation)
        spread = Selection.picking(x.shape, picks)
        return self.linear(x, ops.Linear(kernel, bias, kernel.shape[-2], window, spread=spread), codes=codes)

    def scale(self, x: Value, factors: ArrayLike = 1.0, offsets: ArrayLike = 0.0) -> Value:
        """x * factors + offsets, for constants that broadcast against x."""
        factors, offsets = np.asarray(factors), np.asarray(offsets)
        if not (np.isfinite(factors).all() and np.isfinite(offsets).all()):
            raise FxnnError("its scale is not finite. Check for a negative variance or a division by zero.")
        factors, offsets = np.broadcast_arrays(x.stored(factors), x.stored(offsets))
        shape, source = x.layer.shape, x.layer
        varies_by_position = math.prod(factors.shape[:-1]) > 1
        if varies_by_position:
            source = self._add(ops.Reshape((math.prod(shape),)), [source], "_flatten").layer
        extent = shape if varies_by_position else (1,) * (x.rank - 1) + shape[-1:]
        flat = [np.broadcast_to(constant, extent).reshape(-1) for constant in (factors, offsets)]
        result = self._add(ops.Scale.of(*flat), [source]).layer
        if varies_by_position:
            result = self._add(ops.Reshape(shape), [result], "_reshape").layer
        return Value(result, x.axes)

    def normalize(self, x: Value, mean: np.ndarray, variance: np.ndarray, gamma: np.ndarray, beta: np.ndarray) -> Value:
        with np.errstate(all="ignore"):
            factors = gamma / np.sqrt(variance)
            return self.scale(x, factors, beta - mean * factors)

    def activation(self, x: Value, function: Activation) -> Value:
        if isinstance(function, Rectifier) and function.slopes.size > 1:
            slopes = x.stored(function.slopes)
            first = next(axis for axis, length in enumerate(slopes.shape) if length > 1)
            slopes = np.broadcast_to(slopes.reshape(slopes.shape[first:]), x.layer.shape[first:])
            function = replace(function, slopes=slopes.astype(np.float32))
        elif isinstance(function, Rectifier):
            function = replace(function, slopes=function.slopes.astype(np.float32).reshape(1))
        suffix = self._suffix_if_inline(x, function.name)
        return Value(self._add(ops.Identity(), [x.layer], suffix, activation=function).layer, x.axes)

    def quantize(self, x: Value, quantizer: Quantizer, suffix: str = "") -> Value:
        if isinstance(quantizer, ElementFormats):
            quantizer = quantizer.mapped(x.stored)
        suffix = suffix or self._suffix_if_inline(x, "quantizer")
        return Value(self._add(ops.Identity(), [x.layer], suffix, quantizer=quantizer).layer, x.axes)

    def softmax(self, x: Value, axis: int) -> Value:
        suffix = self._suffix_if_inline(x, "softmax")
        return self._add(ops.Softmax(), [self._settled(x.moved(axis, -1))], suffix).moved(-1, axis)

    def log_softmax(self, x: Value, axis: int) -> Value:
        """x - max(x) + log(max(softmax(x))). That probability is at least 1/n, so a table serves for its log."""
        x = x.moved(axis, -1)
        classes, peaks = x.shape[-1], []
        for scores in (x, self._add(ops.Softmax(), [self._settled(x)], "_softmax")):
            column = self._settled(self.reshape(scores, (-1, 1), "_column"))
            peak = self._add(ops.Pool(Window((classes,), (classes,), (1,), ((0, 0),)), True), [column], "_max")
            peaks.append(self.reshape(peak, (*x.shape[:-1], 1), "_peak"))
        logarithm = self.activation(peaks[1], Curve("log", (1 / classes,)))
        return self.merge([x, peaks[0], logarithm], ops.Sum((1, -1, 1))).moved(-1, axis)

    def pool(self, x: Value, window: Window, maximum: bool) -> Value:
        return self._add(ops.Pool(window, maximum), [self._settled(x)])

    def global_pool(self, x: Value, maximum: bool, keep_axes: bool) -> Value:
        pooled = self.pool(x, Window.whole(x.shape[:-1]), maximum)
        return pooled if keep_axes else self.reshape(pooled, x.shape[-1:], "_flatten")

    def merge(self, values: Sequence[Value], operation: ops.Operation) -> Value:
        """An elementwise operation on values of one rank, with broadcasting."""
        shape = np.broadcast_shapes(*(value.shape for value in values))
        axes = max(values, key=lambda value: math.prod(value.shape)).axes
        layers = [self._settled(self.broadcast(value, shape), axes) for value in values]
        return Value(self._add(operation, layers).layer, axes)

    def broadcast(self, x: Value, shape: Shape) -> Value:
        """Repeats it along its axes of length 1."""
        check_shape(shape)
        picks = {axis: [0] * length for axis, length in enumerate(shape) if x.shape[axis] != length}
        return self.pick(x, picks, "_broadcast") if picks else x

    def arithmetic(self, symbol: str, left: Value | np.ndarray, right: Value | np.ndarray) -> Value:
        """One of + - * / on two values, or on a value and a constant."""
        sign = -1 if symbol == "-" else 1
        if isinstance(left, Value) and isinstance(right, Value):
            if symbol != "/" and left.rank == right.rank:
                return self.merge([left, right], ops.Product() if symbol == "*" else ops.Sum((1, sign)))
        elif isinstance(left, Value) and isinstance(right, np.ndarray):
            if symbol in "+-":
                return self.scale(left, offsets=sign * right)
            with np.errstate(divide="ignore"):
                return self.scale(left, right if symbol == "*" else 1 / right)
        elif isinstance(left, np.ndarray) and isinstance(right, Value) and symbol != "/":
            return self.scale(right, left) if symbol == "*" else self.scale(right, sign, left)
        raise FxnnError("dividing by a tensor, or mixing tensors of different ranks, is not supported.")

    def concatenate(self, values: Sequence[Value], axis: int) -> Value:
        axes = values[0].axes
        layers = [self._settled(value, axes) for value in values]
        return Value(self._add(ops.Concatenate(axes[axis]), layers).layer, axes)

    def reshape(self, x: Value, shape: Sequence[int], suffix: str = "") -> Value:
        known = math.prod(length for length in shape if length != -1)
        target = tuple(math.prod(x.shape) // max(known, 1) if length == -1 else length for length in shape)
        return x if target == x.shape else self._add(ops.Reshape(target), [self._settled(x)], suffix)

    def viewed(self, x: Value, shape: Sequence[int]) -> Value:
        """Like reshape. Where only axes of length 1 come or go, a transpose stays pending, and views do not pile up."""
        long_axes = [axis for axis in x.axes if x.layer.shape[axis] > 1]
        long_lengths = [length for length in shape if length != 1]
        if tuple(shape) == x.shape or [x.layer.shape[axis] for axis in long_axes] != long_lengths:
            return self.reshape(x, shape)
        ones = len(shape) - len(long_lengths)
        layer = self.source_of(x.layer) if x.layer.name in self._views else x.layer
        stored = (1,) * ones + tuple(length for length in layer.shape if length > 1)
        if stored != layer.shape:
            layer = self._add(ops.Reshape(stored), [layer], "_view").layer
            self._views.add(layer.name)
        units = iter(range(ones))
        others = (ones + sorted(long_axes).index(axis) for axis in long_axes)
        return Value(layer, tuple(next(units if length == 1 else others) for length in shape))

    def laid_out(self, x: Value) -> Value:
        """The same value, from a layer that has its axes in this order."""
        return Value(self._settled(x), tuple(range(x.rank)))

    def source_of(self, layer: Layer, index: int = 0) -> Layer:
        return self._layers[layer.inputs[index]]

    def pick(self, x: Value, picks: Mapping[int, Sequence[int]], suffix: str = "") -> Value:
        selection = Selection.picking(x.layer.shape, {x.axes[axis]: chosen for axis, chosen in picks.items()})
        return Value(self._add(ops.Rearrange(selection), [x.layer], suffix).layer, x.axes)

    def pad(self, x: Value, pads: Mapping[int, Sequence[int]], suffix: str = "") -> Value:
        """Adds zeros before and after along some axes; negative amounts crop."""
        check_shape(tuple(n + sum(pads.get(axis, ())) for axis, n in enumerate(x.shape)))
        picks: dict[int, Sequence[int]] = {}
        for axis, (before, after) in pads.items():
            picks[axis] = [i if 0 <= i < x.shape[axis] else -1 for i in range(-before, x.shape[axis] + after)]
        return self.pick(x, picks, suffix)

    def repeat(self, x: Value, factors: dict[int, int]) -> Value:
        check_shape(tuple(n * factors.get(axis, 1) for axis, n in enumerate(x.shape)))
        return self.pick(x, {axis: [i // n for i in range(x.shape[axis] * n)] for axis, n in factors.items()})

    def constant(self, x: Value, values: np.ndarray) -> Value:
        """A tensor that is the same for every sample. It is made from x, which only says how many there are."""
        first = self.pick(x, {axis: [0] for axis in range(x.rank)}, "_first")
        linear = ops.Linear(np.zeros((1, values.size), np.float32), values.astype(np.float32).reshape(-1), values.size)
        flat = self.linear(self.reshape(first, (1,), "_first"), linear, "_constant")
        return self.reshape(flat, values.shape, "_constant")

    def part(
        self,
        operation: ops.Operation,
        inputs: Sequence[Value],
        suffix: str,
        activation: Activation | None = None,
        quantizer: Quantizer | None = None,
        is_inner: bool = True,
        is_wide: bool = False,
    ) -> Value:
        """One of the layers that a user's layer is made of, complete as it stands."""
        layers = list(map(self._settled, inputs))
        role = {"is_inner": is_inner, "is_wide": is_wide}
        return self._add(operation, layers, suffix, activation=activation, quantizer=quantizer, **role)

    def feed_back(self, x: Value, state: Value) -> None:
        layer = self._layers[state.layer.name]
        self._layers[layer.name] = replace(layer, operation=ops.State(x.layer.name, layer.shape[-1]))

    def layers_from(self, first: Value) -> list[Layer]:
        """That one's, and all that were added after it."""
        return list(self._layers.values())[list(self._layers).index(first.layer.name) :]

    def named(self, x: Value) -> Value:
        """The result of a user's layer that is made of several, under that layer's own name."""
        return self._add(ops.Reshape(x.shape), [self._settled(x)])

    def matmul(self, left: Value, right: Value, suffix: str = "") -> Value:
        """The product of two tensors, over their last two axes."""
        layer = self._settled(left)
        result = self._add(ops.MatMul(), [layer, self._settled(right.moved(-1, -2))], suffix)
        # The weights of an attention, and its scores, lie between two such products.
        between = [layer]
        while len(between[-1].inputs) == 1 and type(between[-1].operation) is not ops.Linear:
            between.append(self.source_of(between[-1]))
        if isinstance(between[-1].operation, ops.MatMul):
            self._layers |= {each.name: replace(self._layers[each.name], is_inner=True) for each in between}
        return result

    @property
    def layers(self) -> list[Layer]:
        return list(self._layers.values())

    def last_results(self) -> list[str]:
        """The user's layers that have a result, and that no other such layer reads."""
        read = {name for layer in self._layers.values() if layer.owner in self.results for name in layer.inputs}
        ends = {value.layer.name: name for name, value in self.results.items() if value.layer.inputs}
        return [name for layer, name in ends.items() if layer not in read]

    def weights_of(self, name: str) -> list[np.ndarray]:
        linear = self._layers[name].operation if name in self._layers else None
        if not isinstance(linear, ops.Linear):
            return []
        return [part for part in (linear.kernel, linear.bias) if part is not None]

    def model(self, name: str, outputs: Sequence[Value], summary: Sequence[SourceLayer]) -> Model:
        names = []
        for output in outputs:
            self.origin = output.layer.origins[0]
            names.append(self._settled(output).name)
        if not names:
            raise FxnnError("the model has no outputs. Save it after building it.")
        model = Model(name, tuple(map(self._as_called, self._layers.values())), tuple(names), tuple(summary))
        model = replace(model, is_stateful=bool(self.stateful), call_steps=self.call_steps)
        return folded(with_plain_spectra(replace(model, sampling_rate=self.sampling_rate)))

    def _as_called(self, layer: Layer) -> Layer:
        """A stream carries every state on. So one that each call starts anew, for its only step, becomes zeros."""
        is_restarted = self.stateful and layer.owner not in self.stateful
        if not (is_restarted and isinstance(layer.operation, ops.State) and layer.shape[0] == 1):
            return layer
        kernel = np.zeros((self._layers[layer.inputs[0]].shape[-1], layer.shape[-1]), np.float32)
        return replace(layer, operation=ops.Linear(kernel, None, layer.shape[-1]))

    def _suffix_if_inline(self, x: Value, function: str) -> str:
        return f"_{function}" if x.layer.origins[0] == self.origin else ""

    def _settled(self, x: Value, axes: Shape | None = None) -> Layer:
        """A layer that holds x with the given axis map: by default, in the user's order."""
        order = [x.axes[axis] for axis in (np.argsort(axes) if axes else range(x.rank))]
        if order == sorted(order):
            return x.layer
        selection = Selection.transposing(x.layer.shape, order)
        long_axes = [axis for axis in order if x.layer.shape[axis] > 1]
        only_reshapes = long_axes == sorted(long_axes)
        operation = ops.Reshape(selection.output_shape(x.layer.shape)) if only_reshapes else ops.Rearrange(selection)
        return self._add(operation, [x.layer], "_transpose").layer

    def _add(self, operation: ops.Operation, inputs: Sequence[Layer], suffix: str = "", **more: Any) -> Value:
        """`more` are further fields of the layer."""
        shape = operation.output_shape(*(layer.shape for layer in inputs))
        names = tuple(layer.name for layer in inputs)
        if self._inner_suffix is not None:
            suffix, more = self._inner_suffix + suffix, more | {"is_inner": True}
        return self._append(Layer(self.origin[0] + suffix, (self.origin,), names, shape, operation, **more))

    def _append(self, layer: Layer) -> Value:
        """A name that is taken gets a number."""
        check_shape(layer.shape)
        if len(self._layers) >= MAX_LAYERS:
            raise FxnnError(f"the model is past the limit of {MAX_LAYERS:,} layers. Split it.")
        name = layer.name
        count = 1
        while name in self._layers:
            count += 1
            name = f"{layer.name}_{count}"
        self._layers[name] = replace(layer, name=name)
        return Value(self._layers[name], tuple(range(len(layer.shape))))

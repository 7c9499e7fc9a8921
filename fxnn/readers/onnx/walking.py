"""Follows an ONNX graph. Shape arithmetic is done here with numpy, for a batch of one."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from fxnn._support.diagnostics import Option, note
from fxnn._support.errors import FxnnError, warn
from fxnn._support.geometry import Shape
from fxnn.formats.integers import least_width
from fxnn.model.building.axes import users_shape
from fxnn.model.building.builder import Builder, Codes, Value
from fxnn.model.model import SourceLayer
from fxnn.model.operations import Embed
from fxnn.model.quantizers import Grid
from fxnn.readers.lowering_table import Lowering
from fxnn.readers.onnx.constants import ON_CONSTANTS, folded
from fxnn.readers.onnx.lifting import results_of
from fxnn.readers.onnx.node import INTEGER_TYPES, LOWERINGS, Classes, Coded, Lifted, MovesTheBatch, Node, Tokens
from fxnn.readers.onnx.operands import check_operands
from fxnn.readers.onnx.operators.dynamic import DYNAMIC
from fxnn.readers.onnx.operators.quantized import MOVES, ON_CODES, QUANTIZED, Weights, takes_codes
from fxnn.readers.report import MISFITS, NOT_FOLLOWED, OpenInputs, describe

_LOOK_BACK = ("Div", "Where")  # What they may do depends on the nodes before them.
_KEEP_CLASSES = ("Cast", "Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
_MOST_COLOURS = 4


class _Unknown:
    """The output of a node that fxnn cannot run."""


class _UnknownConstant:
    """What follows from the shape of such an output."""


class _Extra:
    """An output that fxnn does not compute, such as the places of a pool's maxima."""


class Walker:
    def __init__(
        self, constants: dict[str, np.ndarray], open_inputs: OpenInputs, float_shapes: Callable[[], dict[str, Shape]]
    ) -> None:
        """`float_shapes` gives those that ONNX can infer. It is asked only once a node has been refused."""
        self.open_inputs, self._float_shapes = open_inputs, cache(float_shapes)
        self.values: dict[str, Any] = {"": None, **constants}
        self.codes: dict[str, Codes] = {}  # Of the constants that came quantized.
        self.grids: dict[str, Grid] = {}  # Of the tensors that the file holds as integers.
        self.builder = Builder()
        self.summary: list[SourceLayer] = []
        self.integer_types: dict[str, str] = {}  # Of the tensors that the file holds as integers.
        self.input_scalings: dict[str, list[Any]] = {}  # The scale and zero point with which each input was read.
        self.batch, self.has_open_batch, self.batch_is_first = 1, False, True

    def add_input(self, name: str, lengths: list[int], has_steps_first: bool) -> None:
        """A length that the file leaves open is zero."""
        self.builder.origin = (name, "InputLayer")
        batch, *sample = [lengths[1], lengths[0], lengths[2]] if has_steps_first else lengths or [0]
        try:
            if not sample:
                raise FxnnError("it has no axis besides the batch. Give each sample one, even of the length 1.")
            time_axes = range(len(sample)) if len(sample) <= 2 else ()
            x = self.builder.input(self.open_inputs.shape_of([length or None for length in sample], time_axes))
        except FxnnError as error:
            self.values[name] = _Unknown
            self.summary.append(SourceLayer(name, "InputLayer", problem=str(error)))
            return
        self.batch, self.has_open_batch = batch or 1, not batch
        self.batch_is_first &= not has_steps_first
        self.values[name] = Lifted(self.builder.viewed(x, (x.shape[0], 1, x.shape[1]))) if has_steps_first else x
        self.summary.append(SourceLayer(name, "InputLayer", x.shape))
        self.builder.results[name] = x

    def put_channels_last(self, name: str) -> None:
        """At once, so that all that is done to an image is done pixel by pixel."""
        x = self.values[name]
        if isinstance(x, Value) and x.rank == 3 and x.shape[0] <= _MOST_COLOURS < x.shape[2]:
            self.values[name] = self.builder.laid_out(x.moved(0, -1)).moved(-1, 0)

    def outputs(self, entries: Any) -> tuple[list[Value], bool]:
        """With whether the file gives only their classes."""
        found = {entry.name: self.values.get(entry.name) for entry in entries}
        classes = {name: result.value for name, result in found.items() if isinstance(result, Classes)}
        if len(classes) == len(found):
            return list(classes.values()), True
        for name in classes:
            cause = f"the output {name!r} is a class, and is left out beside the scores."
            warn(note("class-output-left-out", cause, "For it, use {}.", Option("output", "class")))
        return [self._output(name, result) for name, result in found.items() if name not in classes], False

    def _output(self, name: str, result: Any) -> Value:
        """One sample's part of it."""
        if isinstance(result, Value):
            return result
        if not isinstance(result, Lifted):
            raise FxnnError(
                f"its output {name!r} is a constant, a tensor of integers or truth values, or a node's extra output. "
                "Choose other outputs with --outputs."
            )
        if self.batch > 1:
            raise FxnnError(f"the batch is not the first axis of its output {name!r}. Export it for a batch of one.")
        shape = list(result.value.shape)
        if 1 in shape[1:]:
            del shape[shape.index(1, 1)]
        return self.builder.viewed(result.value, shape)

    def add_node(self, name: str, node: Node, input_names: list[str], output_names: list[str]) -> None:
        if missing := [source for source in input_names if source not in self.values]:
            raise FxnnError(f"layer {name!r} reads {missing[0]!r}, which nothing gives before it. Export it again.")
        inputs = [self.values[source] for source in input_names]
        self.values |= dict.fromkeys(filter(None, output_names), _Unknown)
        unknown = any(item is _Unknown or item is _UnknownConstant for item in inputs)
        takes_tensor = not all(isinstance(item, np.ndarray | None) or item is _UnknownConstant for item in inputs)
        reads_no_values = node.kind == "Shape" or (node.kind == "CastLike" and isinstance(inputs[0], np.ndarray))
        self.builder.origin = (name, node.kind)
        result, problem = None, None
        try:
            if node.kind in ON_CONSTANTS and (reads_no_values or not takes_tensor):
                self.values[output_names[0]] = _UnknownConstant
                if not unknown:
                    self._fold(node, input_names, output_names[0])
                return
            result = self._run(node, input_names, output_names, unknown)
        except FxnnError as error:
            problem = str(error)
        except MISFITS:
            problem = NOT_FOLLOWED
        if isinstance(result, Value) and isinstance(self.values[output_names[0]], Value | Coded):
            self.builder.results[name] = result
        if isinstance(result, np.ndarray | Weights) or (node.kind == "DequantizeLinear" and not problem):
            return
        weights = [item for item in inputs if isinstance(item, np.ndarray) and item.dtype.kind == "f"]
        if node.kind in QUANTIZED:  # Its other constants are scales and zero points.
            weights = self.builder.weights_of(name) if node.kind.endswith(("Conv", "MatMul", "Gemm", "Integer")) else []
        self.summary.append(describe(name, node.kind, getattr(result, "shape", None), weights, problem))

    def _fold(self, node: Node, names: list[str], output: str) -> None:
        inputs = [self._as_array(self.values[name]) for name in names]
        if node.kind == "CastLike" and (integer_type := self.integer_types.get(names[1])):
            inputs[1] = np.zeros((), integer_type)
        self.values[output] = folded(node, *inputs)
        if node.kind == "Clip" and inputs[0].dtype.kind in "iu" and len(inputs) == 3 and all(names):
            low, high = (int(end.item()) for end in inputs[1:])
            self.codes[output] = Codes(np.ones(inputs[0].shape), least_width(low, high, signed=low < 0))
        if node.kind in MOVES - {"Concat"} and (codes := self.codes.get(names[0])):
            self.codes[output] = codes._replace(steps=folded(node, codes.steps, *inputs[1:]))

    def _run(self, node: Node, input_names: list[str], output_names: list[str], only_checks: bool) -> Any:
        """Gives its first result."""
        lowering = QUANTIZED.get(node.kind) or LOWERINGS.get(node.kind)
        if not lowering:
            raise FxnnError("this operator is not supported. Replace it with supported layers.")
        lowering.check(node.options)
        if only_checks:
            self._try_alone(node, lowering, input_names)
            return None
        node.codes = {place: self.codes[source] for place, source in enumerate(input_names) if source in self.codes}
        data = input_names if takes_codes(node) else input_names[:2]
        node.integer_type = next(filter(None, map(self.integer_types.get, data)), "")
        results = self._lowered(node, lowering, input_names)
        for output, each in zip(output_names, results):
            self._keep(output, each)
            self.integer_types[output] = _integer_type(node, self.values[input_names[0]], each)
            self.batch_is_first &= not isinstance(self.values[output], Lifted)
        self.values |= dict.fromkeys(filter(None, output_names[len(results) :]), _Extra)
        first = results[0].value if isinstance(results[0], Coded) else results[0]
        return first.value if isinstance(first, Lifted | Tokens) else first

    def _try_alone(self, node: Node, lowering: Lowering, names: list[str]) -> None:
        """On inputs of its own, so that one refusal can name all that the model needs."""
        alone = replace(node, builder=Builder())
        inputs = [self.values[name] for name in names]
        for place, name in enumerate(names):
            if not isinstance(inputs[place], np.ndarray | None):
                shape = () if inputs[place] is _UnknownConstant else self._float_shapes().get(name, ())
                if len(shape) < 2 or shape[0] not in (0, self.batch) or 0 in shape[1:] or node.kind in _LOOK_BACK:
                    return
                inputs[place] = alone.builder.input(shape[1:])
        with suppress(*MISFITS, MovesTheBatch):
            check_operands(lowering.function, names, inputs)
            results_of(alone, lowering.apply, inputs, batch_is_first=False)

    def _as_array(self, x: Any) -> Any:
        """Zeros in the shape that the file gives a tensor."""
        x = x.value if isinstance(x, Tokens) else x
        if not isinstance(x, Lifted | Value):
            return x
        shape = x.value.shape if isinstance(x, Lifted) else (self.batch, *users_shape(x))
        return np.broadcast_to(np.float32(0), shape)

    def _keep(self, name: str, result: Any) -> None:
        if not name:
            return
        if isinstance(result, Weights):
            self.values[name], self.codes[name] = result
        elif isinstance(result, Coded):
            self.values[name] = result.value
            if result.grid:
                self.grids[name] = result.grid
        else:
            self.values[name] = result

    def _lowered(self, node: Node, lowering: Lowering, names: list[str]) -> list[Any]:
        inputs = [self.values[name] for name in names]
        grids = [self.grids.get(name) for name in names]
        if not any(grid is DYNAMIC for grid in grids):
            self._check_inputs_are_read_alike(node, inputs)
        if node.kind in _KEEP_CLASSES and isinstance(inputs[0], Classes):
            return inputs[:1]
        if takes_codes(node):
            return _taking_codes(node, lowering, names, inputs, grids, self.batch_is_first)
        grid = next(filter(None, grids), None)
        if grid and (node.kind not in ON_CODES or grid is DYNAMIC):
            raise FxnnError(
                "it computes with integer codes, where fxnn only moves, clips or casts those. "
                "Put a DequantizeLinear before it, and a QuantizeLinear after it."
            )
        check_operands(lowering.function, names, inputs)
        if grid and node.kind == "Concat":
            inputs = [_on_one_grid(self.builder, x, own, grid) for x, own in zip(inputs, grids)]
        results = results_of(replace(node, grid=grid), lowering.apply, inputs, self.batch_is_first)
        if not (grid and node.kind in MOVES):
            return results
        return [Coded(_quantized_again(self.builder, x, grid) if node.kind == "Concat" else x, grid) for x in results]

    def _check_inputs_are_read_alike(self, node: Node, operands: list[Any]) -> None:
        """fxnn is given the real values of an input of codes, so those can stand for one thing only."""
        for place, x in enumerate(operands):
            if not isinstance(x, Value) or x.layer.inputs or node.kind in ("Identity", "Transpose"):
                continue
            scale, zero = (*operands[place + 1 :], None, None)[:2] if takes_codes(node) else (None, None)
            scaling: list[Any] = [scale, zero if np.any(zero) else 0]
            if not all(map(np.array_equal, scaling, self.input_scalings.setdefault(x.layer.name, scaling))):
                raise FxnnError(
                    f"it reads the input {x.layer.name!r} at another scale than an earlier layer does. "
                    "Dequantize that input once."
                )


def _taking_codes(
    node: Node, lowering: Lowering, names: list[str], inputs: list[Any], grids: list[Grid | None], batch_is_first: bool
) -> list[Any]:
    def coded(operands: Sequence[Any]) -> list[Any]:
        return [Coded(_value_of(x), grid) if isinstance(x, Value | Lifted) else x for x, grid in zip(operands, grids)]

    for x in coded(inputs):
        if (
            isinstance(x, Coded)
            and not x.grid
            and x.value.layer.inputs
            and not isinstance(x.value.layer.operation, Embed)
        ):
            raise FxnnError("its integers come from no QuantizeLinear, so fxnn cannot follow them. Add one before it.")
    check_operands(lowering.function, names, coded(inputs))
    return results_of(node, lambda own, *operands: lowering.apply(own, *coded(operands)), inputs, batch_is_first)


def _value_of(x: Value | Lifted) -> Value:
    return x.value if isinstance(x, Lifted) else x


def _on_one_grid(builder: Builder, x: Any, own: Grid | None, grid: Grid) -> Any:
    """Joined codes all stand for values on the first part's grid, whatever they stood for before."""
    if isinstance(x, np.ndarray):
        return (x.astype(np.float64) - grid.zero_point) * grid.scale
    if not own:
        raise FxnnError("it joins codes with an input whose scale is not known yet. Dequantize that input first.")
    if (own.scale, own.zero_point) == (grid.scale, grid.zero_point):
        return x
    scaled = builder.scale(_value_of(x), grid.scale / own.scale, (own.zero_point - grid.zero_point) * grid.scale)
    return _quantized_again(builder, Lifted(scaled) if isinstance(x, Lifted) else scaled, grid)


def _quantized_again(builder: Builder, x: Any, grid: Grid) -> Any:
    quantized = builder.quantize(_value_of(x), grid)
    return Lifted(quantized) if isinstance(x, Lifted) else quantized


def _integer_type(node: Node, first_input: Any, result: Any) -> str:
    """Of a node's result. It is empty for floats."""
    if node.kind == "Cast":
        return INTEGER_TYPES.get(node.get("to"), "")
    if isinstance(result, Coded) and result.grid:
        return f"{'int' if result.grid.signed else 'uint'}{result.grid.width}"
    is_embedding = node.kind == "Gather" and isinstance(first_input, np.ndarray)
    return "" if is_embedding or node.kind in QUANTIZED or node.kind.startswith("ai.") else node.integer_type

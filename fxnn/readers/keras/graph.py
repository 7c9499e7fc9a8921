"""Follows the wiring of Sequential, functional and nested Keras models."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import Shape
from fxnn.model.building.builder import MAX_LAYERS, Builder, Value
from fxnn.model.model import SourceLayer
from fxnn.readers.keras.architecture import KerasLayer, KerasModel, sample_shape
from fxnn.readers.keras.call import Call, is_off
from fxnn.readers.keras.layers import apply_layer, check_layer
from fxnn.readers.keras.lowerings import LOWERINGS
from fxnn.readers.report import MISFITS, NOT_FOLLOWED, OpenInputs, Reading, describe, reading_of, with_open_lengths


class _Unknown(NamedTuple):
    """The output of a layer that fxnn cannot run, or of one after it."""

    shape: Shape | None = None


Operand = Value | np.ndarray | _Unknown  # An array is a constant.
_OPERAND_NAMES = ("inputs", "sequences", "x", "y", "b", "x1", "x2", "query", "value", "key", "initial_state")
# What Keras 3 takes by position after a layer's input. Keras 2 stores these by name.
_LATER_ARGUMENTS: dict[str, tuple[str, ...]] = {
    "MultiHeadAttention": ("value", "key", "query_mask", "value_mask", "key_mask", "attention_mask"),
    **dict.fromkeys(("LSTM", "GRU", "SimpleRNN", "RNN", "Bidirectional"), ("initial_state", "mask")),
    **dict.fromkeys(("Attention", "Softmax", "GlobalAveragePooling1D"), ("mask",)),
    "BatchNormalization": ("training", "mask"),
}


class _Reference(NamedTuple):
    layer: str
    node: int
    output: int
    shape: Shape | None = None  # Of one sample, where the file states all of it.


def read_keras(keras: KerasModel, place: str, lengths: Shape = ()) -> Reading:
    walker = _Walker(keras, OpenInputs(lengths))
    outputs = walker.run_model(keras.root, None)
    values = [output for output in outputs if isinstance(output, Value)]
    reading = reading_of(place, keras.root.name, walker.builder, walker.summary, lambda: (values, False))
    return with_open_lengths(partial(read_keras, keras, place), reading, walker.open_inputs)


class _Walker:
    def __init__(self, keras: KerasModel, open_inputs: OpenInputs) -> None:
        self.keras, self.open_inputs = keras, open_inputs
        self.builder = Builder()
        self.summary: list[SourceLayer] = []

    def run_model(self, model: KerasLayer, inputs: list[Operand] | None) -> list[Operand]:
        """Without inputs, the model is the outermost and makes its own."""
        if model.kind != "Sequential":
            return self._run_functional(model, inputs)
        if inputs is None:
            first = next(model.leaves(), model)
            name = first.name if first.kind == "InputLayer" else "input"
            inputs = [self._input(name, {"batch_shape": model.config.get("build_input_shape")} | first.config)]
        for layer in model.children:
            if layer.kind != "InputLayer":
                inputs = self._run_layer(layer, inputs, {})
        return inputs

    def _run_functional(self, model: KerasLayer, inputs: list[Operand] | None) -> list[Operand]:
        layers = {layer.name: layer for layer in model.children}
        calls = {
            (layer.name, index): _arguments(node, layer)
            for layer in model.children
            for index, node in enumerate(layer.inbound_nodes)
        }
        input_names = [reference.layer for reference in _references(model.config["input_layers"])]
        outputs = list(_references(model.config["output_layers"]))
        if inputs is None:
            inputs = [self._input(name, layers[name].config) for name in input_names]
        results = {(name, 0): [value] for name, value in zip(input_names, inputs, strict=True)}

        if self.keras.major_version >= 3:  # Its list of outputs counts a nested model's construction as a call.
            nested = {name for name, layer in layers.items() if layer.is_model and layer.kind != "Sequential"}
            outputs = [item._replace(node=max(item.node - 1, 0)) if item.layer in nested else item for item in outputs]
        skipped = _constructions(layers, [*outputs, *(item for operands, _ in calls.values() for item in operands)])

        def call_of(reference: _Reference) -> tuple[str, int]:
            return reference.layer, reference.node - skipped[reference.layer]

        def resolve(item: _Reference | np.ndarray) -> Operand:
            if not isinstance(item, _Reference):
                return item
            values = results[call_of(item)]
            return _Unknown(item.shape) if isinstance(values[0], _Unknown) else values[item.output]

        needs = {
            key: [call_of(item) for item in operands if isinstance(item, _Reference)]
            for key, (operands, _) in calls.items()
        }
        for key in TopologicalSorter(needs).static_order():
            if key not in results:
                operands, options = calls[key]
                results[key] = self._run_layer(layers[key[0]], [resolve(item) for item in operands], options)
        return [resolve(reference) for reference in outputs]

    def _input(self, name: str, config: dict[str, Any]) -> Operand:
        shape = config.get("batch_input_shape") or config.get("batch_shape")
        if shape is None and config.get("input_dim") and "input_length" not in config:
            shape = [None, config["input_dim"]]
        self.builder.origin = (name, "InputLayer")
        if shape is None and "input_length" in config:
            shape = [None, config["input_length"]]
        try:
            if shape is None:
                raise FxnnError("its shape is not stated. Begin the model with keras.Input, and give that one.")
            value = self.builder.input(self.open_inputs.shape_of(shape[1:], time_axes=[0]) or (1,))
        except FxnnError as error:
            self.summary.append(SourceLayer(name, "InputLayer", problem=str(error)))
            return _Unknown()
        self.summary.append(SourceLayer(name, "InputLayer", value.shape))
        return value

    def _run_layer(self, layer: KerasLayer, operands: list[Operand], options: dict[str, Any]) -> list[Operand]:
        if len(self.summary) > MAX_LAYERS:
            raise FxnnError(f"the model is past the limit of {MAX_LAYERS:,} layer calls. Split it.")
        if layer.is_model and all(is_off(value) for value in options.values()):
            return self.run_model(layer, operands)
        self.builder.origin = (layer.name, layer.kind)
        results: list[Value] = []
        problem, unknown = None, _Unknown()
        try:
            call = check_layer(Call(self.builder, self.keras, layer, options))
            if any(isinstance(operand, _Unknown) for operand in operands):
                unknown = _Unknown(_try_alone(call, operands))
            else:
                results = apply_layer(call, operands)
        except FxnnError as error:
            problem = str(error)
        except (*MISFITS, StopIteration):
            problem = NOT_FOLLOWED
        shape = results[0].shape if results else None
        if results:
            self.builder.results[layer.name] = results[0]
        self.summary.append(describe(layer.name, layer.kind, shape, layer.weights, problem))
        return [*results] or [unknown]


def _try_alone(call: Call, operands: list[Operand]) -> Shape | None:
    """On inputs of its own, so that one refusal can name all that the model needs. Returns its result's shape."""
    stated = call.layer.input_shape if len(operands) == 1 else None
    builder, alone = Builder(), list(operands)
    for place, operand in enumerate(operands):
        if not isinstance(operand, np.ndarray):
            if call.layer.is_operation or not (shape := operand.shape or stated):
                return None
            alone[place] = builder.input(shape)
    with suppress(*MISFITS, StopIteration), warnings.catch_warnings(action="ignore"):
        return apply_layer(replace(call, builder=builder), alone)[0].shape
    return None


def _constructions(layers: dict[str, KerasLayer], operands: list[_Reference | np.ndarray]) -> dict[str, int]:
    """Keras 2 mostly counts a nested model's construction as its first call. Then nothing reads its call 0."""
    references = [item for item in operands if isinstance(item, _Reference)]
    start_at_zero = {item.layer for item in references if item.node == 0}
    return {item.layer: int(layers[item.layer].is_model and item.layer not in start_at_zero) for item in references}


def _is_reference(item: Any) -> bool:
    return isinstance(item, list) and len(item) in (3, 4) and isinstance(item[0], str)


def _references(structure: Any) -> Iterator[_Reference]:
    return (item for item in _operands(structure) if isinstance(item, _Reference))


def _listed_inputs(layer: KerasLayer) -> list[str]:
    inputs = layer.config.get("input_layers") if layer.is_model else None
    return [reference.layer for reference in _references(inputs)] if isinstance(inputs, list) else []


def _operands(structure: Any, names: Sequence[str] = ()) -> Iterator[_Reference | np.ndarray]:
    """The tensors and numbers in any of Keras's nestings. A dict with `names` as keys goes in their order."""
    if _is_reference(structure):
        yield np.array(structure[2], float) if structure[0] == "_CONSTANT_VALUE" else _Reference(*structure[:3])
    elif isinstance(structure, dict) and structure.get("class_name") == "__keras_tensor__":
        layer, node, output = structure["config"]["keras_history"]
        yield _Reference(layer, node, output, sample_shape(structure["config"].get("shape")))
    elif isinstance(structure, dict) and structure.get("class_name") in ("__tensor__", "__numpy__"):
        yield np.array(structure["config"]["value"], float)
    elif isinstance(structure, dict):
        for key in names if set(names) == set(structure) else sorted(structure):
            yield from _operands(structure[key])
    elif isinstance(structure, list):
        for item in structure:
            yield from _operands(item, names)
    elif isinstance(structure, int | float):
        yield np.array(structure, float)


def _arguments(node: Any, layer: KerasLayer) -> tuple[list[_Reference | np.ndarray], dict[str, Any]]:
    """A call's operands, and its other keyword arguments."""
    if isinstance(node, dict) and "args" in node:
        positional = node["args"]
        keywords = dict(node.get("kwargs") or {})
        if layer.kind == "GetItem" and (len(positional) > 1 or "key" in keywords):
            keywords = {"slice_spec": positional[1] if len(positional) > 1 else keywords["key"]}
            positional = positional[:1]
        elif layer.kind in LOWERINGS and not (layer.is_operation or layer.is_custom):
            names = _LATER_ARGUMENTS.get(layer.kind, ())
            names += tuple(f"argument_{number + 1}" for number in range(len(names) + 1, len(positional)))
            keywords |= dict(zip(names, positional[1:]))
            positional = positional[:1]
    else:
        positional, first = node, node
        while first and not _is_reference(first):
            first = next(iter(first.values())) if isinstance(first, dict) else first[0]
        keywords = dict(first[3] or {}) if len(first) == 4 else {}
    for key in keywords.keys() & {"x", "y", "b"}:  # Keras 2 writes a constant array as nested lists of numbers.
        if isinstance(keywords[key], list) and not any(_references(keywords[key])):
            keywords[key] = {"class_name": "__numpy__", "config": {"value": keywords[key]}}
    if not keywords.get("training"):
        keywords.pop("training", None)
    named = [keywords.pop(key) for key in _OPERAND_NAMES if key in keywords]
    return list(_operands([positional, named], _listed_inputs(layer))), keywords

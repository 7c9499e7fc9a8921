"""Gathers a network's constants into memories, a package and a manifest."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.identifiers import comment_text, distinct_identifiers, identifier
from fxnn._support.publishing import MODEL
from fxnn._support.version import VERSION
from fxnn.exporters import layout, operations
from fxnn.exporters.layout import Grid, Placed
from fxnn.exporters.memory import Memory, Package, Section
from fxnn.exporters.options import Options
from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph, layer_constants
from fxnn.graph.tensor import Parameter, Tensor
from fxnn.model.operations import Linear
from fxnn.network.formats_id import formats_id
from fxnn.network.quantized import QuantizedNetwork

# Endings that are also the end of a longer one, and so could make two layers' names meet.
_SUFFIXES = (
    "_shift", "_bias_shift", "_sum_shift", "_index_shift", "_inner_shift", "_accumulator_shift", "_class_shift",
    "_cap", "_slope_cap", "_scale", "_input_scale", "_log_shift",
    *(f"_{kind}{index}_shift" for kind in ("term", "part") for index in range(16)),
)  # fmt: skip
_RESCALE_NAMES = ("multipliers", "addend", "product_shift", "zero_point", "low", "high")
_RESCALE_SUFFIXES = (
    *(f"_{name}" for name in (*_RESCALE_NAMES, "output_zero_point", "last_shift", "last_cap")),
    *(f"_part{index}_{name}" for index in range(16) for name in (*_RESCALE_NAMES, "cap")),
)


@dataclass(frozen=True, eq=False)
class Contents:
    package: Package
    vectors: Package | None
    manifest: dict[str, Any]


def gather(
    network: QuantizedNetwork, options: Options, traces: dict[str, np.ndarray] | None, own_name: str | None
) -> Contents:
    graph = network.graph
    title = comment_text(network.model.name)
    name = own_name or identifier(network.model.name, "model")
    prefixes = {layer: f"{name}_{each}" if own_name else each for layer, each in layer_identifiers(network).items()}
    constants: dict[str, dict[str, Any]] = {}
    sections, steps = [], []
    numbers = {node.result: number for number, node in enumerate(graph.nodes)}
    for layer, nodes in graph.layers.items():
        prefix, memories = prefixes[layer], []
        for index, node in enumerate(nodes):
            own = f"{prefix}_{operations.part_prefix(nodes, index)}".removesuffix("_")
            for key, entry, placed in _place_constants(node, own, options):
                constants[f"{own}_{key}"] = {"layer": layer, "name": key} | entry | _parts(placed)
                memories += [part.memory for part in placed]
            steps.append(_operation_entry(graph, node, own, numbers))
        named = {f"{prefix}_{key}": value for key, value in operations.named_numbers(nodes).items()}
        sections.append(Section(comment_text(f"{layer}: {operations.summary(nodes)}"), named, tuple(memories)))
    if options.single_image:
        sections = _with_one_image(f"{name}_image", sections, constants)
    if options.pad_depth:
        sections = [replace(s, memories=tuple(map(layout.padded_to_power_of_two, s.memories))) for s in sections]

    comments = (
        f"Parameters of {title}, written by fxnn {VERSION}.",
        "A code c with f fraction bits stands for c / 2^f. A layer adds its bias to the sum of",
        "products, shifts right by its shift, and rounds and saturates as its comment says.",
        *operations.weight_comments(network),
        *operations.cell_comments(network),
        *operations.input_comments(network),
    )
    vectors = None
    if traces:
        vectors = Package(
            f"{name}_vectors", (f"Test vectors of {title}.",), _vectors(network, traces, options, constants, prefixes)
        )
    manifest: dict[str, Any] = {
        "model": network.model.name,
        MODEL: _digest(layer.operation.kernel for layer in network.model.layers if isinstance(layer.operation, Linear)),
        "constants_sha256": _digest(constant.codes for _, constant in layer_constants(graph.nodes)),
        "formats_id": formats_id(network),
        "preprocessing": operations.preprocessing(network),
        "input_contract": network.contract.to_dict(),
        "inputs": [numbers[node.result] for node in graph.inputs],
        "outputs": [numbers[tensor] for tensor in graph.outputs],
        "operations": steps,
        "constants": constants,
    }
    if graph.loops:
        manifest["loops"] = operations.loop_entries(network)
    return Contents(Package(f"{name}_params", comments, tuple(sections), manifest["formats_id"]), vectors, manifest)


def _operation_entry(graph: Graph, node: p.Primitive, prefix: str, numbers: dict[Tensor, int]) -> dict[str, Any]:
    entry = {
        "op": node.op,
        "layer": node.layer,
        "inputs": [numbers[source] for source in node.sources],
        "result": operations.tensor_entry(node.result),
        **node.attributes(),
    }
    if isinstance(node, p.State):
        entry["next"] = numbers[graph.loops[node].states[node]]
    # A shift's memory is named after its role, but the operation always calls it `shift`.
    is_shift = isinstance(node, p.Requantize)
    entry["constants"] = {"shift" if is_shift else key: f"{prefix}_{key}" for key in node.constants()}
    return entry


def _digest(arrays: Iterable[np.ndarray]) -> str:
    hashed = hashlib.sha256()
    for array in arrays:
        hashed.update(np.ascontiguousarray(array).data)
    return hashed.hexdigest()


def layer_identifiers(network: QuantizedNetwork) -> dict[str, str]:
    suffixes = _SUFFIXES + _RESCALE_SUFFIXES if network.model.is_quantized else _SUFFIXES
    return distinct_identifiers(network.graph.layers, suffixes)


def _entry(parameter: Parameter, options: Options) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "shape": parameter.codes.shape,
        "order": options.order,
        "format": parameter.format_text,
    }
    if parameter.floats is not None:
        return entry
    frac_bits = parameter.frac_bits if len(set(parameter.frac_bits)) > 1 else parameter.frac_bits[0]
    if parameter.system:
        entry["sign_magnitude"] = True
    if parameter.is_odd:
        entry["odd"] = True
    return entry | {"width": parameter.stored_width, "signed": parameter.signed, "frac_bits": frac_bits}


def _parts(placed: list[Placed]) -> dict[str, Any]:
    return {"parts": [{"memory": part.memory.name, "address": 0} | part.layout for part in placed]}


def _place_constants(
    node: p.Primitive, prefix: str, options: Options
) -> list[tuple[str, dict[str, Any], list[Placed]]]:
    found = node.constants()
    neurons = node.result.shape[-1]
    results: list[tuple[str, dict[str, Any], list[Placed]]] = []
    joins_bias = options.bias_as_weight and "bias" in found
    for key, parameter in found.items():
        entry = _entry(parameter, options)
        name = f"{prefix}_{key}"
        shape = parameter.codes.shape
        if key == "bias" and joins_bias:
            results.append((key, entry | {"last_input_of": f"{prefix}_weights"}, []))
        elif key == "weights" and isinstance(node, p.WeightedSum):
            grid = Grid.of(parameter, neurons, options, node.transposed)
            by_neuron = not (node.transposed and options.order == "keras")
            if not by_neuron and (joins_bias or options.banks != 1):
                raise FxnnError(
                    f"layer {node.layer!r}: in Keras's order, a transposed kernel has no column for each neuron. "
                    "Use --order neuron."
                )
            if not by_neuron:
                grid = _flat(grid, parameter)
            if joins_bias:
                grid = grid.with_row(Grid.of(found["bias"], neurons, options))
            as_array = shape if options.order == "keras" and not joins_bias else None
            results.append((key, entry, layout.place(name, grid, options, by_neuron, as_array)))
        else:
            is_by_element = isinstance(node, p.Threshold | p.Narrow) or (key == "multipliers" and shape == (1,))
            by_neuron = key not in ("table", "slopes") and not (is_by_element or isinstance(node, p.Embed))
            grid = Grid.of(parameter, parameter.codes.size, options)
            results.append((key, entry, layout.place(name, grid, options, by_neuron, shape)))
    return results


def _flat(grid: Grid, parameter: Parameter) -> Grid:
    """A transposed kernel as one row, in the order that Keras stores it."""

    def stored(matrix: np.ndarray) -> np.ndarray:
        return matrix.reshape(parameter.codes.swapaxes(-1, -2).shape).swapaxes(-1, -2).reshape(1, -1)

    return replace(grid, codes=stored(grid.codes), reals=None if grid.reals is None else stored(grid.reals))


def _with_one_image(name: str, sections: list[Section], constants: dict[str, dict[str, Any]]) -> list[Section]:
    memories: list[Memory] = [memory for section in sections for memory in section.memories]
    if not memories:
        return sections
    image, addresses = layout.one_image(name, memories)
    for constant in constants.values():
        for part in constant["parts"]:
            part |= {"memory": name, "address": addresses[part["memory"]]}
    mapped = []
    for section in sections:
        numbers = dict(section.numbers)
        for memory in section.memories:
            numbers |= {f"{memory.name}_address": addresses[memory.name]} | memory.sizes
        mapped.append(Section(section.comment, numbers))
    return [*mapped, Section("The memory image", memories=(image,))]


def _vectors(
    network: QuantizedNetwork,
    traces: dict[str, np.ndarray],
    options: Options,
    constants: dict[str, Any],
    prefixes: dict[str, str],
) -> tuple[Section, ...]:
    sections = []
    for layer, codes in traces.items():
        tensor = network.graph.layer_results[layer]
        name = f"{prefixes[layer]}_vectors"
        parameter = Parameter(codes, tensor.width, tensor.signed, tensor.frac_bits)
        placed = layout.place(name, Grid.of(parameter, tensor.size, options), options, False, codes.shape)
        constants[name] = (
            {"layer": layer, "name": "vectors"} | _entry(parameter, options) | {"order": "keras"} | _parts(placed)
        )
        sections.append(Section(comment_text(f"After {layer}, sample after sample"), memories=(placed[0].memory,)))
    return tuple(sections)

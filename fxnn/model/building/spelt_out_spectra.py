"""Finds the power, the filter bank and the logarithm that a model spells out after its STFT, and makes each one step.

Exporters write them in many ways, and most of those would need very wide tensors in between. So the layers are run on
trial values. A layer that gives some function of each bin's power, in any layout, becomes that function.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fxnn._support.geometry import Selection
from fxnn.model import operations as ops
from fxnn.model.activations import Curve, SampledCurve
from fxnn.model.building.folding import without_unread_layers
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.model.sound import Spectrum, Transform

# From silence to loud 24-bit integers. Between points this close, a straight line is within 3e-5 of a logarithm.
POWERS = np.concatenate([[0], np.geomspace(1e-24, 1e24, 8191)])


class _Found(NamedTuple):
    """A layer that gives a function of each element of an earlier one."""

    layer: Layer
    values: np.ndarray  # For the `POWERS`.
    is_transposed: bool


def with_plain_spectra(model: Model) -> Model:
    for name in [layer.name for layer in model.layers if isinstance(layer.operation, Spectrum) and not layer.is_inner]:
        spectrum = model.by_name[name]
        assert isinstance(spectrum.operation, Spectrum)
        if not (found := _last_function_of(model, spectrum, _is_complex(spectrum))):
            continue
        operation = replace(spectrum.operation, gives_power=True)
        power = replace(spectrum, operation=operation, shape=spectrum.shape[:2], activation=_curve_of(found.values))
        model = _with_bank(model, power, found) or _replaced(model, [power], found)
    return model


def _is_complex(layer: Layer) -> bool:
    return isinstance(layer.operation, Spectrum) and not layer.operation.gives_power


def _with_bank(model: Model, power: Layer, found: _Found) -> Model | None:
    """A filter bank is a dense layer with no weight below zero, whose sums a curve follows."""
    readers = model.consumers[found.layer.name]
    linear = readers[0].operation if len(readers) == 1 else None
    if type(linear) is not ops.Linear or linear.window or linear.groups > 1 or linear.steps is not None:
        return None
    is_on_bins = not found.is_transposed and len(linear.matrix) == power.shape[-1]
    has_bias = linear.bias is not None and linear.bias.any()
    if not is_on_bins or has_bias or linear.matrix.min() < 0 or found.values.min() < 0:
        return None
    after = _last_function_of(model, readers[0], is_complex=False)
    if not after or np.allclose(after.values, POWERS * after.values[-1] / POWERS[-1] + after.values[0], atol=0):
        return None
    wide = replace(power, is_inner=True, is_wide=True)
    shape = (power.shape[0], linear.channels)
    bank = replace(readers[0], inputs=(power.name,), shape=shape, operation=Transform(linear.matrix))
    return _replaced(model, [wide, replace(bank, activation=_curve_of(after.values))], after)


def _last_function_of(model: Model, root: Layer, is_complex: bool) -> _Found | None:
    """Each power comes at two places at least, with two phases, and must give the same result at all of them."""
    random = np.random.default_rng(0)
    rows_and_columns = root.shape[:2] if is_complex else (int(np.prod(root.shape[:-1])), root.shape[-1])
    size = rows_and_columns[0] * rows_and_columns[1]
    samples = -(-2 * len(POWERS) // size)
    numbers = random.permutation(np.arange(samples * size) % len(POWERS)).reshape(samples, *rows_and_columns)
    trial = POWERS[numbers]
    if is_complex:
        phases = random.uniform(0, 2 * np.pi, trial.shape)
        trial = np.sqrt(trial)[..., None] * np.stack([np.cos(phases), np.sin(phases)], axis=-1)
    last = None
    for layer, results in _results_from(model, root, root.finished(trial.reshape(samples, *root.shape))):
        for is_transposed in (False, True) if results.size == numbers.size else ():
            order = (numbers.swapaxes(1, 2) if is_transposed else numbers).reshape(-1)
            values = np.empty(len(POWERS))
            values[order] = results.reshape(-1)
            if np.isfinite(values).all() and np.allclose(values[order], results.reshape(-1), rtol=1e-5, atol=0):
                last = _Found(layer, values, is_transposed)
                break
    return last if last and _needs_only(model, root, last.layer) else None


def _results_from(model: Model, root: Layer, values: np.ndarray) -> Iterator[tuple[Layer, np.ndarray]]:
    """Of the root, and the layers that follow from it alone, up to any weights, states or quantizers."""
    known = {root.name: values}
    yield root, values
    for layer in model.layers:
        ends_here = type(layer.operation) in (ops.Linear, ops.State) or layer.quantizer or layer.is_inner
        if layer.inputs and known.keys() >= set(layer.inputs) and not ends_here:
            with np.errstate(all="ignore"):
                known[layer.name] = layer.finished(layer.operation(*map(known.__getitem__, layer.inputs)))
            yield layer, known[layer.name]


def _needs_only(model: Model, root: Layer, end: Layer) -> bool:
    """Whether nothing else reads the root or the layers between, so that the root can change."""
    between = {end.name}
    for layer in reversed(model.layers):
        if layer.name in between and layer is not root:
            between |= set(layer.inputs)
    inner = between - {end.name}
    readers = {reader.name for name in inner for reader in model.consumers[name]}
    return readers <= between and inner.isdisjoint(model.outputs)


def _curve_of(values: np.ndarray) -> Curve | SampledCurve | None:
    with np.errstate(all="ignore"):
        exponent = round(float(np.log(values[-1]) / np.log(POWERS[-1])), 6)
        is_power = exponent > 0 and np.allclose(values, POWERS**exponent, rtol=1e-4, atol=0)
    if is_power:
        return None if exponent == 1 else Curve("power", (exponent,))
    return SampledCurve("curve", POWERS, values)


def _replaced(model: Model, parts: list[Layer], found: _Found) -> Model:
    """The parts take their namesakes' places, and the layer that was found only lays the last one's result out."""
    last, end = parts[-1], found.layer
    changed = {part.name: [part] for part in parts}
    source = last.name
    moves: list[Layer] = []
    if found.is_transposed:
        selection = Selection.transposing(last.shape, (1, 0))
        source = f"{last.name}_transposed"
        moves.append(Layer(source, end.origins, (last.name,), last.shape[::-1], ops.Rearrange(selection)))
    if end.name != last.name:
        changed[end.name] = [*moves, Layer(end.name, end.origins, (source,), end.shape, ops.Reshape(end.shape))]
    elif end.shape != last.shape:
        return model
    layers = (each for layer in model.layers for each in changed.get(layer.name, [layer]))
    return without_unread_layers(replace(model, layers=tuple(layers)))

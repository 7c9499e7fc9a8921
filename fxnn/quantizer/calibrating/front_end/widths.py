"""The ranges and widths of a front end. Its ranges hold any sound, and the samples say how fine its FFT must be."""

import bisect
import math
from dataclasses import replace
from typing import Any

import numpy as np

from fxnn.config.settings import LEAST_INPUT_BITS, Settings
from fxnn.data.dataset import Dataset
from fxnn.engine.program import run_nodes
from fxnn.formats.notations import FormatRequest
from fxnn.graph.tensor import MAX_OPERAND_WIDTH, Tensor
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.model.sound import Spectrum, Transform
from fxnn.plan.lowering import LoweredLayer
from fxnn.quantizer.calibrating.front_end.plans import spectrum_plan
from fxnn.quantizer.calibrating.ranges import holding_format
from fxnn.quantizer.calibrating.statistics.inner_bits import results_after, span_of
from fxnn.quantizer.calibrating.statistics.intervals import extremes_in
from fxnn.quantizer.calibrating.statistics.samples import Calibration, Observed, holding
from fxnn.quantizer.calibrating.statistics.sound_probes import extreme_sounds, full_scale_for

_SOUND_BITS = 16
_LEAST_CEPSTRUM_BITS = 12  # Its first coefficient has many times the range of the others.
_MOST_FEATURE_BITS = 24
_WORD_BITS = range(16, MAX_OPERAND_WIDTH + 1)
_WORD_BITS_WITHOUT_DATA = 27
_MOST_SAMPLES = 48
_JUST_BELOW = 1 - 2.0**-15  # The greatest code of a signed format lies below its full scale.


def for_front_end(
    model: Model, settings: dict[str, Settings], calibration: Calibration | None
) -> tuple[dict[str, Settings], Calibration]:
    """Returns the settings with the widths of the front end's parts, and the calibration with their ranges."""
    settings, calibration = dict(settings), calibration or Calibration({})
    full_scales = {layer.name: _full_scale(layer, settings[layer.name], calibration) for layer in model.sound_inputs}
    seen, calibration = calibration.layers, _holding_any_sound(model, full_scales, calibration)
    for name, full_scale in full_scales.items():
        settings[name] = _for_sound(settings[name], full_scale)
    for layer in (each for each in model.sound_layers if each.inputs):
        settings[layer.name] = _keeping_sound(settings[layer.name])
    least = _LEAST_CEPSTRUM_BITS if any(map(_is_cepstrum, model.front_end_layers)) else LEAST_INPUT_BITS
    for layer in model.front_end_layers:
        own = settings[layer.name]
        if not (own.activations.complete or "activations" in own.specific):
            width = max(own.activations.width, least)
            if layer.name in seen and not layer.is_inner:
                width = _with_headroom(width, seen[layer.name], calibration.layers[layer.name])
            settings[layer.name] = replace(own, activations=replace(own.activations, width=width))
    for layer in model.front_end_layers:
        own = settings[layer.name]
        if isinstance(layer.operation, Spectrum) and "accumulator" not in own.specific:
            bits = _word_bits(model, layer, settings, calibration)
            settings[layer.name] = replace(own, accumulator=FormatRequest(bits))
    return settings, calibration


def _with_headroom(width: int, seen: Observed, held: Observed) -> int:
    """Features with no logarithm lie far below a full-scale tone's, and need further bits to keep their step."""
    more = math.floor(math.log2(span_of(held.after) / span_of(seen.after)))
    return max(min(width + more, _MOST_FEATURE_BITS), width) if more > 1 else width


def _is_cepstrum(layer: Layer) -> bool:
    return isinstance(layer.operation, Transform) and not layer.is_inner and layer.operation.matrix.min() < 0


def _full_scale(layer: Layer, own: Settings, calibration: Calibration) -> float:
    if own.input_range:
        return 2.0 ** math.ceil(math.log2(max(map(abs, own.input_range))))
    seen = calibration.layers.get(layer.name)
    return full_scale_for(max(-seen.after.low.min(), seen.after.high.max()) if seen else 1)


def _for_sound(own: Settings, full_scale: float) -> Settings:
    """Its codes are a WAV file's or a microphone's, however few bits the network has."""
    if own.input_request.complete or own.is_raw:
        return own
    width = own.input.width if own.input else _SOUND_BITS
    request = FormatRequest(width, width - 1 - int(math.log2(full_scale)), True, "half_up", "saturate")
    return replace(own, input=request, encoding="shared")


def _keeping_sound(own: Settings) -> Settings:
    """Of a gain or a filter before the front end. With further bits, its rounding stays below the sound's own."""

    def widened(key: str, request: FormatRequest, bits: int) -> FormatRequest:
        return request if request.complete or key in own.specific or request.width >= bits else FormatRequest(bits)

    activations = widened("activations", own.activations, _SOUND_BITS + 4)
    return replace(own, activations=activations, weights=widened("weights", own.weights, _SOUND_BITS), method="nearest")


def _holding_any_sound(model: Model, full_scales: dict[str, float], calibration: Calibration) -> Calibration:
    def reach() -> dict[str, Any]:
        sounds = [extreme_sounds(each.shape) * full_scales.get(each.name, 0) * _JUST_BELOW for each in model.inputs]
        return extremes_in(model, Dataset(tuple(sounds), tuple(model.input_shapes)))

    found = calibration.once(("extreme sounds", *full_scales.items()), reach)
    layers = found | calibration.layers
    parts = [*(each for each in model.sound_layers if each.inputs), *model.front_end_layers]
    layers |= {each.name: holding(layers[each.name], found[each.name]) for each in parts}
    return replace(calibration, layers=layers)


def _word_bits(model: Model, layer: Layer, settings: dict[str, Settings], calibration: Calibration) -> int:
    """The fewest with which the FFT adds no more noise to the features than their own rounding does."""
    if calibration.data is None:
        return _WORD_BITS_WITHOUT_DATA
    ends = sorted(results_after(model, layer)) if layer.is_inner else [layer.name]
    steps = [span_of(calibration.layers[name].after) * 2.0 ** -settings[name].activations.width for name in ends]

    def is_enough(bits: int) -> bool:
        noises = calibration.once((layer.name, bits), lambda: _noises(model, layer, calibration, bits, ends))
        return all(noise <= step / math.sqrt(12) for noise, step in zip(noises, steps))

    return _WORD_BITS[bisect.bisect_left(_WORD_BITS[:-1], True, key=is_enough)]


def _noises(model: Model, layer: Layer, calibration: Calibration, bits: int, ends: list[str]) -> list[float]:
    """What an FFT with words of so many bits adds to each of the `ends`, as a root mean square."""
    assert calibration.data and isinstance(layer.operation, Spectrum)
    some = calibration.data.split(min(_MOST_SAMPLES, 4 * model.batch_size), seed=0)[0]
    batch = next(some.batches(len(some)))
    frames, *clean = model.run(batch, to=[layer.inputs[0], *ends])
    seen = calibration.layers[layer.inputs[0]].after
    reach = _JUST_BELOW * 2.0 ** math.ceil(math.log2(max(-seen.low.min(), seen.high.max())))
    format = holding_format(FormatRequest(_SOUND_BITS, signed=True), -reach, reach)
    format = replace(format, width=format.width + 8, frac_bits=format.frac_bits + 8)
    source = Tensor.in_format(frames.shape[1:], format)
    lowered = LoweredLayer(layer, spectrum_plan(layer.operation, source, bits), [source])
    (codes,) = run_nodes(lowered.nodes, {source: format.encode(frames)}, [lowered.result])
    noisy = model.run(batch, {layer.name: layer.finished(lowered.result.values(codes, np.float32))}, to=ends)
    return [float(np.sqrt(np.mean(np.square(ours - theirs)))) for ours, theirs in zip(noisy, clean)]

"""From a float model and settings to a quantized network."""

import numpy as np

from fxnn._support.diagnostics import Diagnostic, note
from fxnn._support.errors import FxnnError
from fxnn.config.resolving import resolve
from fxnn.config.scopes import Config
from fxnn.config.settings import Settings
from fxnn.data.dataset import Dataset
from fxnn.model.comparing import in_earlier_kinds
from fxnn.model.model import Model
from fxnn.model.quantizers import ElementFormats
from fxnn.model.unrounding import unrounded
from fxnn.network.quantized import QuantizedNetwork
from fxnn.quantizer.agreeing import check_settings_agree
from fxnn.quantizer.calibrating.pixel_scale import pixel_scaling
from fxnn.quantizer.calibrating.refitting import refit
from fxnn.quantizer.calibrating.reuse import ChosenLayers
from fxnn.quantizer.calibrating.sequence import Widths, calibrated_plan
from fxnn.quantizer.calibrating.statistics.probes import InputRanges
from fxnn.quantizer.calibrating.statistics.samples import Calibration, calibrate
from fxnn.quantizer.calibrating.tokens import embeddings_of
from fxnn.quantizer.importing.deciding import overriding_settings, undefined_layer
from fxnn.quantizer.importing.sequence import imported_plan
from fxnn.quantizer.pixels import clipping_doubts, with_pixel_outputs
from fxnn.readers.loading import LAYER_TYPES

_OF_ACTIVATIONS = {"activations", "rounding", "overflow", "curves"}


def for_requantizing(model: Model, reason: str) -> tuple[Model, tuple[Diagnostic, ...]]:
    """The float model to quantize, and the note that is due if its file was quantized already."""
    cause = (
        f"the model came quantized, but {reason}, so it is requantized from its weights' values. The results are "
        "not the file's own integers."
    )
    is_due = model.is_quantized or model.keeps_weights
    return (unrounded(model), (note("requantized", cause),)) if is_due else (model, ())


def as_configured(model: Model, config: Config, has_like: bool = False) -> tuple[Model, tuple[Diagnostic, ...]]:
    """As `for_requantizing`, but a model stays quantized unless something asks for other integers than its own."""
    if has_like:
        return for_requantizing(model, "it is to have the formats of another network")
    if not (model.is_quantized or model.keeps_weights):
        return model, ()
    keys, name = overriding_settings(model, config, settings_of(config, model)), undefined_layer(model)
    reason = (
        f"the settings give `{'`, `'.join(keys)}`" if keys else f"it does not define the integers inside layer {name!r}"
    )
    is_open = name or (keys and not model.has_quantized_activations)
    if (is_open or model.keeps_weights) and model.has_quantized_weights and _OF_ACTIVATIONS.issuperset(keys):
        cause = f"the model came quantized, but {reason}. fxnn keeps its weights, and calibrates its activations."
        return unrounded(model, keeps_weights=True), (note("weights-kept", cause),) * model.is_quantized
    return for_requantizing(model, reason) if keys or name else (model, ())


def needs_samples(model: Model, config: Config) -> bool:
    if not model.is_quantized:
        return True
    settings = settings_of(config, model)
    return any(own.is_raw for own in settings.values()) or bool(imported_plan(model, settings, None)[0].calibrated)


def settings_of(config: Config, model: Model) -> dict[str, Settings]:
    return resolve(config, model, LAYER_TYPES)


def output_kind(model: Model, config: Config) -> str:
    return settings_of(config, model)[model.outputs[0]].output


def input_ranges(model: Model, config: Config) -> InputRanges:
    """Tokens have no range to fill."""
    settings, tokens = settings_of(config, model), embeddings_of(model)
    return tuple(None if layer.name in tokens else settings[layer.name].input_range for layer in model.inputs)


def calibrate_for(model: Model, config: Config, data: Dataset, seed: int) -> Calibration:
    return calibrate(model, output_kind(model, config), data, seed, input_ranges(model, config))


def build_network(
    model: Model,
    config: Config,
    calibration: Calibration | None,
    earlier: ChosenLayers | None = None,
    widths: Widths | None = None,
) -> QuantizedNetwork:
    settings = settings_of(config, model)
    if model.is_quantized:
        plan, diagnostics = imported_plan(model, settings, calibration)
    else:
        plan, diagnostics = calibrated_plan(model, settings, calibration, earlier, widths)
    if (first := settings[model.inputs[0].name]).pixel_bits:
        scaling = pixel_scaling(calibration.data if calibration else None, 0, first)
        plan = with_pixel_outputs(plan, first.pixel_bits, *scaling)
        diagnostics += tuple(clipping_doubts(plan, calibration)) if calibration else ()
    multipliers = tuple(
        (name, own.multipliers, "multipliers" in own.specific) for name, own in settings.items() if own.multipliers
    )
    if not multipliers and any(isinstance(layer.quantizer, ElementFormats) for layer in model.layers):
        # Such a model was trained for a design with every weight wired in.
        multipliers = tuple((layer.name, "full", False) for layer in model.layers)
    fingerprints = calibration.fingerprints if calibration else np.zeros(0, np.uint64)
    carries_states = bool(calibration and calibration.data and calibration.data.states)
    return QuantizedNetwork(plan, diagnostics, fingerprints, carries_states=carries_states, multipliers=multipliers)


def network_like(
    model: Model, old: QuantizedNetwork, config: Config, data: Dataset | None, seed: int
) -> QuantizedNetwork:
    """The settings may repeat those of the `old` network, but cannot change it."""
    if old.model.is_quantized:
        raise FxnnError(
            "the earlier network has a quantized file's own integers, to which no other model can be fitted. "
            "Leave out --like; fxnn verify --reload tells whether the new .fxnn file suits the design."
        )
    settings, ranges = settings_of(config, model), input_ranges(model, config)
    model = in_earlier_kinds(model, old.model)
    calibration = None
    if data is not None and all(own.method == "compensated" for own in settings.values()):
        calibration = calibrate(model, old.output, data, seed, ranges)
    network = refit(model, old, calibration)
    check_settings_agree(network, config, settings)
    return network

"""From a float model and settings to a quantized network."""

from dataclasses import replace
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.config.idle import idle_setting_notes
from fxnn.config.levels import Config, as_config
from fxnn.config.resolving import resolve
from fxnn.config.settings import Settings, parse_setting
from fxnn.data.dataset import Dataset
from fxnn.formats.fixed import Fixed
from fxnn.formats.notations import FormatRequest, parse_format
from fxnn.formats.symmetric import SYMMETRIC
from fxnn.graph import primitives as p
from fxnn.model.heads import for_output
from fxnn.model.model import Model
from fxnn.model.operations import Linear
from fxnn.model.quantizers import ElementFormats
from fxnn.model.unrounding import unrounded
from fxnn.network.integer import IntegerNetwork
from fxnn.network.network import Network
from fxnn.quantizer.choosing.calibrating.samples import Calibration, calibrate
from fxnn.quantizer.choosing.calibrating.wild import InputRanges
from fxnn.quantizer.choosing.free_widths import free_layers
from fxnn.quantizer.choosing.refitting import refit
from fxnn.quantizer.choosing.reuse import ChosenLayers
from fxnn.quantizer.choosing.sequence import choose, last_layers
from fxnn.quantizer.keeping.deciding import overriding_settings, undefined_layer
from fxnn.quantizer.keeping.sequence import keep
from fxnn.quantizer.lowering.network import lower
from fxnn.readers.loading import LAYER_TYPES, load_model


def float_model_of(source: Any) -> Model:
    return source.model if isinstance(source, Network) else load_model(source)


def anew(model: Model, reason: str) -> tuple[Model, tuple[str, ...]]:
    """The float model to quantize, and the remark that is due if its file was quantized already."""
    remark = (
        f"the model came quantized, but {reason}, so it is quantized anew from its weights' values. The results are "
        "not the file's own integers."
    )
    return (unrounded(model), (remark,)) if model.is_quantized else (model, ())


def as_configured(model: Model, config: Config, has_like: bool = False) -> tuple[Model, tuple[str, ...]]:
    """As `anew`, but a model stays quantized unless something asks for other integers than its own."""
    model.check_is_neural()
    if has_like:
        return anew(model, "it is to have the formats of another network")
    if model.is_quantized and (name := undefined_layer(model)):
        return anew(model, f"it does not define the integers inside layer {name!r}")
    keys = overriding_settings(model, config, settings_of(config, model)) if model.is_quantized else []
    return anew(model, f"the settings give `{'`, `'.join(keys)}`") if keys else (model, ())


def needs_samples(model: Model, config: Config) -> bool:
    if not model.is_quantized:
        return True
    settings = settings_of(config, model)
    return any(own.encoding == "raw" for own in settings.values()) or bool(keep(model, settings, None).calibrated)


def with_arguments(
    config: Any,
    bits: int | None = None,
    weight_bits: int | str | None = None,
    activation_bits: int | None = None,
    precision: str | Fixed | None = None,
    raw_input: bool = False,
    **settings: Any,
) -> Config:
    settings |= {"encoding": "raw"} if raw_input else {}
    widths = {"bits": bits, "weight_bits": weight_bits, "activation_bits": activation_bits}
    for name, width in widths.items():
        named = list(SYMMETRIC) * (name == "weight_bits")
        if width is not None and str(width) not in (*map(str, range(1, 33)), *named):
            others = "".join(f", or {each}" for each in named)
            raise FxnnError(f"{name} is a whole number from 1 to 32{others}, not {width!r}.")
        if width is not None and precision is not None:
            raise FxnnError(f"precision sets every width, so it cannot go with {name}. Give one or the other.")
    if precision is not None:
        if not isinstance(parse_format(precision), Fixed):
            raise FxnnError(f"precision is a fixed-point format. Give {precision} in a configuration.")
        settings |= dict.fromkeys(("input", "weights", "bias", "activations"), precision)
    elif weights := weight_bits or bits:
        settings["weights"] = weights if weights in SYMMETRIC else int(weights)
    if activations := activation_bits or bits:
        settings["activations"] = int(activations)
    chosen = as_config(config)
    for key, value in settings.items():
        if value is not None:
            parse_setting(key, value)
            chosen.model[key] = value
    return chosen


def settings_of(config: Config, model: Model) -> dict[str, Settings]:
    return resolve(config, model, LAYER_TYPES)


def output_kind(model: Model, config: Config) -> str:
    return settings_of(config, model)[model.outputs[0]].output


def input_ranges(model: Model, config: Config) -> InputRanges:
    settings = settings_of(config, model)
    return tuple(settings[layer.name].input_range for layer in model.inputs)


def calibrate_for(model: Model, config: Config, data: Dataset, seed: int) -> Calibration:
    return calibrate(model, output_kind(model, config), data, seed, input_ranges(model, config))


def build_network(
    model: Model, config: Config, calibration: Calibration | None, earlier: ChosenLayers | None = None
) -> IntegerNetwork:
    settings = settings_of(config, model)
    plan = keep(model, settings, calibration) if model.is_quantized else choose(model, settings, calibration, earlier)
    gains = tuple((name, layer.gains) for name, layer in plan.layers.items() if layer.gains is not None)
    multipliers = tuple(
        (name, own.multipliers, "multipliers" in own.specific) for name, own in settings.items() if own.multipliers
    )
    if not multipliers and any(isinstance(layer.quantizer, ElementFormats) for layer in model.layers):
        # Such a model was trained for a design with every weight wired in.
        multipliers = tuple((layer.name, "full", False) for layer in model.layers)
    fingerprints = calibration.fingerprints if calibration else np.zeros(0, np.uint64)
    notes = (*idle_setting_notes(config, model), *plan.notes)
    network = IntegerNetwork(model, lower(model, plan), plan.output, notes, fingerprints, gains, multipliers)
    prices = tuple((name, own.lut_price) for name, own in plan.layers.items() if own.lut_price)
    return replace(network, lut_prices=prices, remarks=tuple(plan.remarks), calibrated=plan.calibrated)


def network_like(model: Model, old: IntegerNetwork, config: Config, data: Dataset | None, seed: int) -> IntegerNetwork:
    """The settings may repeat those of the `old` network, but cannot change it."""
    if old.model.is_quantized:
        raise FxnnError(
            "the earlier network has a quantized file's own integers, to which no other model can be fitted. "
            "Leave out --like; fxnn verify --reload tells whether the new .fxnn file suits the design."
        )
    model = replace(model, keeps_log_softmax=old.model.keeps_log_softmax)
    settings = settings_of(config, model)
    is_fitted = all(own.method == "compensated" for own in settings.values())
    calibration = (
        calibrate(model, old.output, data, seed, input_ranges(model, config))
        if data is not None and is_fitted
        else None
    )
    network = refit(model, old, calibration)
    for layer in model.layers:
        own, nodes = settings[layer.name], network.graph.layers.get(layer.name, [])
        found: dict[str, Any] = {"output": network.output}
        if type(layer.operation) is Linear and (dots := [node for node in nodes if isinstance(node, p.Dot)]):
            found["weights"] = dots[0].weights.levels or dots[0].weights.width
            if layer.name not in last_layers(for_output(model, network.output)):
                found["activations"] = nodes[-1].result.width
            if layer.name in free_layers(model) and "activations" not in own.specific:
                found.pop("activations", None)
        if not layer.inputs and own.encoding == "raw":
            found["encoding"] = "raw" if getattr(network.encodings.get(layer.name), "is_raw", False) else "not raw"
        for key in found.keys() & {*config.model, *own.specific}:
            wanted = getattr(own, key)
            wanted = (wanted.levels or wanted.width) if isinstance(wanted, FormatRequest) else wanted
            if wanted != found[key]:
                raise FxnnError(
                    f"layer {layer.name!r}: the earlier network's `{key}` is {found[key]}, and the settings ask "
                    f"for {wanted}. Leave out that setting, or --like."
                )
    return network

"""Chooses for the layers in order, running the calibration samples through each, so that the next can be fitted."""

from dataclasses import replace

import numpy as np

from fxnn._support.errors import located
from fxnn.config.settings import Settings
from fxnn.data.dataset import Dataset, joined
from fxnn.engine.program import run_nodes
from fxnn.graph import primitives as p
from fxnn.graph.tensor import Tensor
from fxnn.model import operations as ops
from fxnn.model.decoding import decoding
from fxnn.model.heads import for_output
from fxnn.model.model import Layer, Model
from fxnn.model.quantizers import ElementFormats
from fxnn.quantizer.choosing.activations import choose_activation
from fxnn.quantizer.choosing.calibrating.intervals import without_data
from fxnn.quantizer.choosing.calibrating.samples import Calibration
from fxnn.quantizer.choosing.encoding import choose_encodings, encoded_calibration
from fxnn.quantizer.choosing.equalization import plan_gains
from fxnn.quantizer.choosing.linear import check_exact_accumulator
from fxnn.quantizer.choosing.operations import choose_operation
from fxnn.quantizer.choosing.pricing.market import markets_of
from fxnn.quantizer.choosing.pricing.narrowing import narrowed, without_unread_channels
from fxnn.quantizer.choosing.raw_input import choose_raw_inputs
from fxnn.quantizer.choosing.stage import Stage
from fxnn.quantizer.converting.activations import limits_of
from fxnn.quantizer.converting.chain import Chain
from fxnn.quantizer.converting.grids import NO_LIMITS
from fxnn.quantizer.converting.staircases import at_most, onto_elements
from fxnn.quantizer.lowering.activations import lower_activation
from fxnn.quantizer.lowering.emitter import Emitter
from fxnn.quantizer.lowering.operations import lower_operation
from fxnn.quantizer.plan import Conversions, LayerPlan, Plan


def choose(model: Model, settings: dict[str, Settings], calibration: Calibration | None) -> Plan:
    """A calibration is of the model as `for_output` gives it."""
    output = settings[model.outputs[0]].output
    model, notes = for_output(model, output), list[str]()
    if calibration is None:
        calibration, notes = without_data(model, settings)
    raw, settings = choose_raw_inputs(model, settings, calibration)
    encodings = raw | choose_encodings(model, settings, calibration)
    calibration = encoded_calibration(model, encodings, calibration)
    model = decoding(model, encodings)
    notes += calibration.notes
    last, data = last_layers(model), calibration.data
    fitted = [layer for layer in model.layers if _is_fitted(layer, settings[layer.name])]
    runs = data is not None and bool(fitted)
    planned = plan_gains(model, settings, calibration) if runs else {}
    markets = markets_of(model, settings, calibration)

    layers: dict[str, LayerPlan] = {}
    results: dict[str, Tensor] = {}
    codes: dict[str, np.ndarray] = {}
    for layer in model.layers:
        gains = planned.get(layer.name)
        stage = Stage(
            layer,
            settings[layer.name],
            calibration.layers[layer.name],
            [results[name] for name in layer.inputs],
            is_last=layer.name in last,
            source_codes=[codes[name] for name in layer.inputs if runs],
            source_gains=[layers[name].gains for name in layer.inputs],
            gains=gains.values if gains else None,
            may_adjust_gains=bool(gains and gains.adjustable),
            market=markets.get(layer.name),
        )
        out = Emitter(layer, stage.sources)
        with located(f"layer {layer.name!r}"):
            layers[layer.name], results[layer.name] = _choose_layer(stage, out)
        layers[layer.name] = replace(layers[layer.name], encoding=encodings.get(layer.name))
        notes += [f"layer {layer.name!r}: {note}" for note in stage.notes]
        if data is not None and runs:
            codes[layer.name] = sample_codes(
                model, data, layer, out.nodes, dict(zip(stage.sources, stage.source_codes))
            )
            for name in set(layer.inputs):
                if model.consumers[name][-1] is layer:
                    del codes[name]
            runs = layer is not fitted[-1]
    return Plan(without_unread_channels(model, layers), output, notes)


def _is_fitted(layer: Layer, settings: Settings) -> bool:
    return isinstance(layer.operation, ops.Linear) and bool(settings.is_fitted or settings.weights.system)


def _choose_layer(stage: Stage, out: Emitter) -> tuple[LayerPlan, Tensor]:
    """Each half is lowered as soon as it is chosen, since the next choice depends on its result."""
    plan = narrowed(stage, choose_operation(stage))
    exact = lower_operation(out, plan)
    check_exact_accumulator(stage, exact)
    plan = replace(choose_activation(stage, plan, exact), gains=stage.gains)
    if isinstance(formats := stage.layer.quantizer, ElementFormats):
        plan = replace(plan, after=_onto_elements(stage, formats, exact))
    plan = replace(plan, lut_price=stage.market.price) if stage.market else plan
    return plan, lower_activation(out, plan, exact)


def _onto_elements(stage: Stage, formats: ElementFormats, exact: Tensor) -> Conversions:
    """The formats that the model was trained with, cut to the width that is asked for."""
    limits = limits_of(stage.layer.activation) or NO_LIMITS
    return onto_elements(Chain.of(exact), at_most(formats, stage.activations.width), limits).conversions


def sample_codes(
    model: Model, data: Dataset, layer: Layer, nodes: list[p.Primitive], sources: dict[Tensor, np.ndarray]
) -> np.ndarray:
    """A layer's result for the calibration samples, from the codes of its sources."""
    if not nodes:
        return next(iter(sources.values()))
    if isinstance(first := nodes[0], p.Input):
        index = model.inputs.index(layer)
        codes = joined(([first.format.encode(x[index])] for x in data.batches(64)), len(data))
        return sample_codes(model, data, layer, nodes[1:], {first.result: codes})
    return run_nodes(nodes, sources)


def last_layers(model: Model) -> set[str]:
    last = set(model.outputs)
    for layer in reversed(model.layers):
        passes_on = ops.only_moves_values(layer.operation) or isinstance(layer.operation, ops.Softmax)
        if layer.name in last and passes_on:
            last.update(layer.inputs)
    return last

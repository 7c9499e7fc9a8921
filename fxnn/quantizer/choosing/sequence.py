"""Chooses for the layers in order, running the calibration samples through each, so that the next can be fitted."""

from dataclasses import replace
from functools import partial
from hashlib import sha256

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
from fxnn.quantizer.choosing.equalization import plan_gains
from fxnn.quantizer.choosing.free_widths import with_free_widths
from fxnn.quantizer.choosing.inputs.encoding import choose_encodings, encoded_calibration
from fxnn.quantizer.choosing.inputs.raw_input import choose_raw_inputs
from fxnn.quantizer.choosing.linear import check_exact_accumulator
from fxnn.quantizer.choosing.operations import choose_operation
from fxnn.quantizer.choosing.pricing.market import markets_of
from fxnn.quantizer.choosing.pricing.narrowing import narrowed, without_unread_channels
from fxnn.quantizer.choosing.reuse import Chosen, ChosenLayers
from fxnn.quantizer.choosing.stage import Stage
from fxnn.quantizer.converting.activations import limits_of
from fxnn.quantizer.converting.chain import Chain
from fxnn.quantizer.converting.grids import NO_LIMITS
from fxnn.quantizer.converting.staircases import at_most, onto_elements
from fxnn.quantizer.lowering.activations import lower_activation
from fxnn.quantizer.lowering.emitter import Emitter
from fxnn.quantizer.lowering.operations import lower_operation
from fxnn.quantizer.plan import Conversions, LayerPlan, Plan


def choose(
    model: Model, settings: dict[str, Settings], calibration: Calibration | None, earlier: ChosenLayers | None = None
) -> Plan:
    """A calibration is of the model as `for_output` gives it."""
    output = settings[model.outputs[0]].output
    before_softmax = {layer.name for layer in model.layers if _gives_logits(model, layer)}
    model, notes = for_output(model, output), list[str]()
    if calibration is None:
        calibration, notes = without_data(model, settings)
    raw, settings = choose_raw_inputs(model, with_free_widths(model, settings), calibration)
    encodings = raw | choose_encodings(model, settings, calibration)
    calibration = encoded_calibration(model, encodings, calibration)
    model = decoding(model, encodings)
    notes += calibration.notes
    last, data = last_layers(model), calibration.data
    fitted = [layer for layer in model.layers if _is_fitted(layer, settings[layer.name])] if data else []
    running = model.layers[: model.layers.index(fitted[-1]) + 1] if fitted else ()
    planned = plan_gains(model, settings, calibration) if fitted else {}
    markets = markets_of(model, settings, calibration)

    decoded = {name: encoding.to_dict() for name, encoding in encodings.items()}
    done: dict[str, Chosen] = {}
    keys: dict[str, bytes] = {}
    for layer in model.layers:
        gains, sources = planned.get(layer.name), [done[name] for name in layer.inputs]
        stage = Stage(
            layer,
            settings[layer.name],
            calibration.layers[layer.name],
            [source.result for source in sources],
            is_last=layer.name in last,
            source_codes=[source.codes for source in sources if layer in running and source.codes is not None],
            source_gains=[source.plan.gains for source in sources],
            gains=gains.values if gains else None,
            may_adjust_gains=bool(gains and gains.adjustable),
            gives_logits=layer.name in before_softmax,
            market=markets.get(layer.name),
        )
        work = partial(_chosen, stage, model, data if layer in running else None)
        # A market looks at later layers too. Otherwise this is all that a layer's choice depends on.
        facts = layer.name, stage.settings, layer in running, gains and gains.values.tobytes(), decoded
        keys[layer.name] = sha256(repr((facts, [keys[name] for name in layer.inputs])).encode()).digest()
        done[layer.name] = earlier.get(keys[layer.name], work) if earlier and not markets else work()
        notes += [f"layer {layer.name!r}: {note}" for note in done[layer.name].notes]
        for name in layer.inputs:
            if model.consumers[name][-1] is layer:
                done[name] = done[name]._replace(codes=None)
    layers = {name: replace(chosen.plan, encoding=encodings.get(name)) for name, chosen in done.items()}
    return Plan(without_unread_channels(model, layers), output, notes)


def _chosen(stage: Stage, model: Model, data: Dataset | None) -> Chosen:
    out = Emitter(stage.layer, stage.sources)
    with located(f"layer {stage.layer.name!r}"):
        plan, result = _choose_layer(stage, out)
    sources = dict(zip(stage.sources, stage.source_codes))
    return Chosen(
        plan, result, stage.notes, sample_codes(model, data, stage.layer, out.nodes, sources) if data else None
    )


def _gives_logits(model: Model, layer: Layer) -> bool:
    readers = model.consumers[layer.name]
    return not layer.activation and len(readers) == 1 and isinstance(readers[0].operation, ops.Softmax)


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

"""Chooses for the layers in order, running the calibration samples through each, so that the next can be fitted."""

from dataclasses import replace
from functools import partial
from hashlib import sha256

from fxnn._support.errors import located
from fxnn.config.settings import Settings
from fxnn.engine.program import run_nodes
from fxnn.formats.fixed import Fixed
from fxnn.graph.tensor import Tensor
from fxnn.model import operations as ops
from fxnn.model.decoding import decoding
from fxnn.model.heads import for_output, is_in_log_softmax
from fxnn.model.layer import Layer
from fxnn.model.loops import Loop
from fxnn.model.model import Model
from fxnn.model.quantizers import ElementFormats
from fxnn.quantizer.choosing.activations import choose_activation
from fxnn.quantizer.choosing.calibrating.codes import sample_codes
from fxnn.quantizer.choosing.calibrating.inner_bits import with_inner_bits
from fxnn.quantizer.choosing.calibrating.intervals import without_data
from fxnn.quantizer.choosing.calibrating.samples import Calibration
from fxnn.quantizer.choosing.equalization import plan_gains
from fxnn.quantizer.choosing.free_widths import with_free_widths
from fxnn.quantizer.choosing.inputs.encoding import choose_encodings, encoded_calibration
from fxnn.quantizer.choosing.inputs.raw_input import choose_raw_inputs
from fxnn.quantizer.choosing.inputs.tokens import with_token_inputs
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
    settings = with_token_inputs(model, settings)
    if calibration is None:
        calibration, notes = without_data(model, settings)
    raw, settings = choose_raw_inputs(model, with_free_widths(model, settings), calibration)
    encodings = raw | choose_encodings(model, settings, calibration)
    calibration = encoded_calibration(model, encodings, calibration)
    model = decoding(model, encodings)
    notes += calibration.notes
    settings = with_inner_bits(model, settings, calibration)
    last, data = last_layers(model), calibration.data
    fitted = [layer for layer in model.layers if _is_fitted(layer, settings[layer.name])] if data else []
    running = _running(model, fitted)
    planned = plan_gains(model, settings, calibration) if fitted else {}
    markets = markets_of(model, settings, calibration)

    decoded = {name: encoding.to_dict() for name, encoding in encodings.items()}
    done: dict[str, Chosen] = {}
    keys: dict[str, bytes] = {}
    formats = _state_formats(model, settings, calibration, last)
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
            format=formats.get(layer.name),
            market=markets.get(layer.name),
        )
        work = partial(_chosen, stage, model, calibration if layer in running else None)
        # A market looks at later layers too. Otherwise this is all that a layer's choice depends on.
        facts = layer.name, stage.settings, stage.format, layer in running, gains and gains.values.tobytes(), decoded
        keys[layer.name] = sha256(repr((facts, [keys[name] for name in layer.inputs])).encode()).digest()
        done[layer.name] = earlier.get(keys[layer.name], work) if earlier and not markets else work()
        notes += [f"layer {layer.name!r}: {note}" for note in done[layer.name].notes]
        read = layer.inputs
        if loop := model.loops.get(layer.name):
            if layer is not loop.layers[-1]:
                continue
            if fitted and model.layers.index(fitted[-1]) > model.layers.index(layer):
                done |= _after_running(loop, done)
            keys |= dict.fromkeys(loop.states.values(), keys[layer.name])
            read = tuple(name for part in loop.layers for name in part.inputs)
        for name in read:
            if model.consumers[name][-1] in (loop.layers if loop else [layer]):
                done[name] = done[name]._replace(codes=None)
    layers = {name: replace(chosen.plan, encoding=encodings.get(name)) for name, chosen in done.items()}
    return Plan(without_unread_channels(model, layers), output, notes)


def _running(model: Model, fitted: list[Layer]) -> set[Layer]:
    """The layers whose codes are wanted. In a loop, those are only the ones that lead to its own weights."""
    wanted = set(fitted)
    for layer in reversed(model.layers[: model.layers.index(fitted[-1]) + 1] if fitted else ()):
        loop = model.loops.get(layer.name)
        if not loop or any(reader in wanted and reader in loop.layers for reader in model.consumers[layer.name]):
            wanted.add(layer)
    return wanted


def _state_formats(
    model: Model, settings: dict[str, Settings], calibration: Calibration, last: set[str]
) -> dict[str, Fixed]:
    """A state is read before the layer that it comes from is chosen, so the format of both is settled first."""
    formats: dict[str, Fixed] = {}
    for state, name in (pair for loop in set(model.loops.values()) for pair in loop.states.items()):
        stage = Stage(
            model.by_name[name], settings[name], calibration.layers[name], [], name in last, [], [], None, False
        )
        formats[state] = formats[name] = stage.result_format()
    return formats


def _after_running(loop: Loop, done: dict[str, Chosen]) -> dict[str, Chosen]:
    """What is fed back, with the codes that the finished loop gives."""
    results, nodes = {name: done[name].result for name in loop.feeds}, []
    for layer in loop.layers:
        out, plan = Emitter(layer, [results[name] for name in layer.inputs]), done[layer.name].plan
        results[layer.name] = lower_activation(out, plan, lower_operation(out, plan))
        nodes += out.nodes
    given = {results[name]: codes for name in loop.feeds if (codes := done[name].codes) is not None}
    names = list(loop.states.values())
    found = run_nodes(nodes, given, [results[name] for name in names])
    return {name: done[name]._replace(codes=codes) for name, codes in zip(names, found)}


def _chosen(stage: Stage, model: Model, calibration: Calibration | None) -> Chosen:
    out = Emitter(stage.layer, stage.sources)
    with located(f"layer {stage.layer.name!r}"):
        plan, result = _choose_layer(stage, out)
    sources = dict(zip(stage.sources, stage.source_codes))
    codes = sample_codes(model, calibration, stage.layer, out.nodes, sources) if calibration else None
    return Chosen(plan, result, stage.notes, codes)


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


def last_layers(model: Model) -> set[str]:
    last = set(model.outputs)
    for layer in reversed(model.layers):
        passes_on = ops.only_moves_values(layer.operation) or isinstance(layer.operation, ops.Softmax)
        passes_on |= is_in_log_softmax(model, layer)
        if layer.name in last and passes_on and not isinstance(layer.operation, ops.State):
            last.update(layer.inputs)
    return last

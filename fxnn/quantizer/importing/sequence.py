"""Plans the layers in order, and says what the file left open."""

from dataclasses import replace

from fxnn._support.diagnostics import Diagnostic, Option, doubt, note
from fxnn._support.errors import FxnnError, first_few, located
from fxnn.config.settings import Settings
from fxnn.formats.notations import FormatRequest
from fxnn.graph.primitives import Lookup, Requantize
from fxnn.graph.tensor import Tensor
from fxnn.model.heads import for_output
from fxnn.model.model import Model
from fxnn.model.operations import Frames, State, only_moves_values
from fxnn.model.quantizers import Grid
from fxnn.model.sound import Spectrum, Transform
from fxnn.plan.layer_plan import Conversion, LayerPlan
from fxnn.plan.lowering import LoweredLayer
from fxnn.plan.plan import Plan
from fxnn.quantizer.calibrating.front_end.widths import for_front_end
from fxnn.quantizer.calibrating.reuse import Chosen
from fxnn.quantizer.calibrating.sequence import chosen_for
from fxnn.quantizer.calibrating.stage import Stage
from fxnn.quantizer.calibrating.statistics.samples import Calibration
from fxnn.quantizer.conversions.activations import INDEX_BITS
from fxnn.quantizer.conversions.chain import Chain
from fxnn.quantizer.conversions.grids import format_of
from fxnn.quantizer.importing.idle import without_idle_elements
from fxnn.quantizer.importing.inputs import plan_input
from fxnn.quantizer.importing.operations import plan_operation
from fxnn.quantizer.importing.results import finished
from fxnn.quantizer.importing.site import Site

_MOST_NAMED = 4
_FEATURE_BITS = 12


def imported_plan(
    model: Model, settings: dict[str, Settings], calibration: Calibration | None
) -> tuple[Plan, tuple[Diagnostic, ...]]:
    whole, output = model, settings[model.outputs[0]].output
    model, sites = for_output(model, output), []
    layers: dict[str, LayerPlan] = {}
    results: dict[str, Tensor] = {}
    for name, chosen in _front_end(model, settings, calibration).items():
        layers[name], results[name] = chosen.plan, chosen.result
    for layer in (each for each in without_idle_elements(model) if each.name not in layers):
        sites.append(Site(model, layer, settings[layer.name], [results[name] for name in layer.inputs], calibration))
        with located(f"layer {layer.name!r}"):
            layers[layer.name], results[layer.name] = _plan_layer(sites[-1])
    calibrated = {site.layer.name: results[site.layer.name].described for site in sites if site.has_open_result}
    rounded = {site.layer.name: f"{site.request('weights').width} bits" for site in sites if site.has_open_weights}
    rough = {site.layer.name: f"{1 << INDEX_BITS} entries" for site in sites if site.has_rough_table}
    said = []
    if rounded:
        cause = f"the file leaves the weights of {_listed(rounded)} in float, so fxnn rounded them."
        said.append(note("float-weights", cause))
    if rough:
        cause = f"the activation of {_listed(rough)} is a table with fewer entries than inputs, and so not exact."
        said.append(note("rough-table", cause))
    if calibrated and calibration:
        said.append(
            note("float-parts", f"the file leaves {_listed(calibrated)} in float, so only that was calibrated.")
        )
    elif calibrated:
        cause = (
            f"the file leaves {_listed(calibrated)} in float, and there is no calibration data to choose formats by."
        )
        remedy = "Values that those do not hold are clipped. Give samples with {}, or an input's range with {}."
        said.append(doubt("uncalibrated-parts", cause, remedy, Option("data"), Option("input_range")))
    return Plan(whole, layers, output, tuple(calibrated), approximates=bool(rounded or rough)), tuple(said)


def _front_end(model: Model, settings: dict[str, Settings], calibration: Calibration | None) -> dict[str, Chosen]:
    """No file says how to round in a front end, so it is planned as a float model's is, with fine features."""
    if not model.front_end_layers:
        return {}
    parts = [*model.sound_layers, *model.front_end_layers]
    fine = FormatRequest(_FEATURE_BITS)
    open_widths = (each.name for each in model.front_end_layers if "activations" not in settings[each.name].specific)
    settings = settings | {name: replace(settings[name], activations=fine, method="nearest") for name in open_widths}
    settings, calibration = for_front_end(model, settings, calibration)
    last = max(map(model.layers.index, parts))
    done: dict[str, Chosen] = {}
    for layer in model.layers[: last + 1]:
        is_float = not layer.quantizer and done.keys() >= set(layer.inputs)
        if is_float and (layer in parts or (layer.inputs and only_moves_values(layer.operation))):
            sources = [done[name].result for name in layer.inputs]
            stage = Stage(layer, settings[layer.name], calibration.layers[layer.name], sources, is_last=False)
            stage.source_equalization = [None] * len(sources)
            done[layer.name] = chosen_for(stage, model, None)
        elif layer in model.sound_inputs or isinstance(layer.operation, Frames | Spectrum | Transform):
            raise FxnnError(
                f"layer {layer.name!r}: it takes sound that the file has quantized or scaled. Give the float model."
            )
    return done


def _plan_layer(site: Site) -> tuple[LayerPlan, Tensor]:
    operation = site.layer.operation
    if not site.sources or isinstance(operation, State):
        plan = _plan_state(site, operation) if isinstance(operation, State) else plan_input(site)
        return plan, LoweredLayer(site.layer, plan, site.sources).result
    plan, factors, offsets = plan_operation(site)
    lowered = LoweredLayer(site.layer, plan, site.sources)
    exact = lowered.result
    after = finished(site, Chain.of(exact, factors, offsets)).conversions
    # Other weights, loaded at run time, must not change the format of the layer's result or of a table's index.
    if plan.products and len(exact.frac_bits) == 1 and (not after or after[0].primitive is Lookup):
        after = (Conversion(Requantize, format=exact.format), *after)
    lowered.extend(after)
    return plan.then(*after), lowered.result


def _plan_state(site: Site, state: State) -> LayerPlan:
    grid = site.model.by_name[state.of].quantizer
    assert isinstance(grid, Grid)
    format, meaning = format_of(grid)
    return LayerPlan(format=format, meaning=meaning)


def _listed(formats: dict[str, str]) -> str:
    named = [f"{name!r} ({format})" for name, format in formats.items()]
    return first_few(named, _MOST_NAMED)

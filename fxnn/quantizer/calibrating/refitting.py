"""Quantizes a retrained model like an earlier network: only weights and biases change, so they can be reloaded."""

from dataclasses import replace

import numpy as np

from fxnn._support.diagnostics import Diagnostic, Option, doubt
from fxnn._support.errors import FxnnError, located
from fxnn.config.settings import Settings
from fxnn.formats.fixed import Fixed
from fxnn.formats.integers import code_range
from fxnn.formats.notations import FormatRequest
from fxnn.graph import primitives as p
from fxnn.graph.tensor import Parameter
from fxnn.model import operations as ops
from fxnn.model.comparing import check_same_architecture
from fxnn.model.decoding import decoding
from fxnn.model.heads import for_output, output_layers
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.network.quantized import QuantizedNetwork
from fxnn.network.verdict import Verdict
from fxnn.plan.layer_plan import LayerPlan
from fxnn.plan.lowering import LoweredLayer
from fxnn.plan.plan import Plan
from fxnn.quantizer.calibrating.equalization_groups import is_only_writer, passed_on
from fxnn.quantizer.calibrating.input_encoding import encoded_calibration
from fxnn.quantizer.calibrating.reuse import Chosen
from fxnn.quantizer.calibrating.rounding.fitting import fit_linear
from fxnn.quantizer.calibrating.rounding.scales import Scales
from fxnn.quantizer.calibrating.rounding.shift_add import shift_add_like
from fxnn.quantizer.calibrating.stage import Stage
from fxnn.quantizer.calibrating.statistics.codes import after_running, sample_codes
from fxnn.quantizer.calibrating.statistics.samples import Calibration

_HARMLESS_CLIPPING = 0.02  # The share of a layer's weights.


def refit(model: Model, old: QuantizedNetwork, calibration: Calibration | None) -> QuantizedNetwork:
    """Without samples, each weight is rounded on its own."""
    names = {theirs.name: ours.name for theirs, ours in zip(old.model.layers, model.layers)}
    encodings = {names[name]: encoding for name, encoding in old.encodings.items()}
    head = for_output(model, old.output)
    computed, old_computed = decoding(head, encodings), old.plan.computed
    check_same_architecture(computed, old_computed)
    work = Refitting(computed, calibration and encoded_calibration(head, encodings, calibration))
    for ours, theirs in zip(computed.layers, old_computed.layers):
        names[theirs.name] = ours.name
        with located(f"layer {ours.name!r}"):
            work.add(ours, old.plan.layers[theirs.name], theirs.name in old.weighted_layers)
    return replace(
        old,
        plan=Plan(model, {name: done.plan for name, done in work.done.items()}, old.output),
        diagnostics=tuple(work.diagnostics),
        verdict=Verdict(),
        tuning=None,
        fingerprints=calibration.fingerprints if calibration else np.zeros(0, np.uint64),
        multipliers=tuple((names.get(name, name), count, is_own) for name, count, is_own in old.multipliers),
    )


class Refitting:
    """Takes the layers of a plan in order, and runs the samples through each."""

    def __init__(self, model: Model, calibration: Calibration | None, may_equalize: bool = True) -> None:
        self._may_equalize = may_equalize
        self.done: dict[str, Chosen] = {}
        self.diagnostics: list[Diagnostic] = []
        self._model, self._calibration, self._last = model, calibration, output_layers(model)

    def add(self, layer: Layer, plan: LayerPlan, is_trained: bool) -> None:
        model, calibration = self._model, self._calibration
        sources = [self.done[name] for name in layer.inputs]
        if is_trained:
            plan = self._refitted(layer, plan, sources[0])
        elif sources and not isinstance(layer.operation, ops.Linear):
            equalization = [source.plan.equalization for source in sources]
            channels = [source.result.shape[-1] for source in sources]
            if isinstance(layer.operation, ops.Sum) and plan.before and plan.before[0]:
                equalization.reverse()  # The first source is a shortcut, which is multiplied to match the other.
            plan = replace(plan, equalization=passed_on(layer, equalization, channels))
        lowered = LoweredLayer(layer, plan, [source.result for source in sources])
        given = {source.result: source.codes for source in sources if source.codes is not None}
        codes = sample_codes(model, calibration, layer, lowered.nodes, given) if calibration else None
        self.done[layer.name] = Chosen(replace(plan, lut_price=0.0), lowered.result, [], codes)
        if calibration and (loop := model.loops.get(layer.name)) and layer is loop.layers[-1]:
            self.done |= after_running(model, calibration, loop, self.done)

    def stage(self, layer: Layer, plan: LayerPlan) -> Stage:
        """For fitting a layer with weights to the samples. Its result keeps the format that it has in the `plan`."""
        source = self.done[layer.inputs[0]]
        assert self._calibration and source.codes is not None
        return Stage(
            layer,
            Settings(),
            self._calibration.layers[layer.name],
            [source.result],
            is_last=layer.name in self._last,
            source_codes=[source.codes],
            source_equalization=[source.plan.equalization],
            equalization=plan.equalization,
            may_equalize=self._may_equalize and is_only_writer(self._model, layer),
            format=LoweredLayer(layer, plan, [source.result]).result.format,
        )

    def _refitted(self, layer: Layer, plan: LayerPlan, source: Chosen) -> LayerPlan:
        earlier, linear = LoweredLayer(layer, plan, [source.result]), layer.operation
        old = next(node for node in earlier.nodes if isinstance(node, p.WeightedSum))
        assert plan.products and isinstance(linear, ops.Linear)
        if any(each.floats is not None for each in old.constants().values()):
            raise FxnnError("float weights and biases cannot be reloaded. Leave out --like.")
        multipliers = plan.field_of(p.ChannelMultiply, "multipliers")
        scales = Scales(np.array(old.weights.frac_bits), multipliers and multipliers.values, plan.equalization)
        stage = self.stage(layer, plan) if self._calibration and source.codes is not None else None
        if stage:
            stage.weights_frac_bits, stage.multipliers = scales.frac_bits, scales.multipliers
        if isinstance(old, p.ShiftAddDot):
            self._note_clipping(old, np.abs(np.ldexp(linear.matrix, np.array(old.weights.frac_bits))) > 2)
            weights, bias, equalization = *shift_add_like(old, linear, stage), None
        else:
            weights, bias, equalization = self._rounded(layer, linear, old, scales, stage)
        products = replace(plan.products, weights=weights, bias=None if bias is None else _bias_like(old, bias))
        return replace(plan, products=products, equalization=equalization)

    def _rounded(
        self, layer: Layer, linear: ops.Linear, old: p.WeightedSum, scales: Scales, stage: Stage | None
    ) -> tuple[Parameter, np.ndarray | None, np.ndarray | None]:
        """Returns the weights, the values of the bias, and the equalization."""
        source_equalization = self.done[layer.inputs[0]].plan.equalization
        request = FormatRequest(old.weights.stored_width, signed=old.weights.signed, levels=old.weights.levels)
        matrix = linear.matrix / (1 if source_equalization is None else linear.spread_over_matrix(source_equalization))
        if stage:
            fit = fit_linear(stage, linear, request, corrects_bias=linear.bias is not None)
            codes, bias, scales = fit.weights.codes, fit.bias, scales._replace(equalization=fit.equalization)
        else:
            codes = request.codebook(old.weights.signed).nearest(matrix / scales.steps).astype(np.int64)
            bias = None if linear.bias is None else linear.bias * scales.to_sums
        ideal = matrix / scales.steps
        low, high = code_range(old.weights.width, old.weights.signed)
        self._note_clipping(old, (ideal > 2 * high + 1) | (ideal < 2 * low - 1))
        return replace(old.weights, codes=linear.as_kernel(codes)), bias, scales.equalization

    def _note_clipping(self, old: p.WeightedSum, is_far_out: np.ndarray) -> None:
        """Fitting clips a few weights on purpose, so only those far out count."""
        share = np.mean(is_far_out)
        if share > _HARMLESS_CLIPPING:
            cause = (
                f"layer {old.layer!r}: {share:.0%} of its weights lie far outside the earlier format, "
                f"{old.weights.format_text}, and are clipped."
            )
            remedy = "Retrain from the earlier weights, or leave out {}."
            self.diagnostics.append(doubt("weights-outgrown", cause, remedy, Option("like"), layer=old.layer))


def _bias_like(old: p.WeightedSum, values: np.ndarray) -> Parameter:
    """A design has room for the earlier biases, and for any that its sums could reach."""
    assert old.bias
    scaled = np.ldexp(values.astype(np.float64), np.array(old.bias.frac_bits, np.int32))
    if system := old.bias.system:
        return replace(old.bias, codes=system.encode(np.ldexp(scaled, -system.frac_bits)))
    if old.bias_bits > old.any_sum_bits:
        return replace(old.bias, codes=Fixed(old.bias.width, 0, old.bias.signed).encode(scaled))
    codes = Fixed(min(old.any_sum_bits - int(old.bias_shifts.max()), 64), 0, True).encode(scaled)
    return Parameter.narrowest(codes, old.bias.frac_bits)

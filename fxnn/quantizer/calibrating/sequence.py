"""Chooses for the layers in order, running the calibration samples through each, so that the next can be fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import Any

from fxnn._support.diagnostics import Diagnostic
from fxnn._support.errors import located
from fxnn._support.progress import tracked
from fxnn.config.settings import Settings
from fxnn.data.encoding import Encoding
from fxnn.formats.fixed import Fixed
from fxnn.model import operations as ops
from fxnn.model.decoding import decoding
from fxnn.model.heads import for_output, gives_logits, output_layers
from fxnn.model.layer import Layer
from fxnn.model.loops import Loop
from fxnn.model.model import Model
from fxnn.plan.lowering import LoweredLayer
from fxnn.plan.plan import Plan
from fxnn.quantizer.calibrating.activations import choose_activation
from fxnn.quantizer.calibrating.equalization import equalize
from fxnn.quantizer.calibrating.equalization_groups import is_only_writer
from fxnn.quantizer.calibrating.free_widths import with_free_widths
from fxnn.quantizer.calibrating.front_end.widths import for_front_end
from fxnn.quantizer.calibrating.input_encoding import choose_encodings, encoded_calibration
from fxnn.quantizer.calibrating.linear import check_exact_accumulator
from fxnn.quantizer.calibrating.operations import choose_operation
from fxnn.quantizer.calibrating.pricing.market import markets_of
from fxnn.quantizer.calibrating.pricing.narrowing import narrowed, without_unread_channels
from fxnn.quantizer.calibrating.raw_input import choose_raw_inputs
from fxnn.quantizer.calibrating.reuse import Chosen, ChosenLayers
from fxnn.quantizer.calibrating.stage import Stage
from fxnn.quantizer.calibrating.statistics.codes import after_running, sample_codes
from fxnn.quantizer.calibrating.statistics.inner_bits import with_inner_bits
from fxnn.quantizer.calibrating.statistics.samples import Calibration
from fxnn.quantizer.calibrating.statistics.without_data import without_data
from fxnn.quantizer.calibrating.tokens import with_token_inputs

Widths = Mapping[tuple[str, str], int]  # By layer and by setting: input, weights or activations.


def calibrated_plan(
    model: Model,
    settings: dict[str, Settings],
    calibration: Calibration | None,
    earlier: ChosenLayers | None = None,
    widths: Widths | None = None,
) -> tuple[Plan, tuple[Diagnostic, ...]]:
    """A calibration is of the model as `for_output` gives it. `widths` replace those that would be chosen."""
    whole, output = model, settings[model.outputs[0]].output
    before_softmax = {layer.name for layer in model.layers if gives_logits(model, layer)}
    model = for_output(model, output)
    settings = with_token_inputs(model, settings)
    calibration = calibration or without_data(model, settings)
    if model.front_end_layers:
        settings, calibration = for_front_end(model, _with_widths(settings, widths or {}), calibration)

    raw, settings = choose_raw_inputs(model, with_free_widths(model, settings), calibration)
    encodings = raw | choose_encodings(model, settings, calibration)
    calibration = encoded_calibration(model, encodings, calibration)
    model = decoding(model, encodings)
    settings = _with_widths(with_inner_bits(model, settings, calibration), widths or {})

    sequence = _Sequence(model, settings, calibration, before_softmax, encodings)
    for layer in tracked(model.layers, "layer"):
        sequence.add(layer, earlier)
    layers = {name: replace(chosen.plan, encoding=encodings.get(name)) for name, chosen in sequence.done.items()}
    diagnostics = tuple(each for chosen in sequence.done.values() for each in chosen.diagnostics)
    result_widths = {name: chosen.result.width for name, chosen in sequence.done.items()}
    return Plan(whole, without_unread_channels(model, layers, result_widths), output), diagnostics


def _with_widths(settings: dict[str, Settings], widths: Widths) -> dict[str, Settings]:
    settings = dict(settings)
    for (name, key), width in widths.items():
        own = settings[name]
        request = own.input_request if key == "input" else getattr(own, key)
        change: dict[str, Any] = {key: replace(request, width=width)}
        settings[name] = replace(own, **change)
    return settings


class _Sequence:
    """What is settled for the whole model, and the layers that are `done`."""

    def __init__(
        self,
        model: Model,
        settings: dict[str, Settings],
        calibration: Calibration,
        before_softmax: set[str],
        encodings: dict[str, Encoding],
    ) -> None:
        self.done: dict[str, Chosen] = {}
        self._model, self._settings, self._calibration = model, settings, calibration
        self._before_softmax = before_softmax
        self._encodings = {name: encoding.to_dict() for name, encoding in encodings.items()}
        self._last = output_layers(model)
        self._fitted = [layer for layer in model.layers if calibration.data and _is_fitted(layer, settings[layer.name])]
        self._running = _running(model, self._fitted)
        self._equalization = equalize(model, settings, calibration) if self._fitted else {}
        self._markets = markets_of(model, settings, calibration)
        self._formats = _state_formats(model, settings, calibration, self._last)
        self._keys: dict[str, bytes] = {}

    def add(self, layer: Layer, earlier: ChosenLayers | None) -> None:
        stage = self._stage(layer)
        work = partial(chosen_for, stage, self._model, self._calibration if layer in self._running else None)
        key = self._keys[layer.name] = self._key(stage)
        # A market looks at later layers too, so its choices cannot be used again.
        self.done[layer.name] = earlier.get(key, work) if earlier and not self._markets else work()
        loop = self._model.loops.get(layer.name)
        if not loop:
            self._drop_codes_read_last_by([layer])
        elif layer is loop.layers[-1]:
            self._close(loop)

    def _stage(self, layer: Layer) -> Stage:
        sources = [self.done[name] for name in layer.inputs]
        return Stage(
            layer,
            self._settings[layer.name],
            self._calibration.layers[layer.name],
            [source.result for source in sources],
            is_last=layer.name in self._last,
            source_codes=[source.codes for source in sources if layer in self._running and source.codes is not None],
            source_equalization=[source.plan.equalization for source in sources],
            equalization=self._equalization.get(layer.name),
            may_equalize=layer.name in self._equalization and is_only_writer(self._model, layer),
            gives_logits=layer.name in self._before_softmax,
            format=self._formats.get(layer.name),
            market=self._markets.get(layer.name),
        )

    def _key(self, stage: Stage) -> bytes:
        """Of all that a layer's choice depends on, through its inputs too."""
        layer = stage.layer
        equalization = None if stage.equalization is None else stage.equalization.tobytes()
        facts = layer.name, stage.settings, stage.format, layer in self._running, equalization, self._encodings
        return sha256(repr((facts, [self._keys[name] for name in layer.inputs])).encode()).digest()

    def _close(self, loop: Loop) -> None:
        order = self._model.layers
        last = loop.layers[-1]
        if self._fitted and order.index(self._fitted[-1]) > order.index(last):
            self.done |= after_running(self._model, self._calibration, loop, self.done)
        # What is fed back depends on every part of the loop.
        self._keys |= dict.fromkeys(loop.states.values(), self._keys[last.name])
        self._drop_codes_read_last_by(loop.layers)

    def _drop_codes_read_last_by(self, readers: Sequence[Layer]) -> None:
        """The codes of all calibration samples take much memory."""
        for name in (name for reader in readers for name in reader.inputs):
            if self._model.consumers[name][-1] in readers:
                self.done[name] = self.done[name]._replace(codes=None)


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
        stage = Stage(model.by_name[name], settings[name], calibration.layers[name], [], is_last=name in last)
        formats[state] = formats[name] = stage.result_format()
    return formats


def _is_fitted(layer: Layer, settings: Settings) -> bool:
    return isinstance(layer.operation, ops.Linear) and bool(settings.is_fitted or settings.weights.system)


def chosen_for(stage: Stage, model: Model, calibration: Calibration | None) -> Chosen:
    """The operation is lowered as soon as it is chosen, since the conversions after it depend on its result."""
    with located(f"layer {stage.layer.name!r}"):
        plan, truncation = narrowed(stage, choose_operation(stage))
        lowered = LoweredLayer(stage.layer, plan, stage.sources)
        check_exact_accumulator(stage, lowered.result)
        conversions = (*choose_activation(stage, lowered.result), *truncation)
        lowered.extend(conversions)
    price = stage.market.price if stage.market else 0.0
    plan = replace(plan.then(*conversions), equalization=stage.equalization, lut_price=price)
    sources = dict(zip(stage.sources, stage.source_codes))
    codes = sample_codes(model, calibration, stage.layer, lowered.nodes, sources) if calibration else None
    return Chosen(plan, lowered.result, stage.diagnostics, codes)

"""From a request to a network: divide the samples, calibrate, choose, widen, and check."""

import math
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from fxnn._support.diagnostics import Diagnostic, Option, doubt, note
from fxnn._support.errors import FxnnError, warn
from fxnn._support.progress import reporting
from fxnn.analysis.quantizing.checking import Checked, checked, synthetic_verdict
from fxnn.analysis.quantizing.request import Request
from fxnn.analysis.quantizing.samples import Samples, samples_of
from fxnn.analysis.quantizing.widening import needed_widths, widening_note
from fxnn.config.settings import Settings
from fxnn.data.contract import InputContract
from fxnn.data.dataset import Dataset
from fxnn.model.heads import for_output
from fxnn.model.model import Model
from fxnn.model.patching import for_patches
from fxnn.model.settling import sized_for
from fxnn.network.origin import Origin
from fxnn.network.quantized import QuantizedNetwork, as_quantized, at_size
from fxnn.quantizer.calibrating.reuse import ChosenLayers
from fxnn.quantizer.calibrating.statistics.probes import likely_inputs, probes
from fxnn.quantizer.calibrating.statistics.samples import Calibration
from fxnn.quantizer.calibrating.statistics.without_data import has_open_formats, stated_ranges, without_data
from fxnn.quantizer.quantize import (
    as_configured,
    build_network,
    calibrate_for,
    input_ranges,
    needs_samples,
    network_like,
    output_kind,
    settings_of,
)

_FEW_SAMPLES, _TOO_FEW_SAMPLES = 200, 20


class Pipeline:
    """Each step is taken when its result is first asked for."""

    def __init__(self, request: Request) -> None:
        model, self._as_read = as_configured(request.model, request.config, request.like is not None)
        earlier = request.contract.completed_by(request.like.contract) if request.like else request.contract
        is_stream = request.is_stream or bool(request.like and request.like.carries_states)
        self.request = replace(request, model=model, contract=earlier, is_stream=is_stream)

    @cached_property
    def calibrates(self) -> bool:
        """A model that came quantized carries its own formats, and may need no samples."""
        return needs_samples(self.request.model, self.request.config)

    @cached_property
    def samples(self) -> Samples:
        return samples_of(self.request, self.calibrates)

    @cached_property
    @reporting("Quantizing")
    def network(self) -> QuantizedNetwork:
        """Before its check."""
        network, more = self._like(self.request.like) if self.request.like else self._chosen()
        model = self.request.model  # One that follows an earlier network may have taken other kinds of layers.
        is_own = network.model is self._model
        network = network.with_model(model) if is_own else as_quantized(at_size(network, model.input_shapes[0]))
        diagnostics = (*self._as_read, *self.samples.diagnostics, *network.diagnostics, *more)
        origin = Origin.of(self.request.config, self.request.seed, self.samples.calibrating)
        contract = self.samples.contract.completed_by(InputContract(sampling_rate=model.sampling_rate))
        return replace(network, diagnostics=diagnostics, contract=contract, origin=origin)

    @cached_property
    def result(self) -> Checked:
        request, network = self.request, self.network
        if self.samples.testing is None and self._has_ranges:
            small = as_quantized(at_size(network, self._model.input_shapes[0]))
            network = replace(network, verdict=synthetic_verdict(small, self._probes(seed=2)))
        # Formats that fxnn chose for these very samples hold them.
        stated = (own.input_request.complete or own.accumulator or own.overflow for own in self._settings.values())
        is_fitted = request.data is None and not (request.like or request.model.is_quantized or any(stated))
        return checked(network, self.samples.testing, request, not is_fitted, self._float_outputs)

    @property
    def _float_outputs(self) -> list[np.ndarray] | None:
        """Calibrating found them already, if the same samples serve to check the same model."""
        request, samples = self.request, self.samples
        if request.like or request.data is not None or samples.calibrating is None or samples.calibrating.cut_from:
            return None
        return self._calibration.outputs if self._model is request.model else None

    @cached_property
    def _calibration(self) -> Calibration:
        assert self.samples.calibrating is not None
        return calibrate_for(self._model, self.request.config, self.samples.calibrating, self.request.seed)

    @cached_property
    def _model(self) -> Model:
        """At the size for which its formats are chosen."""
        model, data = self.request.model, self.samples.calibrating
        return for_patches(model) if data is None else sized_for(model, data)

    @cached_property
    def _settings(self) -> dict[str, Settings]:
        return settings_of(self.request.config, self.request.model)

    @property
    def _has_ranges(self) -> bool:
        """Formats that are all spelt out say what the user wants, and not what the inputs will be."""
        model = self.request.model
        if model.is_quantized:
            return False
        is_chosen = has_open_formats(model, self._settings) and not self.request.like
        return is_chosen or all(input_ranges(model, self.request.config))

    @property
    def _may_widen(self) -> bool:
        """A price for logic asks for noise on purpose."""
        request, settings = self.request, self._settings.values()
        is_set = any(own.specific & {"weights", "activations"} or own.lut_price for own in settings)
        return not (is_set or request.config.gives_width() or request.model.is_quantized)

    def _probes(self, seed: int) -> list[Dataset]:
        """Those that set the ranges have the seed 0, so other seeds give fresh ones."""
        model = self._model
        ranges = stated_ranges(model, self._settings)
        return list(filter(None, (probes(model, ranges, seed), likely_inputs(model, ranges, seed))))

    def _chosen(self) -> tuple[QuantizedNetwork, tuple[Diagnostic, ...]]:
        model, config, data = self._model, self.request.config, self.samples.calibrating
        calibration: Calibration | None = None
        notes: tuple[Diagnostic, ...] = ()
        if data is not None:
            calibration = self._calibration
            notes = self._doubts_on_few(data)
        elif not model.is_quantized and has_open_formats(model, self._settings):
            try:
                calibration = without_data(for_output(model, output_kind(model, config)), self._settings)
            except FxnnError:
                warn(*self._as_read)  # It says why a file that came quantized needs samples.
                raise
            cause = "there is no calibration data, so the formats hold synthetic inputs that fill the stated range."
            notes = (note("no-data", cause, "Real samples, given with {}, need fewer bits.", Option("data")),)
        if not self._may_widen:
            return build_network(model, config, calibration), notes
        build = trial = partial(build_network, model, config, calibration, ChosenLayers())
        if data is not None and 1 < len(data) < _FEW_SAMPLES:
            # Weights fit few samples far better than they fit others, so the trials see only half of them.
            half = calibrate_for(model, config, data.take(np.arange(0, len(data), 2)), self.request.seed)
            trial = partial(build_network, model, config, half, ChosenLayers())
        widths = needed_widths(trial, self._settings, [data] if data else self._probes(seed=1))
        network = build(widths)
        return network, (*notes, widening_note(network, widths)) if widths else notes

    def _doubts_on_few(self, data: Dataset) -> tuple[Diagnostic, ...]:
        """Each position of an image or a signal shows a channel's range once more."""
        model = self.request.model
        seen = len(data) * min(math.prod(shape[:-1]) for shape in data.shapes)
        is_open = has_open_formats(model, self._settings) and not all(input_ranges(model, self.request.config))
        if seen >= _TOO_FEW_SAMPLES or not is_open or model.is_quantized:
            return ()
        cause = f"{len(data)} is too few samples to show the ranges, so the network clips inputs unlike them."
        return (doubt("few-samples", cause, "Give some hundreds, or add {}.", Option("input_range")),)

    def _like(self, old: QuantizedNetwork) -> tuple[QuantizedNetwork, tuple[Diagnostic, ...]]:
        request = self.request
        if old.takes_raw_input and not replace(old, contract=self.samples.contract).takes_raw_input:
            raise FxnnError(f"the earlier network has {old.contract.scaling_flags} folded in. Give no other.")
        if old.model.open_frame or old.input_shapes == request.model.input_shapes:
            old = old.with_model(old.model.at_size(self._model.input_shapes[0]))
        return network_like(self._model, old, request.config, self.samples.calibrating, request.seed), ()

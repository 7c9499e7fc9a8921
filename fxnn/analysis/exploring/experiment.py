"""One model, its data and its calibration, on which many configurations are tried."""

import hashlib
import itertools
import pickle
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from fxnn._support.diagnostics import Diagnostic
from fxnn._support.errors import FxnnError, check_count, warn
from fxnn._support.version import VERSION
from fxnn.analysis.measuring.evaluation import Evaluator
from fxnn.analysis.measuring.metrics import metric_of
from fxnn.analysis.quantizing.quantize import request_for
from fxnn.analysis.quantizing.request import Request
from fxnn.analysis.quantizing.samples import Samples
from fxnn.analysis.reports.images import comparisons
from fxnn.analysis.reports.page import Subject
from fxnn.analysis.results import Evaluation, with_diagnostics
from fxnn.config.scopes import Config
from fxnn.data.dataset import Dataset
from fxnn.hardware.blocks.products.adder_graph import Effort
from fxnn.hardware.demands import Demand
from fxnn.hardware.estimates import estimate
from fxnn.hardware.planning import fits_on_chip, plan
from fxnn.hardware.targets.target import Target
from fxnn.model.heads import for_output
from fxnn.model.model import Model
from fxnn.model.settling import sized_for
from fxnn.network.origin import Origin
from fxnn.network.quantized import QuantizedNetwork
from fxnn.quantizer.calibrating.input_encoding import encoded_calibration
from fxnn.quantizer.calibrating.pixel_scale import black_and_white
from fxnn.quantizer.calibrating.reuse import ChosenLayers
from fxnn.quantizer.calibrating.statistics.samples import Calibration
from fxnn.quantizer.quantize import build_network, calibrate_for, for_requantizing, output_kind, settings_of

_MOST_SEEDS = 100


@dataclass(frozen=True, eq=False)
class Experiment:
    model: Model
    calibration: Calibration
    evaluator: Evaluator
    threads: int | None
    target: Target | None = None  # With one, each result has an estimate of its hardware.
    multipliers: Any = None
    demand: Demand | None = None
    weights_only: bool = False
    earlier: ChosenLayers | None = None  # With these, the layers before the first change are not chosen again.
    diagnostics: tuple[Diagnostic, ...] = ()  # Of the samples.

    @classmethod
    def of(cls, request: Request, samples: Samples, expects: bool = False) -> "Experiment":
        model, config = request.model, request.config
        assert samples.calibrating is not None and samples.testing is not None
        ends = black_and_white(samples.calibrating, settings_of(config, model)[model.inputs[0].name])
        evaluator = Evaluator(model, samples.testing, output_kind(model, config), expects, request.metric, ends)
        calibration = calibrate_for(sized_for(model, samples.calibrating), config, samples.calibrating, request.seed)
        return cls(model, calibration, evaluator, request.threads, diagnostics=samples.diagnostics)

    def tested_on(self, testing: Dataset) -> "Experiment":
        return replace(self, evaluator=self.evaluator.on(testing))

    def digest(self) -> str:
        """Changes whenever a result might: with the model, the samples, the labels, the seed or the release."""
        parts: list[Any] = [self.calibration.fingerprints, self.evaluator.fingerprints, self.multipliers, self.target]
        scorer = self.evaluator.scorer
        # A function is known by its name, and by what it makes of the float model.
        parts += [
            self.demand,
            self.weights_only,
            scorer and (scorer.bootstrap.metric.name, scorer.bootstrap.float_score),
        ]
        parts += [(task.targets, task.classes, task.names) for task in self.evaluator.tasks]
        parts += [(seen.before.sample, seen.after.sample) for seen in self.calibration.layers.values()]
        digest = hashlib.sha256(VERSION.encode())
        digest.update(
            pickle.dumps((parts, [(layer.name, layer.operation, layer.activation) for layer in self.model.layers]))
        )
        return digest.hexdigest()

    def network(self, config: Config) -> QuantizedNetwork:
        small = sized_for(self.model, self.calibration.data)
        network = build_network(small, config, self.calibration, self.earlier).with_model(self.model)
        diagnostics = self.diagnostics + network.diagnostics
        origin = Origin.of(config, self.calibration.seed, self.calibration.data)
        return replace(network, diagnostics=diagnostics, contract=self.evaluator.data.contract, origin=origin)

    def subject(self, network: QuantizedNetwork) -> Subject:
        small = for_output(sized_for(self.model, self.calibration.data), self.evaluator.output)
        calibration = encoded_calibration(small, network.encodings, self.calibration)
        result = self.evaluator.examine(network, self.threads)
        return Subject(network, result, calibration, comparisons(network, self.evaluator))

    def measure(self, config: Config) -> Evaluation:
        network = self.network(config)
        result = with_diagnostics(
            self.evaluator.measure(network, self.threads, weights_only=self.weights_only), *network.diagnostics
        )
        if self.target and not self.weights_only and fits_on_chip(network.model):
            design = plan(
                network, self.multipliers, target=self.target, effort=Effort(is_rough=True), demand=self.demand
            )
            return replace(result, hardware=estimate(design))
        return result


def seeds_of(seed: Any) -> list[int]:
    """One seed, or several."""
    seeds = list(itertools.islice(seed, _MOST_SEEDS + 1)) if isinstance(seed, Iterable) else [seed]
    if not 1 <= len(seeds) <= _MOST_SEEDS:
        raise FxnnError(f"give from 1 to {_MOST_SEEDS} seeds.")
    for each in seeds:
        check_count("a seed", each, 0, 2**63 - 2)
    return list(dict.fromkeys(map(int, seeds)))


def request_to_explore(
    source: Any, config: Config, x: Any, y: Any, calibration: Any, classes: Any, metric: Any, threads: int | None
) -> Request:
    if x is None:
        raise FxnnError("there are no samples to measure on. Give some as x.")
    request = request_for(source, config, x, y, calibration, metric=metric_of(metric), threads=threads)
    assert request.data is not None
    model, notes = for_requantizing(request.model, "other widths are to be tried")
    warn(*notes)
    return replace(request, model=model, data=request.data.with_classes(classes))

"""Compares a quantized network with its float model, and both with the labels."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fxnn._support.diagnostics import NOTE, RUIN, Diagnostic, doubt, note
from fxnn._support.errors import FxnnError
from fxnn._support.progress import reporting, tracked
from fxnn.analysis.measuring.blame import find_faults
from fxnn.analysis.measuring.classes import class_counts, weak_classes
from fxnn.analysis.measuring.diagnosis import decibels, diagnose
from fxnn.analysis.measuring.expectation import Chances
from fxnn.analysis.measuring.judgement import explained, shortfall, with_hidden_errors
from fxnn.analysis.measuring.metrics import Metric, metric_of
from fxnn.analysis.measuring.outliers import find_outliers, outlier_words
from fxnn.analysis.measuring.overflows import overflow_doubts
from fxnn.analysis.measuring.reliability import Baseline
from fxnn.analysis.measuring.scoring import Scorer
from fxnn.analysis.measuring.streams import as_it_runs
from fxnn.analysis.measuring.tasks import Task, task_of
from fxnn.analysis.results import Evaluation, doubts_of, with_diagnostics
from fxnn.data.dataset import Dataset, fingerprints
from fxnn.data.moments import Moments
from fxnn.model.heads import for_output, head_of, winners
from fxnn.model.model import Model
from fxnn.model.patching import in_patches
from fxnn.model.settling import sized_for
from fxnn.network.network import Network, unwrapped
from fxnn.network.quantized import QuantizedNetwork, as_quantized
from fxnn.quantizer.pixels import as_displayed, is_an_image

_BATCH_VALUES = 1 << 20
_KEPT_VALUES = 1 << 23  # Float outputs up to this many are computed once for all networks.
_Z_95 = 1.96
_NO_ERROR = 1e-10  # As a share of the outputs' power. It is about float32's own.
_LOSS_WORTH_EXPLAINING = 0.5

Floats = list[np.ndarray] | None  # The float model's outputs for all samples, if they are known already.


@reporting("Evaluating")
def evaluate(
    network: Network,
    x: Any,
    y: Any = None,
    *,
    metric: Any = None,
    weights_only: bool = False,
    classes: Sequence[str] | None = None,
    threads: int | None = None,
) -> Evaluation:
    """Measures a network against its float model on all of `x`, and returns an `Evaluation`.

    A recording is measured as a stream, unless the model takes windows of one fixed length.

    Args:
        network: A result of `quantize`, `finetune` or `load`.
        x: The samples: an array, a loader or a result of `load_data`.
        y: The labels: class numbers or names, one-hot rows, or regression targets. Without any, the result is the
            agreement with the float model.
        metric: "top5", "auc", "f1", "mae", "psnr" or "anomaly-auc", or a function `f(y_true, y_pred)` of the labels and
            the first output, for which higher is better. The result's `loss` is then its drop.
        weights_only: Whether the activations stay in float, as in papers on weight-only quantization.
        classes: The names of the classes in the model's order, if the labels are names.
        threads: The threads of the emulator. By default it uses all cores.

    Example:
        >>> import fxnn
        >>> from fxnn.demo import DATA, MODEL
        >>> data = fxnn.load_data(DATA, MODEL, scale=1 / 16)
        >>> network = fxnn.quantize(MODEL, data, bits=6)
        >>> result = fxnn.evaluate(network, data)
        >>> result.accuracy > 0.95 and result.loss < 1
        True
    """
    chosen = metric_of(metric)
    integer = as_quantized(unwrapped(network, "evaluate"))
    evaluator = Evaluator.of(integer, samples_to_run(integer, x, y, classes), chosen)
    return evaluator.measure(integer, weights_only=True) if weights_only else evaluator.examine(integer, threads)


def samples_to_run(network: QuantizedNetwork, x: Any, y: Any, classes: Sequence[str] | None) -> Dataset:
    data = network.data(x, y).with_classes(classes)
    return as_it_runs(network.model, data, network.carries_states and data.is_recording)


class Evaluator:
    """Holds what is the same for every quantization of one model on one set of samples."""

    def __init__(
        self,
        model: Model,
        data: Dataset,
        output: str,
        expects: bool = False,
        metric: Metric | None = None,
        black_and_white: tuple[float, float] | None = None,
        floats: Floats = None,
    ) -> None:
        """If it `expects`, results on class labels have an expected accuracy drop too."""
        if not len(data):
            raise FxnnError(f"{data.source} has no samples to evaluate on.")
        model = sized_for(model, data)
        self.model, self.data, self.output, self.metric = model, data, output, metric
        self._black_and_white = black_and_white
        self.float_model = for_output(model, output)
        has_head = any(head_of(model, name) for name in model.outputs)
        self._lacks_scores = output == "class" or (output == "logits" and has_head)
        self._floats = floats
        scores = floats if floats and output == "scores" else [None] * len(model.outputs)
        self.tasks = [task_of(model, data, index, output, known) for index, known in enumerate(scores)]
        output_values = sum(map(math.prod, model.output_shapes))
        self._batch_size = max(1, _BATCH_VALUES // (output_values + sum(map(math.prod, model.input_shapes))))
        self.fingerprints = np.concatenate([fingerprints(x) for x in data.batches(self._batch_size, finite=True)])
        self._kept = list(self._float_outputs()) if len(data) * output_values <= _KEPT_VALUES else None
        baselines = self._baselines()
        self._moments = [each.outputs for each in baselines]
        self._varying_shares = [each.outputs.variance / (each.outputs.power or 1) for each in baselines]
        # For each output, why the float model is no measure of it.
        self.doubts = [each.doubt(data) for each in baselines]
        self._chances = {
            task: self._fitted_chances(index)
            for index, task in enumerate(self.tasks)
            if expects and task.classes and task.targets is not None and not (metric and index == 0)
        }
        first_outputs = ((span, floats[0]) for span, floats in self._float_batches())
        self.scorer = Scorer(metric, model, data, self.tasks[0], output, first_outputs) if metric else None

    @classmethod
    def of(
        cls, network: QuantizedNetwork, data: Dataset, metric: Metric | None = None, floats: Floats = None
    ) -> "Evaluator":
        return cls(network.model, data, network.output, False, metric, network.black_and_white, floats)

    def _fitted_chances(self, index: int) -> Chances:
        targets = self.tasks[index].targets
        assert targets is not None
        has_head = self.output == "scores" and head_of(self.model, self.model.outputs[index]) in ("softmax", "sigmoid")
        return Chances.fitted(((floats[index], targets[span]) for span, floats in self._float_batches()), has_head)

    def _baselines(self) -> list[Baseline]:
        baselines = [Baseline(task) for task in self.tasks]
        for span, floats in self._float_batches():
            for task, baseline, outputs in zip(self.tasks, baselines, floats):
                decisions = winners(outputs, task.threshold(self.output)) if task.classes else None
                baseline.add(outputs, decisions, self._targets(task, span))
        return baselines

    def _targets(self, task: Task, span: slice | np.ndarray) -> np.ndarray | None:
        if not task.classes and self._lacks_scores:
            return None
        if task.reconstructs:
            return self.data.batch(span)[0]
        return None if task.targets is None else task.targets[span]

    def _float_batches(self) -> Iterator[tuple[slice | np.ndarray, list[np.ndarray]]]:
        """Each batch's rows in the data, and the float model's outputs for them."""
        return zip(self.data.spans(self._batch_size), self._kept or self._float_outputs())

    def _float_outputs(self) -> Iterator[list[np.ndarray]]:
        count = math.ceil(len(self.data) / self._batch_size)
        for index, rows in enumerate(tracked(self.data.spans(self._batch_size), "float batch", count)):
            if self._floats:
                outputs = [each[index * self._batch_size :][: self._batch_size] for each in self._floats]
            else:
                outputs = self.float_model.run_many(self.data.batch(rows))
            if not all(np.isfinite(output).all() for output in outputs):
                raise FxnnError(f"the float model overflows on {self.data.source}. Check the data's scale.")
            yield list(map(self._displayed, self.model.outputs, outputs))

    def _displayed(self, name: str, values: np.ndarray) -> np.ndarray:
        if self._black_and_white and self.output == "scores" and is_an_image(self.model, name):
            return as_displayed(values, *self._black_and_white)
        return values

    def on(self, data: Dataset, expects: bool = False) -> "Evaluator":
        return Evaluator(self.model, data, self.output, expects, self.metric, self._black_and_white)

    @reporting("Evaluating")
    def examine(
        self, network: QuantizedNetwork, threads: int | None = None, answers: Sequence[np.ndarray] = ()
    ) -> Evaluation:
        """Measures, looks inside, and judges."""
        result, whole = self.measure(network, threads, answers), network
        data = in_patches(self.model, self.data, seed=0)
        network = network.sized_for(data)
        model, data = network.plan.computed, network.for_decoding(data)
        layers = diagnose(network, model, data, threads)
        poor = None if network.is_tflites_own else self.shortfall(result)
        dropped = poor or result.worst_loss > _LOSS_WORTH_EXPLAINING
        findings = find_faults(network, model, data, layers) if dropped and not network.tuning else []
        result = replace(result, layers=tuple(layers), findings=tuple(findings))
        if (poor or doubts_of(result)) and (is_outlier := find_outliers(self.model, self.data)).any():
            return self._apart_from_outliers(result, is_outlier, whole, threads)
        if poor:
            result = with_diagnostics(result, explained(poor, whole.sized_for(self.data), result, self.data))
        return with_diagnostics(result, *overflow_doubts(network, layers))

    def _apart_from_outliers(
        self, result: Evaluation, is_outlier: np.ndarray, network: QuantizedNetwork, threads: int | None
    ) -> Evaluation:
        """The figures stand, but the blame is that of the other samples."""
        usual = self.on(self.data.take(np.flatnonzero(~is_outlier))).examine(network, threads)
        cause = f"{outlier_words(self.data, is_outlier)}, and spoil these figures."
        spoilt = doubt("outliers-measured", cause, file=self.data.source)
        notes = (each for each in result.diagnostics if each.severity == NOTE)
        diagnostics = (*notes, spoilt, *doubts_of(usual))
        return replace(result, diagnostics=diagnostics, findings=usual.findings, without_outliers=usual)

    def shortfall(self, result: Evaluation) -> Diagnostic | None:
        """What is poorest about a result, if anything is."""
        outputs = (result, *result.other_outputs)
        found = []
        for number, (output, share) in enumerate(zip(outputs, self._varying_shares), start=1):
            subject = (f"output {number} of " if len(outputs) > 1 else "") + "the quantized network"
            found.append(shortfall(output, share, subject))
        return max(filter(None, found), key=lambda each: each.severity == RUIN, default=None)

    def measure(
        self,
        network: QuantizedNetwork,
        threads: int | None = None,
        answers: Sequence[np.ndarray] = (),
        weights_only: bool = False,
    ) -> Evaluation:
        """`answers` are each output's codes as hardware gave them, to take the emulator's place."""
        bit_operations, network = network.graph.bit_operations, network.sized_for(self.data)
        tensors = network.graph.outputs
        results: Iterator
        if weights_only:
            results = network.results_in_float(self.data, self._batch_size)
        elif answers:
            results = ([codes[span] for codes in answers] for span in self.data.spans(self._batch_size))
        else:
            results = network.results(self.data, tensors, threads=threads, batch_size=self._batch_size)
        totals: list[Counter[str]] = [Counter() for _ in tensors]
        errors = [Moments() for _ in tensors]
        scored = []
        for (span, floats), codes in zip(self._float_batches(), results):
            for index, (task, expected) in enumerate(zip(self.tasks, floats)):
                actual = codes[index].astype(np.float64) if weights_only else tensors[index].values(codes[index])
                totals[index].update(self._sums(index, expected.astype(np.float64), actual, self._targets(task, span)))
                if not task.classes:
                    errors[index].add(actual - expected)
                if self.scorer and index == 0:
                    scored.append(self.scorer.kept(span, actual))
        seen = int(np.isin(self.fingerprints, network.fingerprints).sum())
        outputs = (
            Evaluation(
                samples=len(self.data),
                calibration_samples=seen,
                parameter_bits=network.parameter_bits,
                bit_operations=bit_operations,
                is_reliable=doubt is None,
                weak_classes=weak_classes(task, np.asarray(total["by_class"])) if task.classes else (),
                **_figures(total),
            )
            for task, total, doubt in zip(self.tasks, totals, self.doubts)
        )
        first, *others = outputs if network.is_tflites_own else map(with_hidden_errors, outputs, self._moments, errors)
        if self.scorer:
            first = replace(first, **self.scorer.bootstrap.figures(np.concatenate(scored)))
        if network.origin:
            indices = tuple(network.origin.calibration_indices.tolist())
            first = replace(first, seed=network.origin.seed, calibration_indices=indices)
        result = replace(first, other_outputs=tuple(others), diagnostics=tuple(self._notes(network, first)))
        own = (each for output in (first, *others) for each in output.diagnostics)
        return with_diagnostics(result, *own, *filter(None, self.doubts))

    def _sums(self, index: int, expected: np.ndarray, actual: np.ndarray, targets: np.ndarray | None) -> dict[str, Any]:
        task = self.tasks[index]
        sums: dict[str, Any] = {}
        if self.output != "class":
            sums |= {"signal": np.sum(expected**2), "noise": np.sum((actual - expected) ** 2)}
        if task.classes:
            threshold = task.threshold(self.output)
            theirs = winners(expected, threshold)
            ours = actual[..., 0] if self.output == "class" else winners(actual, threshold)
            sums |= {"decisions": ours.size, "agreed": np.sum(ours == theirs)}
            truth = theirs if targets is None or self.doubts[index] else targets
            sums["by_class"] = class_counts(task.classes, truth, theirs, ours)
            if targets is not None:
                right, float_right = ours == targets, theirs == targets
                sums |= {
                    "right": right.sum(),
                    "float_right": float_right.sum(),
                    "changed": np.sum(right != float_right),
                }
            if task in self._chances:
                given_up = self._chances[task].given_up(expected[ours != theirs], ours[ours != theirs])
                sums |= {"given_up": given_up.sum(), "given_up_squared": np.sum(given_up**2)}
        elif targets is not None:
            sums["values"] = actual.size
            sums["error"] = np.sum((actual - targets) ** 2)
            sums["float_error"] = np.sum((expected - targets) ** 2)
        return sums

    def _notes(self, network: QuantizedNetwork, result: Evaluation) -> Iterator[Diagnostic]:
        if network.is_tflites_own:
            yield note(
                "files-own-results",
                "the network gives the file's own results, so nothing is lost. "
                '"Float" here only imitates the file\'s rounding, and may differ from it a little.',
            )
        if result.calibration_samples:
            use = "to calibrate or to fine-tune" if network.tuning else "to calibrate"
            yield note(
                "also-calibrated",
                f"{result.calibration_samples:,} of these {result.samples:,} samples were also used {use}, "
                "so the figures may be a little optimistic.",
            )
        if self.tasks[0].reconstructs:
            cause = "the output has the shape of the input, so it is measured as an autoencoder's: against the input."
            yield note("autoencoder", cause)


def _figures(total: Counter[str]) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    if "signal" in total:
        figures["snr_db"] = decibels(total["signal"], total["noise"])
        figures["loss"] = 100 * 10 ** (-figures["snr_db"] / 20)
    if "values" in total:
        figures["rmse"] = math.sqrt(total["error"] / total["values"])
        # Targets that the float model made itself leave it no error of its own to compare with.
        has_error = total["float_error"] > _NO_ERROR * total["signal"]
        figures["float_rmse"] = math.sqrt(total["float_error"] / total["values"]) if has_error else 0.0
        if has_error:
            figures["loss"] = 100 * (figures["rmse"] / figures["float_rmse"] - 1)
    count = int(total["decisions"])
    if count and "right" in total:
        lost = int(total["float_right"] - total["right"])
        figures["accuracy"] = int(total["right"]) / count
        figures["float_accuracy"] = int(total["float_right"]) / count
        figures["loss"] = 100 * lost / count
        figures["loss_interval"] = _paired_interval(lost, int(total["changed"]), count)
    elif count:
        differed = count - int(total["agreed"])
        figures |= {"loss": 100 * differed / count, "loss_interval": _wilson_interval(differed, count)}
    if "given_up" in total:
        mean = total["given_up"] / count
        margin = _Z_95 * math.sqrt(total["given_up_squared"]) / count
        figures["expected_loss_interval"] = 100 * float(mean - margin), 100 * float(mean + margin)
    if count:
        figures["agreement"] = int(total["agreed"]) / count
    return figures


def _paired_interval(lost: int, changed: int, count: int) -> tuple[float, float]:
    """For a difference of paired proportions, with half a sample added to each cell (Agresti and Min)."""
    count += 2
    margin = _Z_95 * math.sqrt(changed + 1 - lost**2 / count)
    return 100 * max((lost - margin) / count, -1), 100 * min((lost + margin) / count, 1)


def _wilson_interval(hits: int, count: int) -> tuple[float, float]:
    """In percent. Importing scipy.stats for it would take longer than measuring most networks."""
    centre = (hits + _Z_95**2 / 2) / (count + _Z_95**2)
    radius = _Z_95 * math.sqrt(hits * (count - hits) / count + _Z_95**2 / 4) / (count + _Z_95**2)
    return 100 * (centre - radius) if hits else 0.0, 100 * (centre + radius) if hits < count else 100.0

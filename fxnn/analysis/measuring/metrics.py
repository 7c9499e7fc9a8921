"""The figure that a user judges by, with a bootstrap confidence interval. The definitions are scikit-learn's."""

import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from fxnn._support.errors import FxnnError, check_choice

POINTS, PERCENT, DECIBELS = "points", "percent", "dB"  # The units of a drop.
RESAMPLES = 200

Score = Callable[[np.ndarray, np.ndarray], Any]  # From the truth, and what is kept of the outputs.
Summary = Callable[[np.ndarray, np.ndarray], np.ndarray]  # What is kept of a batch's outputs, given their targets.


@dataclass(frozen=True)
class Metric:
    name: str
    score: Score
    summary: Summary
    needs: str = "labels"  # Or classes, decisions, targets or anomalies.
    unit: str | None = POINTS  # With none, the float model's figure decides.
    is_an_error: bool = False  # Lower is better.

    def unit_at(self, float_score: float) -> str:
        return self.unit or (POINTS if 0 <= float_score <= 1 else PERCENT)

    def drop(self, score: Any, float_score: Any, unit: str) -> Any:
        """How much worse the scores are."""
        worse = score - float_score if self.is_an_error else float_score - score
        if unit == PERCENT:
            return 100 * worse / np.maximum(np.abs(float_score), np.finfo(np.float32).tiny)
        return 100 * worse if unit == POINTS else worse


def metric_of(given: Any) -> Metric | None:
    """From a name, or from the user's function of the labels and the outputs."""
    if given is None or isinstance(given, Metric):
        return given
    if callable(given):
        name = getattr(given, "__name__", "")
        return Metric(name if name.isidentifier() else "metric", given, _outputs, unit=None)
    spelt = str(given).strip().lower().replace("_", "-").replace("top-", "top")
    check_choice("metric", spelt, NAMED)
    return NAMED[spelt]


class Bootstrap:
    """Scores the float model and each network on the same resamples, so that their difference is paired."""

    def __init__(self, metric: Metric, truth: np.ndarray, float_kept: np.ndarray) -> None:
        self.metric, self._truth = metric, truth
        self.float_score = self._whole(float_kept)
        self._float_scores = self._resampled(float_kept)

    def figures(self, kept: np.ndarray) -> dict[str, Any]:
        """As fields of an Evaluation."""
        metric, score, scores = self.metric, self._whole(kept), self._resampled(kept)
        unit = metric.unit_at(self.float_score)
        return {
            "metric_name": metric.name,
            "metric": score,
            "float_metric": self.float_score,
            "metric_interval": _middle_95(scores),
            "loss": float(metric.drop(score, self.float_score, unit)),
            "loss_interval": _middle_95(metric.drop(scores, self._float_scores, unit)),
            "loss_unit": unit,
        }

    def _whole(self, kept: np.ndarray) -> float:
        try:
            score = float(self.metric.score(self._truth.copy(), kept.copy()))
        except (ValueError, TypeError, IndexError) as error:
            raise FxnnError(
                f"the metric {self.metric.name!r} failed ({error}). It gets labels of shape {self._truth.shape} and "
                f"the outputs themselves, of shape {kept.shape}, and returns a number. For classes, take their argmax."
            ) from error
        if not math.isfinite(score):
            raise FxnnError(f"the metric {self.metric.name!r} is {score} on these samples. Check their labels.")
        return score

    def _resampled(self, kept: np.ndarray) -> np.ndarray:
        random, scores = np.random.default_rng(0), np.full(RESAMPLES, np.nan)
        for number in range(RESAMPLES):
            rows = random.integers(len(kept), size=len(kept))
            # A resample may lack a class, without which the metric has no value.
            with suppress(ValueError), warnings.catch_warnings(action="ignore"):
                scores[number] = self.metric.score(self._truth[rows], kept[rows])
        return scores


def _middle_95(values: np.ndarray) -> tuple[float, float] | None:
    values = values[np.isfinite(values)]
    if len(values) < RESAMPLES / 2:
        return None
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)


def _outputs(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return outputs


def _is_among_five(outputs: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Of equal scores, the later class ranks higher."""
    own = np.take_along_axis(outputs, classes[..., None], axis=-1)
    is_later = np.arange(outputs.shape[-1]) > classes[..., None]
    return np.asarray(((outputs > own) | ((outputs == own) & is_later)).sum(axis=-1) < 5)


def _absolute_error(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(outputs - targets).reshape(len(outputs), -1).mean(axis=1))


def _squared_error(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.asarray(np.square(outputs - targets).reshape(len(outputs), -1).mean(axis=1))


def _error_and_ends(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    flat = targets.reshape(len(targets), -1)
    return np.column_stack([_squared_error(outputs, targets), flat.min(axis=1), flat.max(axis=1)])


def _mean(truth: np.ndarray, kept: np.ndarray) -> float:
    return float(kept.mean())


def _psnr(truth: np.ndarray, kept: np.ndarray) -> float:
    """Of all samples together. The peak is the range of the targets."""
    with np.errstate(divide="ignore"):
        return float(10 * np.log10((kept[:, 2].max() - kept[:, 1].min()) ** 2 / kept[:, 0].mean()))


def _f1(classes: np.ndarray, decisions: np.ndarray) -> float:
    """The mean over the classes that occur."""
    classes, decisions = classes.ravel(), decisions.ravel()
    counts = np.bincount(np.concatenate([classes, decisions]))
    right = np.bincount(classes[classes == decisions], minlength=len(counts))
    return float(np.mean(2 * right[counts > 0] / counts[counts > 0]))


def _f1_of_positives(classes: np.ndarray, decisions: np.ndarray) -> float:
    return 2 * int(np.sum(classes & decisions)) / max(int(classes.sum() + decisions.sum()), 1)


def _auc_of(is_positive: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a positive sample scores above a negative one, from their ranks."""
    positives, negatives = int(is_positive.sum()), int((~is_positive).sum())
    if not (positives and negatives):
        return math.nan
    ranks = scipy.stats.rankdata(scores)
    return float(ranks[is_positive].sum() - positives * (positives + 1) / 2) / (positives * negatives)


def _auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """The mean over the classes that occur, each against the rest."""
    classes, scores = truth.ravel(), scores.reshape(truth.size, -1)
    if scores.shape[1] <= 2:
        return _auc_of(classes == 1, scores[:, -1])
    return float(np.mean([_auc_of(classes == each, scores[:, each]) for each in np.unique(classes)]))


NAMED = {
    "top5": Metric("top-5", _mean, _is_among_five, "classes"),
    "auc": Metric("AUC", _auc, _outputs, "classes"),
    "f1": Metric("F1", _f1, _outputs, "decisions"),
    "mae": Metric("MAE", _mean, _absolute_error, "targets", PERCENT, is_an_error=True),
    "psnr": Metric("PSNR", _psnr, _error_and_ends, "targets", DECIBELS),
    "anomaly-auc": Metric("anomaly AUC", _auc, _squared_error, "anomalies"),
}
BINARY_F1 = Metric("F1", _f1_of_positives, _outputs, "decisions")

"""Whether the float model works on the data at all. If it does not, no accuracy drop against it means anything."""

from dataclasses import dataclass, field

import numpy as np

from fxnn._support.diagnostics import Diagnostic, Option, doubt
from fxnn.analysis.measuring.tasks import Task
from fxnn.data.dataset import Dataset
from fxnn.data.moments import Moments

FLOAT_FAILS = "float-fails"

_LEAST_SAMPLES = 20
_KEPT_DECISIONS = 1 << 20
_GAIN_BY_REORDERING = 0.1
_TINY_RANGE = 0.02


@dataclass
class Baseline:
    """How one output of the float model does."""

    task: Task
    outputs: Moments = field(default_factory=Moments)
    targets: Moments = field(default_factory=Moments)
    errors: Moments = field(default_factory=Moments)
    decisions: list[np.ndarray] = field(default_factory=list)
    labels: list[np.ndarray] = field(default_factory=list)

    def add(self, outputs: np.ndarray, decisions: np.ndarray | None, targets: np.ndarray | None) -> None:
        self.outputs.add(outputs)
        if decisions is None and targets is not None:
            self.targets.add(targets)
            self.errors.add(outputs - targets)
        elif decisions is not None and sum(map(len, self.decisions)) < _KEPT_DECISIONS:
            self.decisions.append(decisions.reshape(-1))
            if targets is not None:
                self.labels.append(targets.reshape(-1))

    def doubt(self, data: Dataset) -> Diagnostic | None:
        if self.labels:
            return self._against_labels(np.concatenate(self.decisions), np.concatenate(self.labels), data)
        if len(data) < _LEAST_SAMPLES:
            return None
        if self.errors.power > self.targets.variance > 0 and not self.task.reconstructs:
            return _blaming_the_scale(
                f"the float model itself has an RMSE of {self.errors.power**0.5:.4g}, worse than the "
                f"{self.targets.variance**0.5:.4g} of always giving the mean,",
                data,
            )
        is_one_class = self.decisions and not np.ptp(np.concatenate(self.decisions))
        if is_one_class and _is_tiny(data):
            return _blaming_the_scale("the float model itself gives every sample the same class,", data)
        if _is_scaled_twice(data) and not self.errors.power:
            return _blaming_the_scale("no labels show whether the float model works", data)
        return None

    def _against_labels(self, decisions: np.ndarray, labels: np.ndarray, data: Dataset) -> Diagnostic | None:
        accuracy = float(np.mean(decisions == labels))
        chance = 1 / self.task.classes
        # An order found on half of the samples must hold on the other half, or it was luck.
        order = _likeliest_order(decisions[::2], labels[::2], self.task.classes)
        reordered = np.mean(order[decisions[1::2]] == labels[1::2]) if len(labels) >= _LEAST_SAMPLES else 0
        if reordered > accuracy + _GAIN_BY_REORDERING + len(labels) ** -0.5 and not _is_near(reordered, chance):
            order = _likeliest_order(decisions, labels, self.task.classes)
            names = [self.task.names[label] if self.task.names else str(label) for label in order]
            cause = (
                f"the float model itself scores {accuracy:.1%}, but would score "
                f"{np.mean(order[decisions] == labels):.1%} with its classes in another order."
            )
            listed = ",".join(f'"{name}"' if "," in name else name for name in names)
            return doubt("class-order", cause, "If that is the model's order, add {}", Option("classes", listed))
        if _is_near(accuracy, chance):
            return _blaming_the_scale(f"the float model itself scores {accuracy:.1%}, near chance,", data)
        if len(labels) >= _LEAST_SAMPLES and not np.ptp(decisions) and np.sum(labels != decisions) >= 5:
            return _blaming_the_scale("the float model itself gives every sample the same class,", data)
        return None


def _is_near(accuracy: float, chance: float) -> bool:
    return accuracy < chance + (1 - chance) / 4


def _likeliest_order(decisions: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """For each of the model's outputs, a label. The commonest pairs are matched first."""
    pairs, counts = np.unique(np.array([decisions, labels]), axis=1, return_counts=True)
    order = np.full(classes, -1)
    free = set(range(classes))
    for decision, label in pairs.T[np.argsort(-counts, kind="stable")].tolist():
        if order[decision] < 0 and label in free:
            order[decision] = label
            free.remove(label)
    order[order < 0] = sorted(free)
    return order


def _extremes(data: Dataset) -> tuple[float, float]:
    x = next(data.batches(256))[0]
    return float(x.min()), float(x.max())


def _is_tiny(data: Dataset) -> bool:
    """Samples that are all of one class get one answer too, and rightly."""
    low, high = _extremes(data)
    return high - low < _TINY_RANGE


def _is_scaled_twice(data: Dataset) -> bool:
    """The file's own values lie within -1 to 1 already, and the scale makes them smaller still."""
    scale, offset = data.contract.scaling
    raw = (abs((end - offset) / scale) for end in _extremes(data))
    return 0 < abs(scale) < 0.1 and max(raw) < 1.001


def _blaming_the_scale(symptom: str, data: Dataset) -> Diagnostic:
    low, high = _extremes(data)
    cause = f"{symptom} on inputs from {low:.4g} to {high:.4g}."
    if _is_scaled_twice(data):
        cause += f" The file's values look scaled already, and were multiplied by {data.contract.scale:.4g}:"
        return doubt(FLOAT_FAILS, cause, "use {}.", Option("scale", "1"))
    if data.contract.sampling_rate:
        remedy = "Check that any `front_end` is as in training. If it was trained on another range, set {}."
        return doubt(FLOAT_FAILS, cause, remedy, Option("scale"))
    remedy = "If it was trained on another range, set {} (1/255 for pixels) and {}."
    return doubt(FLOAT_FAILS, cause, remedy, Option("scale"), Option("offset"))

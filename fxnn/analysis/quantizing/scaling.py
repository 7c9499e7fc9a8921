"""Tells whether a float model that fails on its data would work at one of the usual scales."""

from dataclasses import replace

import numpy as np

from fxnn._support.diagnostics import Diagnostic, Option, ruin
from fxnn.analysis.measuring.tasks import Task
from fxnn.data.dataset import Dataset
from fxnn.model.heads import winners
from fxnn.model.model import Model

# As the user would type a scale, its value, and the offset.
_USUAL = (("1", 1, 0), ("1/255", 1 / 255, 0), ("1/127.5", 1 / 127.5, -1), ("1/32768", 1 / 32768, 0), ("255", 255, 0))
_SAMPLES, _LEAST_SAMPLES = 128, 20
_CLEAR_GAIN = 0.3


def wrong_scale(model: Model, data: Dataset, task: Task) -> tuple[Diagnostic, float] | None:
    """With the points that the wrong scale costs. A network that was calibrated on it would be of no use."""
    if not task.classes or task.targets is None or len(data) < _LEAST_SAMPLES or not data.is_from_file:
        return None
    some = data.split(_SAMPLES, seed=0)[0]
    targets = task.targets[some.row_numbers]

    def accuracy(scale: float, offset: float) -> float:
        scaled = replace(some, contract=replace(some.contract, scale=scale, offset=offset))
        outputs = model.run_many(next(scaled.batches(_SAMPLES)))[0]
        return float(np.mean(winners(outputs, 0 if task.gives_logit else 0.5) == targets))

    now = accuracy(*some.contract.scaling)
    best, typed, offset = max(
        ((accuracy(scale, offset), typed, offset) for typed, scale, offset in _USUAL), key=lambda each: each[0]
    )
    if best < now + _CLEAR_GAIN:
        return None
    cause = f"the float model itself scores {now:.0%} on {len(some)} of the samples, and {best:.0%} at another scale."
    options = [Option("scale", typed), *([Option("offset", offset)] if offset or some.contract.offset else [])]
    return ruin("wrong-scale", cause, "Give " + " ".join("{}" for _ in options) + ".", *options), 100 * (best - now)

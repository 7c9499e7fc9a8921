"""The networks that training for the least logic passes through, with the LUTs and the loss of each."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fxnn.analysis.exploring.search.searcher import cautious_loss
from fxnn.analysis.measuring.evaluation import Evaluator
from fxnn.analysis.results import Evaluation, pareto_front
from fxnn.data.dataset import Dataset
from fxnn.finetuning.variants import can_vary, samples_at, variants
from fxnn.hardware.blocks.products.adder_graph import Effort
from fxnn.hardware.estimates import estimate
from fxnn.hardware.figures import Estimate
from fxnn.hardware.parallelism import FULL
from fxnn.hardware.planning import plan
from fxnn.hardware.targets.target import Target
from fxnn.network.quantized import QuantizedNetwork

_STEERING_SAMPLES = 4000


class Candidate(NamedTuple):
    network: QuantizedNetwork
    hardware: Estimate
    loss: float  # On the validation samples, with a margin for luck.


class Front:
    def __init__(
        self,
        validation: Evaluator,
        steering: Evaluator,
        max_loss: float,
        target: Target,
        tell: Callable[[Evaluation], None],
    ) -> None:
        self._validation, self._max_loss, self._target, self._tell = validation, max_loss, target, tell
        self._steering = steering
        self._candidates: list[Candidate] = []

    def offer(self, network: QuantizedNetwork) -> Candidate:
        network = replace(network, multipliers=tuple((layer.name, FULL, False) for layer in network.model.layers))
        hardware = estimate(plan(network, target=self._target, effort=Effort(is_rough=True)))
        result = self._steering.measure(network)
        if self._steering.data is not self._validation.data:  # Variants of one sample would pass for a whole class.
            result = _with_classes_of(result, self._validation.measure(network))
        self._candidates.append(Candidate(network, hardware, cautious_loss(result, self._max_loss)))
        self._tell(replace(result, hardware=hardware))
        return self._candidates[-1]

    def share_of_budget(self, candidate: Candidate) -> float:
        half_a_sample = 50 / len(self._steering.data)
        return (max(candidate.loss, 0) + half_a_sample) / (self._max_loss + half_a_sample)

    @property
    def candidates(self) -> list[Candidate]:
        """Those that lose less than all smaller ones, from the smallest up."""
        return pareto_front(self._candidates, lambda each: each.hardware.lut, lambda each: -each.loss)

    @property
    def chosen(self) -> Candidate:
        """The smallest within the budget, or else the most accurate."""
        front = self.candidates
        return next((each for each in front if each.loss <= self._max_loss), front[-1])


def _with_classes_of(result: Evaluation, other: Evaluation) -> Evaluation:
    others = tuple(map(_with_classes_of, result.other_outputs, other.other_outputs))
    return replace(result, weak_classes=other.weak_classes, other_outputs=others)


def for_steering(validation: Evaluator, training: Dataset, random: np.random.Generator) -> Evaluator:
    """Few samples show a loss only roughly. Without labels, fresh variants of the training samples are added."""
    model, data = validation.model, validation.data
    if data.labels is None and len(data) < _STEERING_SAMPLES // 4 and can_vary(model) and not data.states:
        more = variants(model, training, np.arange(_STEERING_SAMPLES - len(data)) % len(training), random)
        inputs = map(np.concatenate, zip(samples_at(data, np.arange(len(data))), more))
        data = Dataset(tuple(inputs), data.shapes, source=data.source)
    return validation.on(data, expects=True)

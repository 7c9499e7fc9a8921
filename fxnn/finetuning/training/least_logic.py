"""Trains for the fewest LUTs in rounds. Each aims at a size, which follows from what the rounds before it lost."""

import copy
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fxnn.finetuning.front import Front
from fxnn.finetuning.training.course import Course
from fxnn.finetuning.training.descent import adam, ramp, take_step
from fxnn.finetuning.training.priced_student import PricedStudent
from fxnn.finetuning.training.student import batch_size
from fxnn.finetuning.training.teacher import Lesson

_MOST_ROUNDS = 12
_WEIGHT_RATE, _BIAS_RATE, _COUNT_RATE = 0.03, 0.015, 0.12
_LEAST_FACTOR, _MOST_FACTOR = 0.5, 0.95  # Of the size, from one round to the next.
_NEAR_MISS = 1.3  # A loss of so many budgets may yet be trained away.
_SHRINKING = 0.5  # The part of a round in which its target falls. The network then recovers.
_FIRMNESS = 0.2, 0.8  # Before and after that.


def train_for_least_logic(course: Course, front: Front) -> None:
    """What was pruned hardly grows back, so a round that loses too much is followed from a larger network."""
    latest = front.chosen
    lessons = course.teacher.lessons(batch_size(latest.network.model), course.random)
    student = PricedStudent(latest.network, course, next(lessons).inputs)
    rounds = _Rounds(course, student, lessons)
    passed: dict[str, Any] | None = None
    factor = 1.0
    for number in range(_MOST_ROUNDS):
        if course.budget.spent >= 1:
            break
        used = front.share_of_budget(latest)
        if used <= 1:  # The loss is about inversely proportional to the logic.
            passed, factor = copy.deepcopy(student.module.state_dict()), min(max(used, _LEAST_FACTOR), _MOST_FACTOR)
        elif passed is None or (used < _NEAR_MISS and factor < 1):
            factor = 1
        else:
            too_small = rounds.size
            student.module.load_state_dict(passed)
            factor = math.sqrt(too_small / rounds.size)
        rounds.train(1 / (_MOST_ROUNDS - number), factor * rounds.size)
        latest = front.offer(student.network())


class _Price:
    """What a LUT is worth in training loss. A proportional-integral controller steers the size with it."""

    _PROPORTIONAL, _INTEGRAL, _MEMORY, _MOST_EXPONENT = 8, 20, 0.98, 5

    def __init__(self) -> None:
        self._loss, self._integral = 0.0, 0.0

    def steered(self, loss: float, size: float, target: float, elapsed: float) -> float:
        """`elapsed` is the share of a round since the last call."""
        self._loss = self._MEMORY * (self._loss or loss) + (1 - self._MEMORY) * loss
        excess = math.log(size / target)
        self._integral = self._limited(self._integral + self._INTEGRAL * excess * elapsed)
        # At an exponent of 0, a percent of the loss is worth a percent of the logic, which is about the usual rate.
        return math.exp(self._limited(self._integral + self._PROPORTIONAL * excess)) * self._loss / size

    def _limited(self, exponent: float) -> float:
        return float(np.clip(exponent, -self._MOST_EXPONENT, self._MOST_EXPONENT))


class _Rounds:
    def __init__(self, course: Course, student: PricedStudent, lessons: Iterator[Lesson]) -> None:
        self._course, self._student, self._lessons, self._price = course, student, lessons, _Price()
        counts = [each.digits for each in student.digits.values()] + [each.bits for each in student.bits.values()]
        weights, biases = [each.weight for each in student.weights], [each.bias for each in student.weights]
        self._optimizer = adam([(weights, _WEIGHT_RATE), (biases, _BIAS_RATE), (counts, _COUNT_RATE)])

    @property
    def size(self) -> float:
        return self._student.luts(0).item()

    def train(self, share: float, size: float) -> None:
        """For that `share` of the remaining budget."""
        student, first, earlier = self._student, self.size, 0.0
        for done in self._course.budget.steps_for(share):
            inputs, targets = next(self._lessons)
            loss = self._course.teacher.loss(student.outputs(inputs), targets)
            luts = student.luts(float(np.interp(done, (_SHRINKING, 0.8), _FIRMNESS)))
            target = first * (size / first) ** ramp(done, 0, _SHRINKING)
            price = self._price.steered(loss.item(), luts.item(), target, done - earlier)
            take_step(self._optimizer, loss + price * luts, done)
            student.limit_counts()
            earlier = done

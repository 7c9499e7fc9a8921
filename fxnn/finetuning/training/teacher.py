"""What the network is trained toward: the float model's outputs, and the labels if there are any."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy
import torch
from torch.nn import functional

from fxnn.analysis.measuring.tasks import Task
from fxnn.data.dataset import Dataset
from fxnn.finetuning.variants import can_vary, samples_at, variants
from fxnn.model.heads import SOFTMAXES, for_output, head_of
from fxnn.model.model import Model

_LABEL_SHARE = 0.25  # Of a target. The rest is the float model's.
_PLAIN_EPOCHS, _AMPLE_SAMPLES = 2, 20_000  # After those, half of each batch are variants, unless there are so many.
_MOST_KEPT_VALUES = 1 << 26
_CHUNK_VALUES, _MOST_BATCHES_A_CHUNK = 1 << 22, 32
_MOST_SEPARATE_OUTPUTS = 32


class Lesson(NamedTuple):
    inputs: list[np.ndarray]
    targets: list[np.ndarray]


class Criterion:
    """The training loss of one output: the KL divergence for classes, and else the relative squared error."""

    def __init__(self, task: Task, head: str | None, outputs: np.ndarray) -> None:
        """`head` is the softmax or sigmoid that the `outputs`, some of the float model's, have yet to pass."""
        self._task, self._head = task, head
        self._has_classes = head in SOFTMAXES or bool(task.classes and not head and outputs.shape[-1] > 1)
        columns = outputs.reshape(len(outputs), -1).astype(np.float64)
        variances = columns.var(axis=0) if columns.shape[1] <= _MOST_SEPARATE_OUTPUTS else columns.var(axis=0).mean()
        variances = np.maximum(variances, 1e-6 * np.mean(np.square(columns)) or 1)
        self._deviations = np.sqrt(variances).reshape(outputs.shape[1:] if variances.ndim else ())

    def targets(self, outputs: np.ndarray, rows: np.ndarray | slice | None) -> np.ndarray:
        """From the float model's `outputs`. Real samples have `rows`, by which their labels are found."""
        if self._has_classes:
            outputs = scipy.special.softmax(outputs, axis=-1)
        elif self._head:
            outputs = scipy.special.expit(outputs)
        if rows is None or self._task.targets is None or (self._task.classes and not (self._head or self._has_classes)):
            return outputs
        labels = self._task.targets[rows]
        if self._task.classes:
            labels = labels[..., None] == np.arange(self._task.classes)[-outputs.shape[-1] :]
        return np.asarray(outputs + _LABEL_SHARE * (labels - outputs), np.float32)

    def __call__(self, outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        if self._has_classes:
            logarithms = functional.log_softmax(outputs, dim=-1)
            return (torch.xlogy(targets, targets) - targets * logarithms).sum(dim=-1).mean()
        if self._head:
            entropy = functional.binary_cross_entropy(targets, targets)
            return functional.binary_cross_entropy_with_logits(outputs, targets) - entropy
        return ((outputs - targets) / outputs.new_tensor(self._deviations)).square().mean()


class Teacher:
    def __init__(self, model: Model, output: str, tasks: Sequence[Task], training: Dataset) -> None:
        """It gives what the `output` setting asks for, which is logits where the model allows that."""
        self._model, self._training = for_output(model, output), training
        some = self._model.run_many(samples_at(training, np.arange(len(training))[: 8 * model.batch_size]))
        heads = [head_of(model, name) if output == "logits" else None for name in model.outputs]
        keeps_head = (output != "logits" and head_of(model, name) for name in model.outputs)
        tasks = [Task() if keeps else task for task, keeps in zip(tasks, keeps_head)]  # Scores are then mere numbers.
        self._criteria = list(map(Criterion, tasks, heads, some))
        kept = len(training) if len(training) * sum(each[0].size for each in some) <= _MOST_KEPT_VALUES else 0
        self._kept = [np.empty((kept, *each.shape[1:]), np.float32) for each in some]
        self._is_kept = np.zeros(kept, bool)

    def targets(self, inputs: Sequence[np.ndarray], rows: np.ndarray | slice | None = None) -> list[np.ndarray]:
        return [criterion.targets(each, rows) for criterion, each in zip(self._criteria, self._model.run_many(inputs))]

    def loss(self, outputs: Sequence[torch.Tensor], targets: Sequence[np.ndarray]) -> torch.Tensor:
        losses = [criterion(x, x.new_tensor(target)) for criterion, x, target in zip(self._criteria, outputs, targets)]
        return torch.stack(losses).sum()

    def lessons(self, size: int, random: np.random.Generator) -> Iterator[Lesson]:
        """Endless batches. They are made many at a time, as numpy's threads and PyTorch's hinder each other."""
        count = len(self._training)
        values = sum(math.prod(shape) for shape in self._training.shapes)
        batches = min(max(_CHUNK_VALUES // (size * values), 1), _MOST_BATCHES_A_CHUNK)
        order = itertools.chain.from_iterable(random.permutation(count) for _ in itertools.count())
        for served in itertools.count(0, size * batches):
            places = np.fromiter(order, int, size * batches)
            varies = can_vary(self._model) and count < _AMPLE_SAMPLES and served >= _PLAIN_EPOCHS * count
            real = (size // 2 if varies else size) * batches
            parts = [self._real(places[:real])]
            if real < len(places):
                inputs = variants(self._model, self._training, places[real:], random)
                parts.append(Lesson(inputs, self.targets(inputs)))
            inputs, targets = (list(map(np.concatenate, zip(*side))) for side in zip(*parts))
            for first in range(batches):
                yield Lesson([x[first::batches] for x in inputs], [x[first::batches] for x in targets])

    def _real(self, places: np.ndarray) -> Lesson:
        inputs, rows = samples_at(self._training, places), self._training.row_numbers[places]
        if not len(self._is_kept):
            return Lesson(inputs, self.targets(inputs, rows))
        new = np.unique(places, return_index=True)[1]
        new = new[~self._is_kept[places[new]]]
        if len(new):
            for kept, targets in zip(self._kept, self.targets([x[new] for x in inputs], rows[new])):
                kept[places[new]] = targets
            self._is_kept[places[new]] = True
        return Lesson(inputs, [kept[places] for kept in self._kept])

"""Gives a metric what it needs of the labels and of a model's first output."""

import math
from collections.abc import Iterable

import numpy as np
import scipy

from fxnn._support.errors import FxnnError
from fxnn.analysis.measuring.metrics import BINARY_F1, NAMED, Bootstrap, Metric
from fxnn.analysis.measuring.tasks import Task
from fxnn.data.dataset import Dataset
from fxnn.model.heads import SOFTMAXES, head_of, winners
from fxnn.model.model import Model

Span = slice | np.ndarray


class Scorer:
    def __init__(
        self,
        metric: Metric,
        model: Model,
        data: Dataset,
        task: Task,
        output: str,
        float_batches: Iterable[tuple[Span, np.ndarray]],
    ) -> None:
        self._metric = BINARY_F1 if metric == NAMED["f1"] and task.classes == 2 else metric
        self._data, self._task, self._output = data, task, output
        head = head_of(model, model.outputs[0])
        self._ranks_logits = metric == NAMED["auc"] and (head is None or (head in SOFTMAXES and output == "logits"))
        truth = self._truth(model)
        kept = [self.kept(span, outputs, is_float=True) for span, outputs in float_batches]
        self.bootstrap = Bootstrap(self._metric, truth, np.concatenate(kept))

    def kept(self, span: Span, outputs: np.ndarray, is_float: bool = False) -> np.ndarray:
        """What the metric needs of one batch's outputs."""
        task, needs = self._task, self._metric.needs
        if self._output == "class" and not is_float:
            return outputs[..., 0].astype(int)
        if needs == "decisions" or self._output == "class":
            return winners(outputs, task.threshold(self._output))
        if self._ranks_logits and outputs.shape[-1] > 1:  # A logit says nothing until it is set against the others.
            return np.asarray(scipy.special.softmax(outputs.astype(np.float64), axis=-1))
        is_against_input = needs == "anomalies" or task.targets is None
        targets = self._data.batch(span)[0] if is_against_input or task.targets is None else task.targets[span]
        return self._metric.summary(outputs.astype(np.float64), targets)

    def _truth(self, model: Model) -> np.ndarray:
        """For each sample. A metric that has its targets with each batch needs none here."""
        task, data, needs = self._task, self._data, self._metric.needs
        labels = data.labels[0][data.row_numbers] if data.labels else None
        if self._output == "class" and needs not in ("decisions", "labels"):
            raise self._refusal("scores, and the network gives only the class. Leave out --output class")
        if needs == "targets":
            if task.classes or not (task.reconstructs or task.targets is not None):
                raise self._refusal("a target for each output value, or an autoencoder")
            return np.zeros(len(data))
        if needs == "labels" and labels is None and task.reconstructs:
            return np.concatenate([batch[0] for batch in data.batches(model.batch_size)])
        if labels is None:
            raise self._refusal("labels, and the samples have none. Give some")
        if needs == "anomalies":
            is_flag = math.prod(labels.shape[1:]) == 1 and set(np.unique(labels).tolist()) == {0, 1}
            if not is_flag or model.output_shapes[0] != model.input_shapes[0]:
                raise self._refusal("an autoencoder, and labels that are 0 for normal samples and 1 for anomalies")
            return labels.reshape(-1)
        if needs == "labels" and not task.names:
            return labels
        if not task.classes or task.targets is None:
            raise self._refusal("a classifier, with one class for each sample")
        return task.targets[data.row_numbers]

    def _refusal(self, what: str) -> FxnnError:
        return FxnnError(f"{self._data.source}: the metric {self._metric.name!r} needs {what}.")

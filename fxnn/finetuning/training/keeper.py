"""Keeps the best network so far, as the emulator shows it on the validation samples."""

import math
from collections.abc import Callable

import torch

from fxnn.analysis.results import Evaluation
from fxnn.finetuning.samples import Judges
from fxnn.finetuning.training.student import with_logits
from fxnn.finetuning.training.teacher import Teacher
from fxnn.network.quantized import QuantizedNetwork

_BATCH_SAMPLES = 128


class Keeper:
    """An accuracy moves in whole samples, so the training loss chooses among those no less accurate than the start."""

    def __init__(
        self,
        start: QuantizedNetwork,
        teacher: Teacher,
        judges: Judges,
        tell: Callable[[Evaluation], None],
        threads: int | None,
    ) -> None:
        self._teacher, self._validation, self._tell, self._threads = teacher, judges.validation, tell, threads
        self.samples = samples = judges.ranking  # Those of the training loss.
        spans = samples.spans(_BATCH_SAMPLES)
        self._targets = [teacher.targets(samples.batch(rows), rows if samples.labels else None) for rows in spans]
        self.at_start = judges.validation.measure(start, threads)
        self._most_drop = self.at_start.worst_loss if judges.has_veto else math.inf
        self.best, self._least = start, self._training_loss(start)

    def offer(self, network: QuantizedNetwork) -> Evaluation:
        loss = self._training_loss(network)
        result = self._validation.measure(network, self._threads)
        if loss < self._least and result.worst_loss <= self._most_drop:
            self.best, self._least = network, loss
        self._tell(result)
        return result

    def _training_loss(self, network: QuantizedNetwork) -> float:
        network = with_logits(network)
        tensors, total = network.graph.outputs, 0.0
        batches = network.results(self.samples, tensors, threads=self._threads, batch_size=_BATCH_SAMPLES)
        for codes, targets in zip(batches, self._targets):
            outputs = [torch.tensor(tensor.values(each)) for tensor, each in zip(tensors, codes)]
            total += len(codes[0]) * self._teacher.loss(outputs, targets).item()
        return total / len(self.samples)

"""One run of fine-tuning, from the divided samples to the measured network."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fxnn._support.diagnostics import Diagnostic, Option, doubt, note
from fxnn._support.errors import FxnnError
from fxnn._support.progress import note_step
from fxnn.analysis.exploring.sweeping import DEFAULT_MAX_LOSS
from fxnn.analysis.measuring.evaluation import Evaluator
from fxnn.analysis.measuring.metrics import Metric
from fxnn.analysis.quantizing.checking import verdict_on
from fxnn.analysis.reports.wording import progress_words
from fxnn.analysis.results import Evaluation
from fxnn.finetuning.budget import Budget
from fxnn.finetuning.front import Candidate, Front, for_steering
from fxnn.finetuning.prices import offer_priced
from fxnn.finetuning.result import FineTuned
from fxnn.finetuning.samples import Samples, fit_to_choose
from fxnn.finetuning.training.course import Course, training_settings
from fxnn.finetuning.training.end_to_end import train_for_accuracy
from fxnn.finetuning.training.keeper import Keeper
from fxnn.finetuning.training.least_logic import train_for_least_logic
from fxnn.hardware.targets.target import Target
from fxnn.network.network import unwrapped
from fxnn.network.origin import Tuning
from fxnn.network.quantized import QuantizedNetwork, as_quantized

_STALE = ("interrupted", "not-improved", "over-budget", "labels-left-out")  # What an earlier run may have said.


class Run:
    def __init__(
        self,
        start: QuantizedNetwork,
        samples: Samples,
        budget: Budget,
        metric: Metric | None,
        seed: int,
        threads: int | None,
        progress: Callable[[Evaluation], None] | None,
    ) -> None:

        self._start, self._budget, self._seed, self._threads, self._progress = start, budget, seed, threads, progress
        self._diagnostics: list[Diagnostic] = []
        self._test = Evaluator(start.model, samples.test, start.output, metric=metric)
        began = time.monotonic()
        self._before = self._test.examine(start, threads)
        budget.set_aside(2 * (time.monotonic() - began))
        for finding in verdict_on(start, self._before, self._test).findings:
            if finding.code == "wrong-scale":
                raise FxnnError(finding)
        self._validation = Evaluator(start.model, samples.validation, start.output, metric=metric)
        if any(self._validation.doubts) and samples.validation.labels is not None and not metric:
            cause = "the float model does poorly on these labels, so fine-tuning left them out."
            self._diagnostics.append(doubt("labels-left-out", cause, "Check that they belong to the samples."))
            self._validation = self._validation.on(samples.validation.unlabelled)
        self._fingerprints = np.union1d(start.fingerprints, samples.fingerprints)
        self._course = Course.of(start, samples, self._validation.tasks, budget, seed)

    def for_accuracy(self, max_loss: float | None) -> FineTuned:

        validation = fit_to_choose(self._start, self._validation, self._course.random)
        keeper = Keeper(self._start, self._course.teacher, validation, self._tell, self._threads)
        self._train(lambda: train_for_accuracy(self._course, keeper))
        if keeper.best is self._start:
            cause = "no network that fine-tuning tried was better on the validation samples, so this is the first one."
            self._diagnostics.append(note("not-improved", cause, "Give more samples or more {}.", Option("minutes")))
        return FineTuned(*self._finished(keeper.best, "accuracy", max_loss), self._before)

    def for_least_logic(self, target: Target, max_loss: float | None) -> FineTuned:

        limit = DEFAULT_MAX_LOSS if max_loss is None else max_loss
        training = self._course.samples.training
        steering = for_steering(self._validation, training, self._course.random)
        front = Front(self._validation, steering, limit, target, self._tell)
        before = replace(self._before, hardware=front.offer(self._start).hardware)

        def train() -> None:
            offer_priced(front, self._start, training, self._budget, self._seed)
            train_for_least_logic(self._course, front)

        self._train(train)

        def measured(candidate: Candidate) -> FineTuned:
            network, result = self._finished(candidate.network, "luts", None, max_loss)
            return FineTuned(network, replace(result, hardware=candidate.hardware), before)

        points = tuple(map(measured, front.candidates))
        chosen = points[front.candidates.index(front.chosen)]
        network = as_quantized(unwrapped(chosen))
        if (loss := chosen.evaluation.worst_loss) > limit:
            cause = f"on samples that took no part the network loses {loss:.2f} points, over the budget of {limit:g}."
            over = doubt("over-budget", cause, "Take a larger one of the front, or lower {}.", Option("max_loss"))
            network = replace(network, diagnostics=(*network.diagnostics, over))
        return FineTuned(network, chosen.evaluation, before, points)

    def _train(self, train: Callable[[], None]) -> None:

        try:
            with training_settings(self._threads):
                train()
        except KeyboardInterrupt:
            cause = f"fine-tuning was interrupted after {self._budget.steps_taken:,} steps, and kept the best so far."
            self._diagnostics.append(note("interrupted", cause))

    def _tell(self, result: Evaluation) -> None:
        note_step(f"{min(self._budget.spent, 1):.0%} done, {progress_words(result)}")
        if self._progress:
            self._progress(result)

    def _finished(
        self, network: QuantizedNetwork, objective: str, max_loss: float | None, excused: float | None = None
    ) -> tuple[QuantizedNetwork, Evaluation]:
        """With its record and its verdict, and its result on the samples that took no part."""
        if network.tuning and network.plan is not self._start.plan:
            network = replace(network, tuning=Tuning(objective, self._budget.steps_taken, self._seed))
        earlier = (each for each in network.diagnostics if each.code not in _STALE)
        network = replace(network, fingerprints=self._fingerprints, diagnostics=(*earlier, *self._diagnostics))
        result = self._test.examine(network, self._threads)
        excused = self._start.verdict.max_loss if excused is None else excused
        return replace(network, verdict=verdict_on(network, result, self._test).given(max_loss, excused)), result

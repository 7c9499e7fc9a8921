"""One run of fine-tuning, from the divided samples to the measured network."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from fxnn._support.diagnostics import Diagnostic, Option, doubt, note
from fxnn._support.errors import FxnnError
from fxnn._support.processes import deferring_ctrl_c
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
from fxnn.finetuning.samples import Samples, judges
from fxnn.finetuning.training.course import Course, training_settings
from fxnn.finetuning.training.end_to_end import train_for_accuracy
from fxnn.finetuning.training.keeper import Keeper
from fxnn.finetuning.training.least_logic import train_for_least_logic
from fxnn.hardware.targets.target import Target
from fxnn.network.network import unwrapped
from fxnn.network.origin import Tuning
from fxnn.network.quantized import QuantizedNetwork, as_quantized

_USUAL_FRONT = 10  # So many networks are measured after training for the least logic.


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
        began = time.monotonic()
        self._test = Evaluator.of(start, samples.test, metric)
        self._before = self._test.examine(start, threads)
        self._measuring_seconds = time.monotonic() - began
        for finding in verdict_on(start, self._before, self._test).findings:
            if finding.code == "wrong-scale":
                raise FxnnError(finding)
        self._remarks = list(self._doubts_on_test())
        self._validation = Evaluator.of(start, samples.validation, metric)
        if any(self._validation.doubts) and samples.validation.labels is not None and not metric:
            cause = "the float model does poorly on these labels, so fine-tuning left them out."
            self._remarks.append(doubt("labels-left-out", cause, "Check that they belong to the samples."))
            self._validation = self._validation.on(samples.validation.unlabelled)
        self._course = Course.of(start, samples, self._validation.tasks, budget, seed)

    def for_accuracy(self, max_loss: float | None) -> FineTuned:
        judging = judges(self._start, self._validation, self._course.random)
        keeper = Keeper(self._start, self._course.teacher, judging, self._tell, self._threads)
        with self._training(measured_afterwards=1):
            train_for_accuracy(self._course, keeper)
            network, result = self._finished(keeper.best, "accuracy", max_loss)
        remarks = [*self._remarks, *self._remarks_on(network)]
        if result.worst_loss > self._before.worst_loss:
            cause = (
                f"on the {result.samples:,} test samples it does worse than before, unlike on the validation samples."
            )
            remarks.append(note("worse-on-test", cause, "More samples would tell the two networks apart."))
        return FineTuned(network, result, self._before, remarks=tuple(remarks))

    def for_least_logic(self, target: Target, max_loss: float | None) -> FineTuned:
        limit = DEFAULT_MAX_LOSS if max_loss is None else max_loss
        training = self._course.samples.training
        steering = for_steering(self._validation, training, self._course.random)
        front = Front(self._validation, steering, limit, target, self._tell)
        before = replace(self._before, hardware=front.offer(self._start).hardware)

        def measured(candidate: Candidate) -> FineTuned:
            network, result = self._finished(candidate.network, "luts", None, max_loss)
            return FineTuned(network, replace(result, hardware=candidate.hardware), before)

        with self._training(measured_afterwards=_USUAL_FRONT):
            offer_priced(front, self._start, training, self._budget, self._seed)
            train_for_least_logic(self._course, front)
            points = tuple(map(measured, front.candidates))
        chosen = points[front.candidates.index(front.chosen)]
        network = as_quantized(unwrapped(chosen))
        remarks = *self._remarks, *self._remarks_on(network), *_doubts_on_logic(chosen.evaluation, limit)
        return FineTuned(network, chosen.evaluation, before, points, remarks)

    @contextmanager
    def _training(self, measured_afterwards: int) -> Iterator[None]:
        def stop() -> None:
            self._budget.is_interrupted = True
            print("\nStopping, to keep the best network so far.", file=sys.stderr)

        self._budget.set_aside((1 + measured_afterwards) * self._measuring_seconds)
        with training_settings(self._threads), deferring_ctrl_c(stop):
            yield

    def _tell(self, result: Evaluation) -> None:
        note_step(f"{min(self._budget.spent, 1):.0%} done, {progress_words(result)}")
        if self._progress:
            self._progress(result)

    def _finished(
        self, network: QuantizedNetwork, objective: str, max_loss: float | None, excused: float | None = None
    ) -> tuple[QuantizedNetwork, Evaluation]:
        """With its record and its verdict, and its result on the test samples."""
        start, samples = self._start, self._course.samples
        if network.tuning and network.plan is not start.plan:
            trained_on = np.union1d(start.trained_on, samples.training_prints)
            network = replace(network, tuning=Tuning(objective, self._budget.steps_taken, self._seed, trained_on))
        if network.plan is not start.plan:
            seen = np.concatenate([start.fingerprints, samples.training_prints, samples.validation_prints])
            network = replace(network, fingerprints=np.unique(seen))
        result = self._test.examine(network, self._threads)
        excused = start.verdict.max_loss if excused is None else excused
        return replace(network, verdict=verdict_on(network, result, self._test).given(max_loss, excused)), result

    def _doubts_on_test(self) -> Iterator[Diagnostic]:
        seen, trained = self._before.calibration_samples, np.isin(self._test.fingerprints, self._start.trained_on).sum()
        if seen:
            count, use, severity = (trained, "train", doubt) if trained else (seen, "calibrate or choose", note)
            cause = f"{count:,} of the {self._before.samples:,} test samples served to {use} the first network."
            yield severity("test-seen", cause, "They flatter the figures, so give others to test on.")

    def _remarks_on(self, network: QuantizedNetwork) -> Iterator[Diagnostic]:
        if self._budget.is_interrupted:
            yield note("interrupted", f"fine-tuning was interrupted after {self._budget.steps_taken:,} steps.")
        if network.plan is self._start.plan:
            cause = "no network that fine-tuning tried was better on the validation samples, so this is the first one."
            yield note("not-improved", cause, "Give more samples or more {}.", Option("minutes"))


def _doubts_on_logic(result: Evaluation, limit: float) -> Iterator[Diagnostic]:
    if result.worst_loss > limit:
        cause = f"on the test samples the drop is {result.worst_loss:.2f} points, over the budget of {limit:g}."
        yield doubt("over-budget", cause, "Give more samples, or take a larger network if the front has one.")
    if result.hardware and not result.hardware.fits:
        cause = f"with {result.hardware.lut:,} LUTs, its fully parallel design does not fit the {result.hardware.part}."
        yield doubt("does-not-fit", cause, "Give a larger {} or {}.", Option("part"), Option("max_loss"))

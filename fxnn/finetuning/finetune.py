"""The library's `finetune`."""

from collections.abc import Callable, Sequence
from typing import Any

from fxnn._support.errors import FxnnError, check_choice, check_count, warn
from fxnn._support.extras import require
from fxnn._support.progress import reporting
from fxnn.analysis.exploring.searching import target_for
from fxnn.analysis.measuring.evaluation import samples_to_run
from fxnn.analysis.measuring.metrics import metric_of
from fxnn.analysis.quantizing.request import check_max_loss
from fxnn.analysis.results import Evaluation
from fxnn.finetuning.budget import Budget
from fxnn.finetuning.refusals import check_trainable, check_trainable_for_accuracy, check_trainable_for_logic
from fxnn.finetuning.result import FineTuned
from fxnn.finetuning.samples import divided
from fxnn.network.network import Network, unwrapped
from fxnn.network.quantized import as_quantized

OBJECTIVES = ("accuracy", "luts")


def finetune(
    network: Network,
    x: Any,
    y: Any = None,
    minutes: float | None = None,
    *,
    steps: int | None = None,
    objective: str = "accuracy",
    max_loss: float | None = None,
    x_test: Any = None,
    y_test: Any = None,
    classes: Sequence[str] | None = None,
    metric: Any = None,
    part: str | None = None,
    clock_mhz: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[Evaluation], None] | None = None,
) -> FineTuned:
    """Trains a quantized network toward its float model, and returns a new one. It needs PyTorch, and no labels.

    It takes so many `minutes`, by default 5, or so many `steps`. The same steps, `seed` and `threads` give the same
    network on one machine. Ctrl-C ends it early, with the best network so far.

    Some samples are held out to choose the best network, by the `metric` if one is given, and the start is one of the
    candidates. Others are held out to measure the result, unless `x_test` gives those. `progress` is called with the
    result of each candidate.

    The `objective` "accuracy" keeps every width, and `max_loss` is as for `quantize`. With "luts", each weight and each
    channel learns its width, for the smallest fully parallel design that loses at most `max_loss` points, by default
    0.5. `part` and `clock_mhz` are then as for `generate`.
    """
    budget = Budget(minutes, steps)
    check_choice("objective", objective, OBJECTIVES)
    if max_loss is not None:
        check_max_loss(max_loss)
    if threads is not None:
        check_count("threads", threads, 1, 1024)
    if y_test is not None and x_test is None:
        raise FxnnError("y_test needs its samples. Give those as x_test.")
    start = as_quantized(unwrapped(network, "finetune"))
    check_trainable(start)
    if target := target_for(objective, part, clock_mhz):
        check_trainable_for_logic(start)
    else:
        check_trainable_for_accuracy(start)
    require("torch", "torch", "Fine-tuning")
    from fxnn.finetuning.training.run import Run

    with reporting("Fine-tuning"):
        test = None if x_test is None else samples_to_run(start, x_test, y_test, classes)
        data, model = samples_to_run(start, x, y, classes), start.model
        start = start.sized_for(data)
        samples = divided(start, data, test, seed)
        run = Run(start, samples, budget, metric_of(metric), seed, threads, progress)
        result = run.for_least_logic(target, max_loss) if target else run.for_accuracy(max_loss)
    result = result._with_model(model)
    warn(*(each for each in result.diagnostics if each not in start.diagnostics))
    return result

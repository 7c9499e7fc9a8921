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
    """Trains a quantized network toward its float model, and returns a `FineTuned` network. It needs PyTorch.

    This is quantization-aware training with distillation. Validation samples choose the best network that training
    passes through, and the first one is among the candidates. Ctrl-C ends the training early, with the best so far.

    Args:
        network: A result of `quantize`, `finetune` or `load`.
        x: The training samples: an array, a loader or a result of `load_data`.
        y: Their labels, which are optional.
        minutes: How long to train. The default is 5.
        steps: Trains for so many steps instead. The same steps, seed and threads give the same network on one machine.
        objective: "accuracy" keeps every width. With "luts", each weight and each channel learns its width, for the
            smallest fully parallel design within `max_loss`.
        max_loss: The greatest accuracy drop, in points. For "luts" the default is 0.5; otherwise it is as for
            `quantize`.
        x_test: Samples that measure the result. By default, a part of `x` is held out for that.
        y_test: Their labels.
        classes: The names of the classes, as for `evaluate`.
        metric: The metric that judges the networks, as for `evaluate`.
        part: For "luts", the FPGA, as for `generate`.
        clock_mhz: For "luts", the design's clock.
        seed: Picks the held-out samples and the order of the batches.
        threads: The threads of PyTorch and the emulator.
        progress: A function that is called with the `Evaluation` of each candidate.

    Example:
        >>> import fxnn
        >>> from fxnn.demo import DATA, MODEL
        >>> data = fxnn.load_data(DATA, MODEL, scale=1 / 16)
        >>> rounded = fxnn.quantize(MODEL, data, weight_bits=3, activation_bits=8)
        >>> tuned = fxnn.finetune(rounded, data, steps=50)
        >>> tuned.evaluation.agreement > 0.95
        True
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

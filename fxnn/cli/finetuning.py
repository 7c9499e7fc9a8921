"""The command that trains a quantized network."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fxnn._support.diagnostics import RUIN
from fxnn._support.errors import CheckError, FxnnError
from fxnn.cli import options
from fxnn.cli.display import print_json, print_table, say, steps_on_stderr
from fxnn.cli.help import Command

if TYPE_CHECKING:
    from fxnn.analysis.results import Evaluation
    from fxnn.finetuning.result import FineTuned

_PLOT = "front.png"


@click.command(cls=Command)
@options.together(options.model, options.data, options.widths, options.settings, options.stream)
@click.option("--test-data", metavar="FILE", help="Samples to measure the result on.  [default: part of the data]")
@click.option("--test-labels", metavar="FILE", help="The labels of --test-data, if they are not in that file.")
@click.option("--minutes", type=options.Number(example="5 or 0.5"), help="How long to train.  [default: 5]")
@click.option("--steps", type=int, metavar="N", help="Train for so many steps instead, which can be repeated exactly.")
@click.option(
    "--objective",
    default="accuracy",
    metavar="accuracy|luts",
    help="accuracy keeps every width; luts learns them, for the smallest fully parallel design.",
)
@click.option(
    "--max-loss",
    type=options.Number(least=0),
    metavar="POINTS",
    help="The accuracy drop that is acceptable.  [default: 0.5 for luts, and else 10]",
)
@options.target
@options.destination("FILE", "The .fxnn file to write.", required=True)
@click.option("--front", metavar="DIR", help="For luts: write each network of the Pareto front here, and its plot.")
@options.together(options.force, options.strict, options.as_json)
def finetune(out: str, front: str | None, force: bool, as_json: bool, **shared: Any) -> None:
    """Train a quantized network, to win back accuracy or save logic.

    This is quantization-aware training, distilled from the float model. It needs PyTorch, and no labels.

    \b
    Examples:
      fxnn finetune model.keras --data train.npz --scale 1/255 --weight-bits binary --activation-bits 4 -o net.fxnn
      fxnn finetune net.fxnn --data train.npz --test-data test.npz --minutes 10 -o tuned.fxnn
      fxnn finetune model.keras --data train.npz --objective luts --max-loss 1 --output logits -o small.fxnn
    """
    from fxnn._support.extras import require
    from fxnn._support.processes import deferring_ctrl_c
    from fxnn.analysis.reports.wording import progress_words
    from fxnn.cli.job import Job
    from fxnn.finetuning import finetune as finetuning
    from fxnn.finetuning.budget import Budget
    from fxnn.network.network import Network, unwrapped
    from fxnn.network.quantized import as_quantized

    job = Job(shared)
    job.check_network_destination(out, force)
    if front:
        _check_front_folder(Path(front), Path(out), shared["objective"], force)
    _check_writable(Path(out))
    Budget(shared["minutes"], shared["steps"])  # It refuses wrong ones before any long work.
    require("torch", "torch", "fxnn finetune")
    data, test = job.required_data(), job.test_file
    passed_on = ("minutes", "steps", "objective", "max_loss", "metric", "part", "clock_mhz", "seed", "threads")
    start, tell = Network(job.network), steps_on_stderr("finetune")
    result = finetuning.finetune(
        start,
        data,
        x_test=test,
        progress=lambda tried: tell(progress_words(tried)),
        **{name: shared[name] for name in passed_on},
    )
    with deferring_ctrl_c(lambda: None):
        result.save(out)
        if front:
            _save_front(Path(front), result)
    if as_json:
        points = [each.evaluation.to_dict() for each in result.front]
        print_json(
            {"file": out, "before": result.before.to_dict(), "check": result.evaluation.to_dict(), "front": points}
        )
    else:
        _report(result)
        say(f"\nWrote {out}." + (f"\nWrote the front's networks and {_PLOT} to {front}." if front else ""))
    if any(each.severity == RUIN for each in result.diagnostics):
        loss = math.ceil(as_quantized(unwrapped(result)).verdict.loss)
        raise CheckError(
            f"{out}: the network is unfit for use, as the warning above says, and is written only to keep the "
            f"training. Fine-tune it further, or give --max-loss {loss} to the commands that take it."
        )


def _check_writable(path: Path) -> None:
    """Before the training, which would otherwise be lost."""
    from fxnn._support.files import staged

    if path.is_dir():
        raise FxnnError(f"{path}: it is a folder. Choose another name.")
    with staged(path.parent):
        pass


def _check_front_folder(folder: Path, out: Path, objective: str, force: bool) -> None:
    if objective != "luts":
        raise FxnnError("only training for the least logic has a front. Give --objective luts, or leave out --front.")
    if (
        folder.resolve() == out.resolve()
        or folder.is_file()
        or (folder.is_dir() and any(folder.iterdir()) and not force)
    ):
        raise FxnnError(f"{folder}: it is not an empty folder. Choose another name, or use --force.")


def _save_front(folder: Path, result: FineTuned) -> None:
    from fxnn._support.files import staged
    from fxnn.analysis.reports import plots
    from fxnn.analysis.results import cost_of

    with staged(folder) as staging:
        for each in result.front:
            each.save(staging / f"{cost_of(each.evaluation, 'luts')}_luts.fxnn")
        (staging / _PLOT).write_bytes(plots.png(result.plot(plots.axes_to_save())))


def _report(result: FineTuned) -> None:
    from fxnn.analysis.results import figure_lines
    from fxnn.cli.models import print_formats
    from fxnn.network.network import unwrapped

    print_formats(unwrapped(result))
    if result.front:
        say()
        rows = [_front_row(each.evaluation, each.evaluation is result.evaluation) for each in result.front]
        print_table(("LUTs", "flip-flops", "latency", "drop", "95% confidence", ""), rows)
    for title, each in (("Before", result.before), ("After", result.evaluation)):
        size = f", in about {each.hardware.lut:,} LUTs of the {each.hardware.part}" if each.hardware else ""
        say(f"\n{title} fine-tuning{size}:")
        for line in figure_lines(each):
            say(f"  {line}")


def _front_row(result: Evaluation, is_chosen: bool) -> tuple[str, ...]:
    from fxnn.analysis.results import loss_range

    hardware = result.hardware
    assert hardware
    sizes = (f"{each:,}" for each in (hardware.lut, hardware.ff, hardware.latency_cycles))
    return *sizes, f"{result.worst_loss:z.2f}", loss_range(result), "chosen" * is_chosen

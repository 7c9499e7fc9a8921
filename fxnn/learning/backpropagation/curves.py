"""The files that training leaves: the model, and its learning curves."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fxnn._support.publishing import publish
from fxnn.analysis.reports.plots import png
from fxnn.learning.backpropagation.training import Training


def save_runs(runs: Sequence[Training], folder: Path, force: bool) -> list[Path]:
    """The model is that of the first run."""
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    rows = ["precision,epoch,error,accuracy\n"]
    left, right = figure.subplots(1, 2)
    for run in runs:
        epochs = range(1, len(run.errors) + 1)
        left.semilogy(epochs, run.errors, ".-")
        right.plot(epochs, [100 * accuracy for accuracy in run.accuracies], ".-", label=run.precision)
        rows += [
            f"{run.precision},{e},{error:.7g},{share:.7g}\n"
            for e, error, share in zip(epochs, run.errors, run.accuracies)
        ]
    for axes, label in ((left, "mean squared error in training"), (right, "held-out accuracy (%)")):
        axes.set(xlabel="epoch", ylabel=label)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.25)
    right.legend()
    files = {"model.h5": runs[0]._keras_file(), "learning.csv": "".join(rows).encode(), "learning.png": png(left)}
    return publish(
        folder, {name: [content] for name, content in files.items()}, {"files": {name: {} for name in files}}, force
    )

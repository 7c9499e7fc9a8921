"""What measuring gives: plain values, and the sentences that state them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, TypeVar

from fxnn._support.diagnostics import NOTE, Diagnostic, as_flag
from fxnn._support.extras import require
from fxnn._support.tables import as_html
from fxnn.analysis.layer_reports import LayerReport, layer_table, steps_table
from fxnn.hardware.figures import Estimate

RUINOUS_LOSS = 10  # In points of accuracy, or in percent of the float model's RMSE.
_T = TypeVar("_T")


@dataclass(frozen=True)
class Finding:
    """A tensor at fault, with its share of the output's error. Setting `tensor` to `remedy` for `layer` mends it."""

    layer: str
    tensor: str
    share: float
    cause: str
    remedy: str | int

    def __str__(self) -> str:
        return (
            f"{self.share:.0%} of the error comes from the {self.tensor} of {self.layer!r}: {self.cause}. "
            f"Set layers: {{{self.layer}: {{{self.tensor}: {self.remedy}}}}}"
        )


@dataclass(frozen=True)
class WeakClass:
    """A class that loses over 10 points, and surely more than the others do.

    Without labels, its `samples` are those to which the float model gives it. The counts are of right answers.
    """

    name: str
    samples: int
    right: int
    float_right: int

    @property
    def loss(self) -> float:
        return 100 * (self.float_right - self.right) / self.samples

    @property
    def is_lost(self) -> bool:
        return self.right < self.float_right / 2


@dataclass(frozen=True, kw_only=True, repr=False)
class Evaluation:
    """Figures for a network's first output; those that do not apply are None.

    `loss` is in percentage points: of accuracy, or without labels of agreement with the float model's class.
    For regression it is the rise in RMSE, in percent. `loss_interval` is its 95% confidence interval.
    With a `metric`, whose own confidence interval is `metric_interval`, the `loss` is its drop from `float_metric`, in
    the `loss_unit`. `seed` and `calibration_indices` are those of the network.
    `snr_db` sets the outputs against the float model's, and
    `rmse` against the targets. `calibration_samples` counts the samples that were also used to calibrate.
    `evaluate` adds a report on each of the `layers` and, if accuracy dropped, `findings` on the cause.
    `weak_classes` are those that lose much more than the rest. `notes` are the `diagnostics` in words, and `doubts`
    those that put the result's use in question. `is_reliable` is false if the figures can support no choice of
    width, as when the float model itself is near chance.
    If outliers spoil the figures, `without_outliers` has those of the others.
    A sweep adds an estimate of the `hardware` that `generate` would write.
    The tries of a search have the `expected_loss_interval` by which it steers, if there are class labels.
    """

    samples: int
    calibration_samples: int = 0
    accuracy: float | None = None
    float_accuracy: float | None = None
    agreement: float | None = None
    loss: float | None = None
    loss_interval: tuple[float, float] | None = None
    rmse: float | None = None
    float_rmse: float | None = None
    snr_db: float | None = None
    metric_name: str | None = None
    metric: float | None = None
    float_metric: float | None = None
    metric_interval: tuple[float, float] | None = None
    loss_unit: str | None = None
    seed: int | None = None
    calibration_indices: tuple[int, ...] = ()
    parameter_bits: int = 0
    bit_operations: int = 0
    weak_classes: tuple[WeakClass, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    is_reliable: bool = True
    other_outputs: tuple["Evaluation", ...] = ()

    layers: tuple[LayerReport, ...] = ()
    findings: tuple[Finding, ...] = ()
    without_outliers: "Evaluation | None" = None
    hardware: Estimate | None = None
    expected_loss_interval: tuple[float, float] | None = None

    def __repr__(self) -> str:
        return f"<fxnn.{type(self).__name__}: {', '.join(self._headlines())}>"

    def _headlines(self) -> list[str]:
        loss = "error {:z.2f}%" if self.agreement is None and self.metric is None else "drop {:z.2f}"
        figures = {
            f"{self.metric_name} {{:.4g}}": self.metric,
            "accuracy {:.2%}": self.accuracy,
            "RMSE {:.4g}": self.rmse,
            loss: self.loss,
        }
        known = [text.format(value) for text, value in figures.items() if value is not None]
        return [*known, f"{self.parameter_bits:,} parameter bits", f"{self.samples:,} samples"]

    def _repr_html_(self) -> str:
        tables = [layer_table(self.layers), steps_table(self.layers)] if self.layers else []
        return as_html([*tables, " ".join(figure_lines(self)), *self.notes, *map(str, self.findings)])

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(map(str, self.diagnostics))

    @property
    def doubts(self) -> tuple[str, ...]:
        return tuple(map(str, doubts_of(self)))

    @property
    def worst_loss(self) -> float:
        """The greatest `loss` of any output, or of a class that is lost while the whole hardly shows it."""
        losses = [output.loss or 0.0 for output in (self, *self.other_outputs)]
        if max(losses) <= RUINOUS_LOSS:
            classes = (each for output in (self, *self.other_outputs) for each in output.weak_classes)
            losses += [each.loss for each in classes if each.is_lost]
        return max(losses)

    def to_dataframe(self) -> Any:
        """Returns a pandas DataFrame with a row for each output."""
        return dataframe_of([row_of(each) | {"seed": self.seed} for each in (self, *self.other_outputs)])

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as `--json` prints them."""
        return asdict(self) | {
            "notes": [each.text(as_flag) for each in self.diagnostics],
            "doubts": [each.text(as_flag) for each in doubts_of(self)],
            "diagnostics": [each.to_dict() for each in self.diagnostics],
            "other_outputs": [each.to_dict() for each in self.other_outputs],
            "without_outliers": self.without_outliers and self.without_outliers.to_dict(),
        }


@dataclass(frozen=True, kw_only=True, repr=False)
class SweepPoint(Evaluation):
    """An evaluation at one width. In a grid `bits` is that of the weights; `layer` is set if only it was narrowed.

    Weights of 1 or 2 bits have the `levels` binary, ternary or odd2.
    """

    bits: int
    weight_bits: int
    activation_bits: int
    layer: str | None = None
    arithmetic: str = "fixed"
    levels: str | None = None

    def _headlines(self) -> list[str]:
        widths = f"weights {self.levels or self.weight_bits}", f"activations {self.activation_bits}"
        return [*widths, *([f"layer {self.layer!r}"] if self.layer else []), *super()._headlines()]

    def to_dict(self) -> dict[str, Any]:
        """Without the `calibration_indices`, which are the same at every width."""
        return {key: value for key, value in super().to_dict().items() if key != "calibration_indices"}


class Tries(NamedTuple):
    results: Sequence[Evaluation]  # All that a sweep or a search measured.
    chosen: Evaluation | None
    objective: str = "parameter_bits"


def by_width(points: Iterable[SweepPoint]) -> list[list[SweepPoint]]:
    """Groups the points that differ only in their seed."""
    runs: dict[tuple[Any, ...], list[SweepPoint]] = {}
    for point in points:
        key = point.weight_bits, point.activation_bits, point.layer, point.arithmetic, point.levels
        runs.setdefault(key, []).append(point)
    return list(runs.values())


def pareto_front(points: Iterable[_T], cost: Callable[[_T], float], merit: Callable[[_T], float]) -> list[_T]:
    """The points that have more merit than all that cost less, from the cheapest up."""
    front: list[_T] = []
    for point in sorted(points, key=lambda point: (cost(point), -merit(point))):
        if not front or merit(point) > merit(front[-1]):
            front.append(point)
    return front


def row_of(result: Evaluation) -> dict[str, Any]:
    """Its plain figures and those of its hardware, with each interval as two."""
    row = {key: value for key, value in vars(result.hardware).items() if key != "layer"} if result.hardware else {}
    row = vars(result) | row
    for name in ("loss", "metric"):
        row[f"{name}_low"], row[f"{name}_high"] = row[f"{name}_interval"] or (None, None)
    return {key: value for key, value in row.items() if isinstance(value, int | float | str | None)}


def dataframe_of(rows: Sequence[dict[str, Any]]) -> Any:
    """It leaves out the columns that apply to no row."""
    frame = require("pandas", "pandas", "A data frame").DataFrame(rows)
    first = [name for name in ("bits", "seed", "metric") if name in frame]
    return frame[first].join(frame.drop(columns=first).dropna(axis="columns", how="all"))


def with_diagnostics(result: Evaluation, *diagnostics: Diagnostic) -> Evaluation:
    return replace(result, diagnostics=tuple(dict.fromkeys((*result.diagnostics, *diagnostics))))


def doubts_of(result: Evaluation) -> tuple[Diagnostic, ...]:
    return tuple(each for each in result.diagnostics if each.severity != NOTE)


def cost_of(result: Evaluation, objective: str) -> int:
    if objective != "luts":
        return int(getattr(result, objective))
    assert result.hardware
    return result.hardware.lut


def loss_range(result: Evaluation) -> str:
    return "{:z.2f} to {:z.2f}".format(*result.loss_interval) if result.loss_interval else ""


def _metric_line(result: Evaluation) -> str:
    line = f"{result.metric_name} {result.metric:.4g}, float {result.float_metric:.4g}: "
    line += f"{result.loss:z.2f} {result.loss_unit} lost"
    return f"{line} (95% confidence interval {loss_range(result)})." if result.loss_interval else f"{line}."


def figure_lines(result: Evaluation) -> list[str]:
    lines = []
    for number, output in enumerate((result, *result.other_outputs), start=1):
        parts = []
        if output.metric is not None:
            parts.append(_metric_line(output))
            if output.accuracy is not None:
                parts.append(f"Accuracy {output.accuracy:.2%}, float {output.float_accuracy:.2%}.")
        elif output.accuracy is not None and output.float_accuracy is None:  # Rules have no float model.
            parts.append(f"Accuracy {output.accuracy:.2%}. Rows that the rules were learnt from would flatter it.")
        elif output.accuracy is not None:
            parts.append(
                f"Accuracy {output.accuracy:.2%}, float {output.float_accuracy:.2%}: "
                f"{output.loss:z.2f} points lost (95% confidence interval {loss_range(output)})."
            )
        if output.rmse is not None:
            parts.append(f"RMSE {output.rmse:.4g}, float {output.float_rmse:.4g}.")
        if output.agreement is not None:
            parts.append(f"Agreement with float {output.agreement:.2%}.")
        if output.snr_db is not None:
            parts.append(f"Signal to noise {output.snr_db:.1f} dB.")
        lines += [(f"Output {number}: " if result.other_outputs else "") + part for part in parts]
    shared = f", of which {result.calibration_samples:,} also calibrated" if result.calibration_samples else ""
    lines.append(f"Measured on {result.samples:,} sample{'s' * (result.samples != 1)}{shared}.")
    if result.without_outliers:
        lines.append(f"Without the outliers: {' '.join(figure_lines(result.without_outliers)[:-1])}")
    return lines

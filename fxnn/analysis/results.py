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
    """The accuracy of a network's first output. Figures that do not apply are None, and shares are fractions.

    Attributes:
        samples: The number of samples that were measured.
        calibration_samples: How many of them also calibrated the network.
        accuracy: The share of right answers, beside the `float_accuracy` of the float model.
        agreement: The share of samples for which the network picks the float model's class.
        loss: The accuracy drop in percentage points or, without labels, the disagreement. For a regression it is the
            rise in RMSE, in percent. With a metric, it is that metric's drop, in the `loss_unit`.
        loss_interval: The 95% confidence interval of the drop.
        rmse: The error against the regression targets, beside the `float_rmse`.
        snr_db: The signal-to-noise ratio of the outputs, against the float model's.
        metric: The value of the metric `metric_name`, beside the `float_metric`. Its 95% confidence interval is
            `metric_interval`.
        seed: The seed that picked the calibration samples, whose rows are the `calibration_indices`.
        parameter_bits: The bits of the weights, biases and scales.
        bit_operations: For every product in one sample, the width of one factor times that of the other.
        weak_classes: The classes whose accuracy drops much more than that of the rest.
        diagnostics: The warnings, as data.
        is_reliable: False if the figures cannot support a choice of width, as when the float model scores near chance.
        other_outputs: An `Evaluation` for each further output.
        layers: From `evaluate`, each layer's formats, range, clipping and signal-to-noise ratio.
        findings: From `evaluate`, the causes of a drop, and the settings that would remove them.
        without_outliers: The figures of the other samples, if outliers spoil these.
        hardware: From a sweep, the `Estimate` of what `generate` would write.
        expected_loss_interval: In a search's trials with class labels, the expected drop by which it steers.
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
        """Returns the `diagnostics` in words."""
        return tuple(map(str, self.diagnostics))

    @property
    def doubts(self) -> tuple[str, ...]:
        """Returns those `notes` that put the result in doubt."""
        return tuple(map(str, doubts_of(self)))

    @property
    def worst_loss(self) -> float:
        """Returns the greatest drop of any output, or that of a class which the network fails on."""
        losses = [output.loss or 0.0 for output in (self, *self.other_outputs)]
        if max(losses) <= RUINOUS_LOSS:
            classes = (each for output in (self, *self.other_outputs) for each in output.weak_classes)
            losses += [each.loss for each in classes if each.is_lost]
        return max(losses)

    def to_dataframe(self) -> Any:
        """Returns a pandas DataFrame with a row for each output."""
        return dataframe_of([row_of(each) | {"seed": self.seed} for each in (self, *self.other_outputs)])

    def to_dict(self) -> dict[str, Any]:
        """Returns plain values, as `--json` prints them."""
        return asdict(self) | {
            "notes": [each.text(as_flag) for each in self.diagnostics],
            "doubts": [each.text(as_flag) for each in doubts_of(self)],
            "diagnostics": [each.to_dict() for each in self.diagnostics],
            "other_outputs": [each.to_dict() for each in self.other_outputs],
            "without_outliers": self.without_outliers and self.without_outliers.to_dict(),
        }


@dataclass(frozen=True, kw_only=True, repr=False)
class SweepPoint(Evaluation):
    """An `Evaluation` at one width of a sweep.

    Attributes:
        bits: The width. In a grid it is the `weight_bits`, beside the `activation_bits`.
        layer: In a per-layer sweep, the layer that was narrowed.
        arithmetic: "fixed" or "shift-add".
        levels: "binary", "ternary" or "odd2", if the weights take those values.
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
        """Returns plain values, without the `calibration_indices`, which are the same at every width."""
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
    line += f"a drop of {result.loss:z.2f} {result.loss_unit}"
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
                f"a drop of {output.loss:z.2f} points (95% confidence interval {loss_range(output)})."
            )
        if output.rmse is not None:
            parts.append(f"RMSE {output.rmse:.4g}, float {output.float_rmse:.4g}.")
        if output.agreement is not None:
            parts.append(f"Agreement with float {output.agreement:.2%}.")
        if output.snr_db is not None:
            parts.append(f"Signal-to-noise ratio {output.snr_db:.1f} dB.")
        lines += [(f"Output {number}: " if result.other_outputs else "") + part for part in parts]
    shared = f", of which {result.calibration_samples:,} also calibrated" if result.calibration_samples else ""
    lines.append(f"Measured on {result.samples:,} sample{'s' * (result.samples != 1)}{shared}.")
    if result.without_outliers:
        lines.append(f"Without the outliers: {' '.join(figure_lines(result.without_outliers)[:-1])}")
    return lines

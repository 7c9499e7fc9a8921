"""Results as tables and sentences, for the terminal and the report alike."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from fxnn.analysis.results import Evaluation, LayerReport, SweepPoint
from fxnn.hardware.estimates import Estimate
from fxnn.hardware.targets.parts import RESOURCES

COSTS = {"parameter_bits": "parameter bits", "bit_operations": "bit operations", "luts": "LUTs"}
WIDTH_RULES = (
    "Unless set otherwise, the input has at least 8 bits, the last layer's outputs at least 16, and biases sit\n"
    "at the accumulator's binary point. Results that are only added, and global averages, keep 8 bits, and the\n"
    "inner parts of recurrent, attention and normalization layers get more bits where they need them.\n"
    "Parameter bits count weights, biases, shifts and any multipliers of channels."
)


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    text_columns: int


def _table(items: Sequence[Any], columns: dict[str, Callable[[Any], Any]], text_columns: int) -> Table:
    """Leaves out the columns that are empty in every row."""
    cells = {title: [cell(item) or "" for item in items] for title, cell in columns.items()}
    kept = {title: column for title, column in cells.items() if any(column)}
    return Table(
        list(kept), [list(row) for row in zip(*kept.values())], len(set(list(columns)[:text_columns]) & set(kept))
    )


def _shown(value: float | None, pattern: str) -> str:
    return "" if value is None else format(value, pattern)


def _interval(result: Evaluation) -> str:
    return "{:z.2f} to {:z.2f}".format(*result.loss_interval) if result.loss_interval else ""


def _share(fraction: float | None) -> str:
    return "" if fraction is None else "0" if not fraction else "<0.01%" if fraction < 1e-4 else f"{fraction:.2%}"


def weights_text(bits: int, levels: str | None) -> str:
    return f"{levels or f'{bits}-bit'} weights"


def uniform_text(bits: int, levels: str | None, activation_bits: int) -> str:
    return f"{weights_text(bits, levels)} and {activation_bits}-bit activations throughout"


def sweep_table(points: Sequence[SweepPoint]) -> Table:
    is_grid = any(point.weight_bits != point.activation_bits for point in points)
    has_shift_add = any(point.arithmetic != "fixed" for point in points)
    classifies = points[0].agreement is not None
    columns: dict[str, Callable[[SweepPoint], Any]] = {
        "layer": lambda point: point.layer,
        "arithmetic": lambda point: has_shift_add and point.arithmetic,
        "weight bits" if is_grid else "bits": lambda point: str(point.bits),
        "levels": lambda point: point.levels,
        "activation bits": lambda point: is_grid and str(point.activation_bits),
        "accuracy": lambda point: _shown(point.accuracy, ".2%"),
        "RMSE": lambda point: _shown(point.rmse, ".4g"),
        "loss" if classifies else "loss, %": lambda point: _shown(point.loss, "z.2f"),
        "95% interval": _interval,
        "worst output's loss": lambda point: point.other_outputs and f"{point.worst_loss:z.2f}",
        "agreement": lambda point: _shown(point.agreement, ".2%"),
        "SNR, dB": lambda point: point.accuracy is None and _shown(point.snr_db, ".1f"),
        "parameter bits": lambda point: f"{point.parameter_bits:,}",
        "LUTs": lambda point: point.hardware and f"{point.hardware.lut:,}",
        "flip-flops": lambda point: point.hardware and f"{point.hardware.ff:,}",
        "DSP": lambda point: point.hardware and f"{point.hardware.dsp:,}",
        "block RAM": lambda point: point.hardware and f"{point.hardware.bram:g}",
        "part's use": lambda point: point.hardware and _greatest_use(point.hardware),
        "latency": lambda point: point.hardware and f"{point.hardware.latency_cycles:,}",
        "interval": lambda point: point.hardware and f"{point.hardware.interval_cycles:,}",
    }
    return _table(points, columns, 2)


def layer_table(reports: Sequence[LayerReport]) -> Table:
    columns: dict[str, Callable[[LayerReport], Any]] = {
        "layer": lambda report: report.layer,
        "weights": lambda report: report.weights,
        "bias": lambda report: report.bias,
        "sum": lambda report: report.accumulator,
        "output": lambda report: report.output,
        "float range": lambda report: f"{report.low:.3g} to {report.high:.3g}",
        "clipped": lambda report: _share(report.clipped),
        "zeroed": lambda report: _share(report.zeroed),
        "weights zeroed": lambda report: _share(report.weights_zeroed),
        "overflows": lambda report: report.accumulator_overflows and f"{report.accumulator_overflows:,}",
        "SNR, dB": lambda report: _decibels(report.snr_db),
    }
    return _table(reports, columns, 5)


def steps_table(reports: Sequence[LayerReport]) -> Table | None:
    """How the error of each state grows with time: at the steps 1, 2, 4 and so on, and at the last."""
    if not (states := [report for report in reports if report.snr_db_by_step]):
        return None
    lengths = {len(report.snr_db_by_step) for report in states}
    steps = sorted({1 << power for power in range(max(lengths).bit_length())} | lengths)
    rows = [
        [report.layer, *(_decibels(*report.snr_db_by_step[step - 1 : step]) for step in steps)] for report in states
    ]
    return Table(["SNR in dB, at step", *map(str, steps)], rows, 1)


def _decibels(value: float | None = None) -> str:
    return "exact" if value == 300 else _shown(value, ".1f")


def hardware_table(total: Estimate) -> Table:
    columns: dict[str, Callable[[Estimate], Any]] = {
        "layer": lambda part: part.layer or "in all",
        "done in cycle": lambda part: f"{part.latency_cycles:,}",
        "busy cycles": lambda part: f"{part.interval_cycles:,}",
        "multipliers": lambda part: part.multipliers and f"{part.multipliers:,}",
        "adders": lambda part: part.adders and f"{part.adders:,}",
        "memory bits": lambda part: part.memory_bits and f"{part.memory_bits:,}",
        "LUTs": lambda part: f"{part.lut:,}",
        "flip-flops": lambda part: f"{part.ff:,}",
        "DSP": lambda part: part.dsp and f"{part.dsp:,}",
        "block RAM": lambda part: part.bram and f"{part.bram:g}",
    }
    return _table([*total.layers, total], columns, 1)


def _greatest_use(figures: Estimate) -> str:
    return f"{max(figures.use.values()):.0%}" + ", too much" * (not figures.fits) if figures.use else ""


def hardware_line(figures: Estimate | None) -> str:
    if not figures:
        return ""
    return (
        f"Hardware figures are estimates for fxnn generate on the {figures.part}, in cycles and cells."
        + " The part's use is\nthat of its fullest resource." * bool(figures.use)
    )


def use_line(figures: Estimate) -> str:
    if not figures.use:
        return "The cells are estimates for the 7 series, since the part is unknown."
    shares = ", ".join(f"{share:.0%} of the {RESOURCES[key]}" for key, share in figures.use.items() if share)
    return f"By these estimates it {'fits' if figures.fits else 'does not fit'} the {figures.part}: {shares}."


def float_line(result: Evaluation) -> str:
    """What a sweep's losses are measured against."""
    on = f"on {result.samples:,} {'held-out ' * (not result.calibration_samples)}samples"
    if result.float_accuracy is not None:
        return f"Float accuracy {result.float_accuracy:.2%} {on}. Loss is in percentage points."
    if result.float_rmse is not None:
        return f"Float RMSE {result.float_rmse:.4g} {on}. Loss is its rise in percent."
    what = "the share of classes that differ, in points" if result.agreement is not None else "the relative RMS error"
    return f"No labels: compared with the float model {on}. Loss is {what}."


def figure_lines(result: Evaluation) -> list[str]:
    lines = []
    for number, output in enumerate((result, *result.other_outputs), start=1):
        parts = []
        if output.accuracy is not None:
            parts.append(
                f"Accuracy {output.accuracy:.2%}, float {output.float_accuracy:.2%}: "
                f"{output.loss:z.2f} points lost (95% interval {_interval(output)})."
            )
        if output.rmse is not None:
            parts.append(f"RMSE {output.rmse:.4g}, float {output.float_rmse:.4g}.")
        if output.agreement is not None:
            parts.append(f"Agreement with float {output.agreement:.2%}.")
        if output.snr_db is not None:
            parts.append(f"Signal to noise {output.snr_db:.1f} dB.")
        lines += [f"Output {number}: " * bool(result.other_outputs) + part for part in parts]
    shared = f", of which {result.calibration_samples:,} also calibrated" * bool(result.calibration_samples)
    return [*lines, f"Measured on {result.samples:,} samples{shared}."]

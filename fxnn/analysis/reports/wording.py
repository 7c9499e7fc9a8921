"""Results as tables and sentences, for the terminal and the report alike."""

from collections.abc import Callable, Sequence
from typing import Any

from fxnn._support.tables import Table, shown
from fxnn.analysis.results import Evaluation, SweepPoint, loss_range
from fxnn.hardware.demands import Demand
from fxnn.hardware.figures import Estimate, rounded

_Columns = dict[str, Callable[[SweepPoint], Any]]
COSTS = {"parameter_bits": "parameter bits", "bit_operations": "bit operations", "luts": "LUTs"}
WIDTH_RULES = (
    "The widths are those of the weights and the hidden activations. Unless set otherwise, the input has\n"
    "at least 8 bits and the last layer's outputs at least 16. Results that are only added, and global\n"
    "averages, keep 8 bits. Parameter bits count the weights, the biases and the scales."
)


def widths_text(weight_bits: int, levels: str | None, activation_bits: int) -> str:
    return f"{levels or f'{weight_bits}-bit'} weights and {activation_bits}-bit activations"


def sweep_table(points: Sequence[SweepPoint]) -> Table:
    return Table.of(points, _key_columns(points) | _accuracy_columns(points) | _HARDWARE_COLUMNS, 2)


def sweep_tables(points: Sequence[SweepPoint]) -> tuple[list[Table], int]:
    """The same for a terminal, with the hardware apart, and the number of columns that name the points."""
    keys = _key_columns(points)
    figures = [_accuracy_columns(points)]
    if any(point.hardware for point in points):
        figures.append(_HARDWARE_COLUMNS)
    return [Table.of(points, keys | each, 2) for each in figures], len(Table.of(points, keys, 2).header)


def _key_columns(points: Sequence[SweepPoint]) -> _Columns:
    is_grid = any(point.weight_bits != point.activation_bits for point in points)
    has_shift_add = any(point.arithmetic != "fixed" for point in points)
    has_seeds = any(point.seed != points[0].seed for point in points)
    return {
        "layer": lambda point: point.layer,
        "arithmetic": lambda point: has_shift_add and point.arithmetic,
        "weight bits" if is_grid else "bits": lambda point: str(point.bits),
        "levels": lambda point: point.levels,
        "activation bits": lambda point: is_grid and str(point.activation_bits),
        "seed": lambda point: has_seeds and str(point.seed),
    }


def _accuracy_columns(points: Sequence[SweepPoint]) -> _Columns:
    return {
        "accuracy": lambda point: shown(point.accuracy, ".2%"),
        "RMSE": lambda point: shown(point.rmse, ".4g"),
        points[0].metric_name or "metric": lambda point: shown(point.metric, ".4g"),
        _drop_title(points[0]): lambda point: shown(point.loss, "z.2f"),
        "95% confidence": loss_range,
        "worst output": lambda point: point.other_outputs and f"{point.worst_loss:z.2f}",
        "agreement": lambda point: shown(point.agreement, ".2%"),
        "SNR, dB": lambda point: point.accuracy is None and shown(point.snr_db, ".1f"),
        "parameter bits": lambda point: f"{point.parameter_bits:,}",
    }


_HARDWARE_COLUMNS: _Columns = {
    "LUTs": lambda point: point.hardware and f"{point.hardware.lut:,}",
    "flip-flops": lambda point: point.hardware and f"{point.hardware.ff:,}",
    "DSP": lambda point: point.hardware and f"{point.hardware.dsp:,}",
    "block RAM": lambda point: point.hardware and f"{point.hardware.bram:g}",
    "part filled": lambda point: point.hardware and _greatest_use(point.hardware),
    "latency, cycles": lambda point: point.hardware and f"{point.hardware.latency_cycles:,}",
    "samples a second": lambda point: point.hardware and rounded(point.hardware.samples_per_second or 0),
}


def _drop_title(result: Evaluation) -> str:
    if result.metric is None:
        return "error, %" if result.agreement is None else "drop"
    return f"drop, {unit_of(result).strip()}"


def unit_of(result: Evaluation) -> str:
    """Of its drop, to follow a number."""
    is_percent = result.loss_unit == "percent" if result.loss_unit else result.agreement is None
    return "%" if is_percent else f" {result.loss_unit or 'points'}"


def _greatest_use(figures: Estimate) -> str:
    if not figures.use:
        return ""
    share = f"{max(figures.use.values()):.0%}"
    return share if figures.fits else f"{share}, too much"


def hardware_line(points: Sequence[SweepPoint], fills_part: bool = False, demand: Demand | None = None) -> str:
    """Which designs the hardware figures are those of."""
    if not (figures := points[0].hardware):
        return ""
    which = "fxnn generate --multipliers fit" if fills_part else "fxnn generate"
    if demand:
        which = f"the smallest dataflow design with {demand.text()}"
    text = (
        f"The hardware figures are estimates for {which},\non the {figures.part} at {figures.clock_mhz:g} MHz. "
        "The fullest resource says how far the part is filled."
    )
    if slow := [point for point in points if demand and point.hardware and not demand.is_met_by(point.hardware)]:
        text += f"\nThese rows are too slow, and show the nearest design: {'; '.join(map(point_name, slow))}."
    return text


def hardware_caveats(figures: Estimate, demand: Demand | None) -> list[str]:
    """What speaks against the design of the width that a sweep names."""
    if not figures.fits:
        return [f"No dataflow design of that width fits the {figures.part}. Take a larger part, or an NPU."]
    if demand and not demand.is_met_by(figures):
        return [f"Its design is too slow, however, with {demand.text(figures)}."]
    return []


def float_line(result: Evaluation) -> str:
    """What a sweep's figures are measured against."""
    on = f"on {result.samples:,} {'' if result.calibration_samples else 'held-out '}samples"
    luck = "\nOther samples would give another drop; the 95% confidence interval says how far off it may be."
    if result.float_metric is not None:
        return f"Float {result.metric_name} {result.float_metric:.4g} {on}. Its drop is in {result.loss_unit}.{luck}"
    if result.float_accuracy is not None:
        return f"Float accuracy {result.float_accuracy:.2%} {on}. The accuracy drop is in percentage points.{luck}"
    if result.float_rmse is not None:
        return f"Float RMSE {result.float_rmse:.4g} {on}. The error is its rise in percent."
    what = "The drop is the share of classes that differ, in points"
    what = "The error is the relative RMS error" if result.agreement is None else what
    return f"No labels: compared with the float model {on}. {what}."


def point_name(point: SweepPoint) -> str:
    name = f"{point.bits} bits"
    if point.bits != point.activation_bits or point.levels:
        name = widths_text(point.weight_bits, point.levels, point.activation_bits)
    if point.layer:
        name += f" in {point.layer}"
    if point.arithmetic != "fixed":
        name += " with shift-add arithmetic"
    return name


def verdict(point: SweepPoint | None, layer: str | None, max_loss: float, unit: str) -> str:
    """What to do about a sweep's narrowest point, for the whole model or for one layer."""
    if point is None:
        return (
            f"Every width{f' of {layer}' if layer else ''} has a drop of over {max_loss:g}{unit}. Sweep more bits, "
            "allow more with --max-loss, or run fxnn eval at the widest to see which layer is at fault."
        )
    text = f"Use {point_name(point)}: it is the narrowest tried whose drop is at most {max_loss:g}{unit}."
    if layer:
        return text
    if point.loss_interval and point.loss_interval[1] > max_loss:
        text += (
            f"\nIts drop is {point.loss:z.2f} here, but on other samples it may be up to {point.loss_interval[1]:.2f}."
            "\nFor more margin, take one bit more, or sweep with more data."
        )
    return f"{text}\nGive fxnn export or fxnn generate the same data and settings, with {options_for(point)}."


def options_for(point: SweepPoint) -> str:
    if point.arithmetic != "fixed":
        return f"--bits {point.activation_bits}, and `weights: lv{point.weight_bits}` in a --config file"
    if point.bits == point.activation_bits and point.levels in (None, "binary"):
        return f"--bits {point.bits}"
    return f"--weight-bits {point.levels or point.weight_bits} --activation-bits {point.activation_bits}"


def progress_words(result: Evaluation) -> str:
    size = f"{result.hardware.lut:,} LUTs, " if result.hardware else ""
    return f"{size}drop {result.worst_loss:z.2f}"

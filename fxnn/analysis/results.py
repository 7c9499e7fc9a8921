"""What measuring gives: plain values."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from fxnn.hardware.estimates import Estimate


@dataclass(frozen=True, kw_only=True)
class LayerReport:
    """One layer's formats and figures. `low` and `high` are the float model's; shares are fractions.

    `clipped` values met the overflow rule, and `zeroed` ones are zero only in fixed point.
    The state of a recurrent layer also has its signal to noise at each step, in the order in which the layer runs.
    """

    layer: str
    weights: str
    bias: str
    accumulator: str
    output: str
    table: str
    low: float
    high: float
    clipped: float
    zeroed: float
    snr_db: float
    weights_zeroed: float | None
    accumulator_overflows: int
    snr_db_by_step: tuple[float, ...] = ()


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


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Figures for a network's first output; those that do not apply are None.

    `loss` is in percentage points: of accuracy, or without labels of agreement with the float model's class.
    For regression it is the rise in RMSE, in percent. `loss_interval` is its 95% confidence interval.
    `snr_db` sets the outputs against the float model's, and
    `rmse` against the targets. `calibration_samples` counts the samples that were also used to calibrate.
    `evaluate` adds a report on each of the `layers` and, if accuracy dropped, `findings` on the cause.
    `doubts` are those `notes` that put the result's use in question. `has_grounds` is false if the figures can
    support no choice of width, as when the float model itself is near chance.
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
    parameter_bits: int = 0
    bit_operations: int = 0
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    has_grounds: bool = True
    other_outputs: tuple["Evaluation", ...] = ()

    layers: tuple[LayerReport, ...] = ()
    findings: tuple[Finding, ...] = ()
    hardware: Estimate | None = None
    expected_loss_interval: tuple[float, float] | None = None

    @property
    def worst_loss(self) -> float:
        """The greatest loss of any output."""
        return max(output.loss or 0.0 for output in (self, *self.other_outputs))

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as `--json` prints them."""
        return asdict(self)


@dataclass(frozen=True, kw_only=True)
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


def with_doubts(result: Evaluation, *doubts: str) -> Evaluation:
    return replace(result, notes=(*result.notes, *doubts), doubts=(*result.doubts, *doubts))


def cost_of(result: Evaluation, objective: str) -> int:
    if objective != "luts":
        return int(getattr(result, objective))
    assert result.hardware
    return result.hardware.lut

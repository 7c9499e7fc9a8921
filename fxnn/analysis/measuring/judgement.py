"""Whether a quantized network is too far from its float model to use, and the likely cause."""

import math
from dataclasses import replace

import numpy as np

from fxnn._support.diagnostics import DOUBT, RUIN, Diagnostic, Option, doubt, ruin
from fxnn.analysis.measuring.metrics import DECIBELS, PERCENT, POINTS
from fxnn.analysis.results import RUINOUS_LOSS, Evaluation, with_diagnostics
from fxnn.data.dataset import Dataset
from fxnn.data.moments import Moments
from fxnn.graph.primitives import Input
from fxnn.network.quantized import QuantizedNetwork
from fxnn.quantizer.importing.inputs import first_quantized

# Drops that are poor: in points of accuracy or of agreement, and in percent of the float model's RMSE or deviation.
_ACCURACY, _AGREEMENT, _RMSE, POOR_ERROR = 2, 5, 5, 10
RUINOUS_ERROR = 25
# The poor and the ruinous drop of a metric. Those in decibels are the same rises of the RMSE.
_BY_UNIT = {POINTS: (_ACCURACY, RUINOUS_LOSS), PERCENT: (_RMSE, RUINOUS_LOSS), DECIBELS: (0.42, 0.83)}
_MISMATCH = 8  # Between the range of a format and that of its values.
_UNLIKE_FEATURES = 16
_FEW_BITS = 4
_HIDDEN = 0.01  # A variance this far below the pooled one hardly shows in it.


def shortfall(result: Evaluation, varying_share: float, subject: str) -> Diagnostic | None:
    """What is poor about one output. `varying_share` is the part of its power that is not its mean."""
    pooled = _pooled_shortfall(result, varying_share, subject)
    if not result.weak_classes or (pooled and pooled.severity == RUIN):
        return pooled
    worst = max(result.weak_classes, key=lambda each: (each.is_lost, each.loss))
    if pooled and not worst.is_lost:
        return pooled
    if result.accuracy is not None and result.is_reliable:
        counts = (
            f"gets {worst.right:,} of its {worst.samples:,} samples right, and the float model {worst.float_right:,}"
        )
    else:
        counts = f"gives it to {worst.right:,} of the {worst.samples:,} samples to which the float model does"
    if worst.is_lost:
        return ruin("class-lost", f"{subject} loses class {worst.name!r}: it {counts}.")
    return doubt("class-weak", f"{subject} is weak on class {worst.name!r}: it {counts}.")


def _pooled_shortfall(result: Evaluation, varying_share: float, subject: str) -> Diagnostic | None:
    if result.metric is not None and result.loss_unit and result.is_reliable:
        loss, (poor, ruinous) = result.loss or 0, _BY_UNIT[result.loss_unit]
        is_poor, is_ruined = loss > poor and (result.loss_interval or (loss, 0))[0] > poor / 4, loss > ruinous
        words = f"has {result.metric_name} {result.metric:.4g}, against {result.float_metric:.4g} in float"
    elif result.accuracy is not None and result.is_reliable:
        loss = result.loss or 0
        is_poor = loss > _ACCURACY and (result.loss_interval or (0, 0))[0] > _ACCURACY / 4
        is_ruined = loss > RUINOUS_LOSS
        words = f"scores {result.accuracy:.1%}, against {result.float_accuracy:.1%} in float"
    elif result.agreement is not None:
        loss = 100 * (1 - result.agreement)
        is_poor = loss > _AGREEMENT and loss / 100 * result.samples >= 3 + result.samples * _AGREEMENT / 200
        is_ruined = loss > RUINOUS_LOSS
        words = f"agrees with the float model on only {result.agreement:.1%} of the samples"
    elif result.float_rmse and result.is_reliable:
        loss = 100 * ((result.rmse or 0) / result.float_rmse - 1)
        is_poor, is_ruined = loss > _RMSE, loss > RUINOUS_LOSS
        words = f"has an RMSE of {result.rmse:.4g}, against {result.float_rmse:.4g} in float"
    else:
        loss = 100 * 10 ** (-(result.snr_db or 0) / 20) / math.sqrt(varying_share or 1)
        is_poor, is_ruined = loss > POOR_ERROR, loss > RUINOUS_ERROR
        words = f"is off by {loss:.0f}% of the deviation of the float model's outputs"
    return Diagnostic("loss", RUIN if is_ruined else DOUBT, f"{subject} {words}.") if is_poor else None


def with_hidden_errors(result: Evaluation, outputs: Moments, errors: Moments) -> Evaluation:
    """A large mean, or a larger neighbour, can hide a regression's output from the pooled figures."""
    if not errors.powers.size or result.samples < 20:
        return result
    scale = outputs.power if result.rmse is None else outputs.variance
    is_hidden = (outputs.variances < _HIDDEN * scale) & (outputs.variances > 1e-10 * outputs.powers)
    if not is_hidden.any():
        return result
    shares = 100 * np.sqrt(errors.powers * is_hidden / np.where(is_hidden, outputs.variances, 1))
    column, worst = int(shares.argmax()), float(shares.max())
    if result.rmse is None or worst > RUINOUS_ERROR:
        result = replace(result, loss=max(result.loss or 0, worst))
    if worst <= RUINOUS_ERROR or len(shares) == 1:
        return result
    cause = (
        f"value {column} of the output is off by over {RUINOUS_ERROR}% of its own deviation, which is small beside "
        "the output's range."
    )
    remedy = "Use more bits, for the last layer's `activations` too, or standardize the targets."
    return with_diagnostics(result, ruin("output-lost", cause, remedy))


def explained(poor: Diagnostic, network: QuantizedNetwork, result: Evaluation, data: Dataset) -> Diagnostic:
    """With the likely cause. `result` has the reports on the layers, and the findings."""

    def because(cause: str, remedy: str = "", *options: Option, layer: str | None = None) -> Diagnostic:
        return replace(poor, cause=f"{poor.cause} {cause}", remedy=remedy, options=options, layer=layer)

    if any(each.code == "clipped-pixels" for each in network.diagnostics):
        return because("Plain pixels clip its output.", "Leave out {}.", Option("pixel_bits"))
    samples = next(data.batches(256))
    for node, x in zip(network.graph.inputs, samples):
        is_fixed = network.model.is_quantized and first_quantized(network.model, network.model.by_name[node.layer])
        if not is_fixed and (cause := _range_mismatch(node, x, result)):
            return because(cause, "Give both alike, and check {}.", Option("scale"), layer=node.layer)
    worst = result.findings[0] if result.findings else None
    for node, x in zip(network.graph.inputs, samples):
        if worst and worst.layer == node.layer and not node.encoding and _has_unlike_features(x):
            cause = f"The features of input {node.layer!r} differ widely in range, and share the format {node.format}."
            remedy = "Leave its format open and set `encoding: features`, or standardize them before training."
            return because(cause, remedy, layer=node.layer)
    if network.model.is_quantized and not worst:
        return replace(poor, remedy="Check the formats of what the file leaves in float.")
    if network.tuning:
        return replace(poor, remedy="Fine-tune it for longer or on more samples, or give it more bits or logic.")
    widths = [dot.weights.stored_width for dot in network.graph.weighted_sums]
    widths += [tensor.width for name, tensor in network.graph.layer_results.items() if name in network.model.by_name]
    if min(widths) < _FEW_BITS and not network.model.is_quantized:
        subject = "1 bit is" if min(widths) == 1 else f"{min(widths)} bits are"
        remedy = "Raise {}; fxnn sweep finds the narrowest that will do. Or train it, with fxnn finetune."
        return because(f"{subject} likely too few for this model.", remedy, Option("bits"))
    if not worst:
        return replace(poor, remedy="Use more bits; fxnn eval shows where the error arises.")
    return because(f"{worst}." if network.model.is_quantized else f"{worst}, or use more bits.", layer=worst.layer)


def _range_mismatch(node: Input, x: np.ndarray, result: Evaluation) -> str | None:
    ends = node.real_values(np.array([node.format.min_code, node.format.max_code]).reshape(2, *[1] * len(node.shape)))
    report = next(report for report in result.layers if report.layer == node.layer)
    least, greatest = node.result.values(np.array([node.format.min_code, node.format.max_code]))
    spare_bits = max(node.format.width - 8, 0)
    is_wasted = max(-report.low, report.high) * _MISMATCH * 2**spare_bits < greatest
    is_wasted |= bool(node.encoding) and (report.high - report.low) * _MISMATCH * 2**spare_bits < greatest - least
    is_wasted &= not (node.encoding and node.encoding.is_raw)  # Its codes are the file's, so none could be finer.
    is_clipped = report.clipped > 0.02 and max(least - report.low, report.high - greatest) > (greatest - least) / 4
    if not (is_wasted or is_clipped):
        return None
    format = node.result.described if node.meaning else node.format
    return (
        f"Input {node.layer!r} has the format {format}, for values from {ends.min():.4g} to {ends.max():.4g}, "
        f"but these samples run from {x.min():.4g} to {x.max():.4g}. The calibration samples, or the format, "
        "seem to be on another scale than the data."
    )


def _has_unlike_features(x: np.ndarray) -> bool:
    spans = np.ptp(x.reshape(-1, x.shape[-1]).astype(np.float64), axis=0)
    return bool(spans.any() and np.abs(x).max() > _UNLIKE_FEATURES * spans[spans > 0].min())

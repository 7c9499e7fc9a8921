"""Whether a quantized network is too far from its float model to use, and the likely cause."""

import math
from dataclasses import replace

import numpy as np

from fxnn.analysis.results import Evaluation, with_doubts
from fxnn.data.dataset import Dataset
from fxnn.data.moments import Moments
from fxnn.graph.primitives import Input
from fxnn.network.integer import IntegerNetwork
from fxnn.quantizer.keeping.inputs import first_quantized

# Losses that are poor: in points of accuracy or of agreement, and in percent of the float model's RMSE or deviation.
_ACCURACY, _AGREEMENT, _RMSE, _ERROR = 2, 5, 5, 25
_MISMATCH = 8  # Between the range of a format and that of its values.
_UNLIKE_FEATURES = 16
_FEW_BITS = 4
_HIDDEN = 0.01  # A variance this far below the pooled one hardly shows in it.


def shortfall(result: Evaluation, varying_share: float) -> str | None:
    """In words, what is poor about one output. `varying_share` is the part of its power that is not its mean."""
    loss = result.loss or 0
    least = (result.loss_interval or (0, 0))[0]
    if result.accuracy is not None and result.has_grounds:
        is_poor = loss > _ACCURACY and least > _ACCURACY / 4
        return f"scores {result.accuracy:.1%}, against {result.float_accuracy:.1%} in float" if is_poor else None
    if result.agreement is not None:
        count = result.samples
        differing = 100 * (1 - result.agreement)
        is_poor = differing > _AGREEMENT and differing / 100 * count >= 3 + count * _AGREEMENT / 200
        return f"agrees with the float model on only {result.agreement:.1%} of the samples" if is_poor else None
    if result.float_rmse and result.has_grounds:
        is_poor = (result.rmse or 0) > (1 + _RMSE / 100) * result.float_rmse
        return f"has an RMSE of {result.rmse:.4g}, against {result.float_rmse:.4g} in float" if is_poor else None
    error = 100 * 10 ** (-(result.snr_db or 0) / 20) / math.sqrt(varying_share or 1)
    return f"is off by {error:.0f}% of the deviation of the float model's outputs" if error > _ERROR else None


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
    if result.rmse is None or worst > _ERROR:
        result = replace(result, loss=max(result.loss or 0, worst))
    if worst <= _ERROR or len(shares) == 1:
        return result
    doubt = (
        f"value {column} of the output is off by over {_ERROR}% of its own deviation, which is small beside the "
        "output's range. Use more bits, for the last layer's `activations` too, or standardize the targets."
    )
    return with_doubts(result, doubt)


def likely_cause(network: IntegerNetwork, result: Evaluation, data: Dataset) -> str:
    """`result` has the reports on the layers, and the findings."""
    samples = next(data.batches(256))
    for node, x in zip(network.graph.inputs, samples):
        is_fixed = network.model.is_quantized and first_quantized(network.model, network.model.by_name[node.layer])
        if not is_fixed and (cause := _range_mismatch(node, x, result)):
            return cause
    worst = result.findings[0] if result.findings else None
    for node, x in zip(network.graph.inputs, samples):
        if worst and worst.layer == node.layer and not node.encoding and _has_unlike_features(x):
            return (
                f"The features of input {node.layer!r} differ widely in range, and share the format {node.format}. "
                "Leave its format open and set `encoding: features`, or standardize them before training."
            )
    if network.model.is_quantized:
        return f"{worst}." if worst else "Check the formats of what the file leaves in float."
    if any(dot.weights.width == 1 and dot.weights.signed for dot in network.graph.weighted_sums):
        return "A signed weight of 1 bit is -1 or 0. For -1 and 1, give --weight-bits binary; or raise --bits."
    widths = [dot.weights.stored_width for dot in network.graph.weighted_sums]
    widths += [tensor.width for name, tensor in network.graph.layer_results.items() if name in network.model.by_name]
    if min(widths) < _FEW_BITS:
        subject = "1 bit is" if min(widths) == 1 else f"{min(widths)} bits are"
        return f"{subject} likely too few for this model. Raise --bits; fxnn sweep finds the narrowest that will do."
    return f"{worst}, or use more bits." if worst else "Use more bits; fxnn eval shows where the error arises."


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
        "seem to be on another scale than the data: give both alike, and check --scale."
    )


def _has_unlike_features(x: np.ndarray) -> bool:
    spans = np.ptp(x.reshape(-1, x.shape[-1]).astype(np.float64), axis=0)
    return bool(spans.any() and np.abs(x).max() > _UNLIKE_FEATURES * spans[spans > 0].min())

"""Names the tensors that cost the accuracy, and what to set for each."""

import math

import numpy as np

from fxnn.analysis.layer_reports import LayerReport
from fxnn.analysis.measuring.cuts import Cut, noise_by_cut
from fxnn.analysis.measuring.diagnosis import energy
from fxnn.analysis.results import Finding
from fxnn.data.dataset import Dataset
from fxnn.formats.fixed import WRAPPING, Fixed
from fxnn.formats.notations import FormatRequest
from fxnn.graph import primitives as p
from fxnn.graph.graph import first_of
from fxnn.graph.tensor import MAX_OPERAND_WIDTH
from fxnn.model.model import Model
from fxnn.model.operations import Linear, Softmax
from fxnn.network.quantized import QuantizedNetwork
from fxnn.quantizer.calibrating.ranges import holding_format
from fxnn.quantizer.calibrating.rounding.nearest import out_of_range

_HARMLESS_NOISE = 10 ** (-30 / 10)  # As a share of the output's energy.
_LEAST_SHARE = 0.15
_AMPLE_BITS = 6  # Weights this wide have more codes than a price would use.


def find_faults(network: QuantizedNetwork, model: Model, data: Dataset, reports: list[LayerReport]) -> list[Finding]:
    rises = noise_by_cut(network, model, data, _squared_error)
    expected = model.run(next(data.batches(model.batch_size)))
    signal, total = sum(map(energy, expected)) / len(expected[0]), sum(rises.values())
    by_layer = {report.layer: report for report in reports}
    findings = []
    for rank, cut in enumerate(sorted(rises, key=lambda cut: -rises[cut])[:3]):
        if rises[cut] > (_LEAST_SHARE * total if rank else 0):
            # Each bit takes away three quarters of the rounding noise.
            more_bits = max(math.ceil(math.log(rises[cut] / max(signal, 1e-30) / _HARMLESS_NOISE, 4)), 1)
            findings.append(_finding(network, cut, by_layer[cut.layer.name], rises[cut] / total, more_bits))
    return findings


def _squared_error(outputs: list[np.ndarray], expected: list[np.ndarray]) -> float:
    return sum(energy(ours.astype(np.float64) - theirs) for ours, theirs in zip(outputs, expected))


def _wider(width: int, more_bits: int) -> int:
    return min(width + more_bits, MAX_OPERAND_WIDTH)


def _finding(network: QuantizedNetwork, cut: Cut, report: LayerReport, share: float, more_bits: int) -> Finding:
    name = cut.layer.name
    nodes = network.graph.layers[name]
    if cut.setting == "accumulator":
        overflows = report.accumulator_overflows
        cause = f"overflowed {overflows:,} times" if overflows else "is too coarse"
        return Finding(name, "accumulator", share, f"{report.accumulator} {cause}", "exact")
    if cut.setting == "embedding":
        return Finding(name, "weights", share, f"{report.weights} is too coarse", _wider(cut.tensor.width, more_bits))
    if cut.setting == "activations" and (loop := network.model.loops.get(name)):
        least = min(network.graph.layer_results[part.name].width for part in loop.layers)
        cause = "its gates and its state are too coarse, or are clipped"
        return Finding(cut.layer.owner, "activations", share, cause, _wider(least, more_bits))
    if (price := network.plan.layers[name].lut_price) and _follows_price(cut, nodes):
        return Finding(name, "lut_price", share, f"{price:g} gives up too much to save logic", f"{price / 4:.2g}")
    if cut.setting == "weights":
        assert isinstance(cut.layer.operation, Linear)
        dot = next(node for node in nodes if isinstance(node, p.WeightedSum))
        return _parameter_finding(network, cut.layer.operation, dot, report, share, more_bits)
    return _result_finding(network, cut, report, share, more_bits)


def _result_finding(network: QuantizedNetwork, cut: Cut, report: LayerReport, share: float, more_bits: int) -> Finding:
    """Tells a rough table from a wrong binary point, and that from too few bits."""
    name, tensor = cut.layer.name, cut.tensor
    nodes = network.graph.layers[name]
    table = first_of(nodes, p.Lookup) or first_of(nodes, p.Softmax)
    if table and table.max_error > 4 * 2.0**-tensor.point:
        size = min(1 << (table.table.codes.size - 1).bit_length() + more_bits, 1 << 16)
        return Finding(name, "table_size", share, f"its table is off by up to {table.max_error:.2g}", size)
    too_coarse = Finding(name, cut.setting, share, f"{report.output} is too coarse", _wider(tensor.width, more_bits))
    if network.equalization_of(name) is not None or isinstance(cut.layer.operation, Softmax):  # fxnn set its range.
        return too_coarse
    holding = holding_format(FormatRequest(tensor.width), report.low, report.high)
    better = str(holding_format(FormatRequest(max(tensor.width, 8)), report.low, report.high))
    span = f"the values run from {report.low:.3g} to {report.high:.3g}"
    # Clipping a few values is often worth a finer step. Wrapping them never is.
    wraps = isinstance(last := nodes[-1], p.Requantize | p.Input) and last.format.overflow in WRAPPING
    is_too_small = holding.frac_bits < tensor.point - 1 or holding.signed > tensor.signed
    if report.clipped > 0 if wraps else report.clipped > 0.01 and is_too_small:
        cause = f"{report.output} {'overflows in' if wraps else 'clips'} {report.clipped:.1%}, as {span}"
        return Finding(name, cut.setting, share, cause, better)
    if holding.frac_bits > tensor.point + 2:
        return Finding(name, cut.setting, share, f"{report.output} wastes its range, as {span}", better)
    return too_coarse


def _follows_price(cut: Cut, nodes: list[p.Primitive]) -> bool:
    """Whether the price, rather than a format, keeps it coarse."""
    if cut.setting != "weights":
        return isinstance(nodes[-1], p.Truncate) and bool(np.median(nodes[-1].dropped_bits))
    return any(isinstance(node, p.Dot) and node.weights.width >= _AMPLE_BITS for node in nodes)


def _parameter_finding(
    network: QuantizedNetwork, linear: Linear, dot: p.WeightedSum, report: LayerReport, share: float, more_bits: int
) -> Finding:
    """Tells a wrong bias from wrong weights. Parameters that were fitted can only be too coarse."""
    name, weights = dot.layer, dot.weights
    if isinstance(dot, p.ShiftAddDot):
        return Finding(name, "weights", share, f"{report.weights} gives shift-add products, up to 11% off", 8)
    if weights.levels or first_of(network.graph.layers[name], p.ChannelMultiply):
        wider = _wider(weights.stored_width, more_bits)
        return Finding(name, "weights", share, f"{report.weights} is too coarse", "odd2" if wider == 2 else wider)
    frac_bits = np.array(weights.frac_bits)
    errors = np.ldexp(dot.matrix.astype(np.float64), -frac_bits) - linear.matrix
    source = dot.sources[0]
    if dot.bias and linear.bias is not None and dot.bias.floats is None and network.equalization_of(name) is None:
        bias_errors = dot.bias.values - linear.bias
        weight_noise = len(dot.matrix) * energy(np.ldexp(1.0, -frac_bits)) / 12
        if not network.plan.is_equalized:
            weight_noise = energy(errors)
        typical_input = 2.0 ** (source.width - source.point) / 16
        # At the products' binary point, and not clipped, it differs from the float one only by its correction.
        is_clipped = any((each.code, each.layer) == ("bias-clipped", name) for each in network.diagnostics)
        if (is_clipped or dot.bias_shifts.any()) and energy(bias_errors) > weight_noise * typical_input**2:
            return Finding(
                name, "bias", share, f"{report.bias} is off by up to {np.abs(bias_errors).max():.3g}", "auto"
            )
    if len(set(weights.frac_bits)) == 1 and not network.plan.is_equalized:
        format = Fixed(weights.width, weights.frac_bits[0], weights.signed)
        low, high = float(linear.matrix.min()), float(linear.matrix.max())
        is_outside = out_of_range(linear.matrix, format)
        # A format that the user spelt out is at fault for any overflow. One that fxnn chose may clip on purpose.
        is_given = any((each.code, each.layer) == ("weights-clipped", name) for each in network.diagnostics)
        is_far_out = max(-low, high) > 2 * (format.max_code + 1) * 2.0**-format.frac_bits
        if is_far_out or (is_given and energy(errors[is_outside]) > energy(errors[~is_outside])):
            cause = f"{format} cannot hold weights that run from {low:.3g} to {high:.3g}"
            return Finding(name, "weights", share, cause, max(format.width, 8))
        # Truncating puts three quarters of the squared error into the mean, which adds up over a neuron's inputs.
        if errors.mean() < 0 and errors.mean() ** 2 > np.mean(errors**2) / 2:
            cause = f"{format} truncates them, so their errors all have one sign and add up"
            return Finding(name, "weights", share, cause, f"{format}:half_even")
    cause = f"{report.weights} is too coarse, and rounds {report.weights_zeroed:.0%} of them to zero"
    return Finding(name, "weights", share, cause, _wider(weights.width, more_bits))

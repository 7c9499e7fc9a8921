"""Each primitive in PyTorch. Those that are not `exact` only give a gradient, and the emulator gives their values."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import scipy
import torch
from numpy.typing import ArrayLike

from fxnn._support import geometry
from fxnn.formats.fixed import SATURATING
from fxnn.graph import primitives as p
from fxnn.graph.tensor import Tensor
from fxnn.to_torch import windows
from fxnn.to_torch.rounding import IN_PLACE, onto_grid, straight_through


def units_of(tensor: Tensor) -> np.ndarray:
    """What a code of 1 is held as, in all channels or in each."""
    return np.ldexp(1.0, -np.array(tensor.frac_bits))


def like(x: torch.Tensor, values: ArrayLike) -> torch.Tensor:
    return torch.tensor(np.asarray(values, np.float64), dtype=x.dtype, device=x.device)


def is_exact(node: p.Primitive) -> bool:
    """Whether its step gives the emulator's values, as long as they fit a float."""
    if isinstance(node, p.Requantize):
        return node.format.rounding in IN_PLACE and node.format.overflow in SATURATING
    return not isinstance(
        node, p.Rescale | p.Threshold | p.Narrow | p.Softmax | p.ShiftAddDot | p.Spectrum | p.Compress
    )


def step(node: p.Primitive, sources: Sequence[torch.Tensor]) -> torch.Tensor:
    x = sources[0]
    match node:
        case p.WeightedSum():
            matrix = np.ldexp(_matrix_of(node), -np.array(node.weights.frac_bits))
            bias = like(x, node.bias.values) if node.bias else None
            return windows.dot(x, like(x, matrix), bias, node.window, node.groups)
        case p.Embed():
            return rows_of(like(x, node.weights.values), x, node)
        case p.Requantize():
            return _requantized(node, x)
        case p.Reduce():
            return windows.maximum(x, node.window) if node.maximum else _halved(windows.total(x, node.window), node)
        case p.Add():
            terms = (each if sign > 0 else -each for each, sign in zip(sources, node.signs))
            return _halved(reduce(torch.add, terms), node)
        case p.Multiply():
            return x * sources[1]
        case p.MatMul():
            return x @ sources[1].mT
        case p.ChannelMultiply():
            return x * like(x, node.multipliers.values)
        case p.Offset():
            return (_codes(node, x) + node.amount) * units_of(node.result).item()
        case p.Truncate():
            steps = like(x, np.ldexp(units_of(node.result), np.array(node.dropped_bits)))
            return straight_through(torch.floor(x / steps) * steps, x) * like(x, node.masks != 0)
        case p.Rectify():
            return _rectified(node, x)
        case p.Lookup():
            return _looked_up(node, x)
        case p.Reshape():  # In a loop, x is one step.
            return x if node.shape == node.sources[0].shape else x.reshape(len(x), *node.shape)
        case p.Rearrange():
            return windows.rearranged(x, node.selection)
        case p.Concatenate():
            return torch.cat(list(sources), dim=node.axis - len(node.result.shape))
        case p.Slice():
            return x[..., node.start : node.stop]
        case p.Frames():
            return _framed(node, x)
    return _approximated(node, x)


def _approximated(node: p.Primitive, x: torch.Tensor) -> torch.Tensor:
    unit = units_of(node.result).item()
    match node:
        case p.Softmax():
            return torch.softmax(x, dim=-1)
        case p.Rescale():
            divisors = np.ldexp(1.0, node.product_shift + node.shifts)
            codes = _codes(node, x) * like(x, node.multipliers / divisors) + like(x, node.addends / divisors)
            return (codes + node.zero_point).clamp(node.low, node.high) * unit
        case p.Narrow():
            return x.clamp(like(x, node.lows * unit), like(x, node.highs * unit))
        case p.Threshold():
            return _ramp(node, _codes(node, x) * like(x, node.directions)) * unit
        case p.Spectrum():
            bins = torch.view_as_real(torch.fft.rfft(x * like(x, node.taper.values), node.length))
            return bins.square().sum(dim=-1) if node.gives_power else bins
        case p.Compress():
            mantissas, one = _codes(node, x) / 2**node.mantissa_bits, like(x, 1)
            return 2**node.mantissa_bits * (torch.minimum(mantissas, one) + torch.maximum(mantissas, one).log2())
    raise ValueError(f"{node.op} has no step in PyTorch")


def _framed(node: p.Frames, x: torch.Tensor) -> torch.Tensor:
    padding = node.framing.padding(node.sources[0].shape)
    signal = windows.rearranged(x, padding) if padding else x
    frames = signal.unfold(1, node.framing.size, node.framing.stride)[:, : node.framing.count]
    return frames.mT.flatten(2)


def rows_of(table: torch.Tensor, tokens: torch.Tensor, node: p.Embed) -> torch.Tensor:
    return torch.nn.functional.embedding(_codes(node, tokens).long(), table)


def _matrix_of(node: p.WeightedSum) -> np.ndarray:
    return geometry.kernel_matrix(node.weights.unscaled, len(node.weights.frac_bits), node.transposed)


def _codes(node: p.Primitive, x: torch.Tensor) -> torch.Tensor:
    return x / like(x, units_of(node.sources[0]))


def _halved(x: torch.Tensor, node: p.Add | p.Reduce) -> torch.Tensor:
    return x * 2.0**-node.divisor_bits if node.divisor_bits else x


def _requantized(node: p.Requantize, x: torch.Tensor) -> torch.Tensor:
    format = node.format
    low = format.min_code if node.low is None else max(format.min_code, node.low)
    high = format.max_code if node.high is None else min(format.max_code, node.high)
    return onto_grid(x, 2.0**-format.frac_bits, low, high, format.rounding)


def _rectified(node: p.Rectify, x: torch.Tensor) -> torch.Tensor:
    unit = units_of(node.sources[0]).item()
    # A cap at the end of the source's range is none, and training may widen that range.
    above = x if node.cap == node.sources[0].high else x.clamp(max=node.cap * unit)
    slopes = like(x, np.ldexp(node.slopes.unscaled, -node.shift))
    return torch.where(x > node.threshold * unit, above, slopes * (x - node.threshold * unit))


def _looked_up(node: p.Lookup, x: torch.Tensor) -> torch.Tensor:
    """The gradient is the table's slope, once its stairs are smoothed out."""
    entries = node.table.unscaled * units_of(node.result)
    stair = min(len(entries) / len(np.unique(entries)), len(entries) / 16)
    slopes = scipy.ndimage.gaussian_filter1d(entries, max(stair, 1), order=1, mode="nearest")
    codes = _codes(node, x)
    index = (codes.detach().long() - node.first_code).clamp(0, len(entries) - 1)
    return straight_through(like(x, entries)[index], like(x, slopes)[index] * codes)


def _ramp(node: p.Threshold, codes: torch.Tensor) -> torch.Tensor:
    """A straight line through the stairs. It is as wide as the values' spread, since one stair has no width."""
    first, last = like(codes, node.thresholds[0]), like(codes, node.thresholds[-1])
    width = torch.maximum(last - first, 2 * codes.detach().std(correction=0)) + 1
    rise = float(node.outputs.codes[-1]) - float(node.outputs.codes[0])
    return rise * ((codes - (first + last) / 2) / width).clamp(-0.5, 0.5)

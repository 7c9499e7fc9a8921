"""Each float operation, in terms of integer primitives."""

import math

import numpy as np

from fxnn.formats.fixed import Fixed
from fxnn.formats.integers import least_width, trailing_zeros
from fxnn.graph import primitives as p
from fxnn.graph.tensor import Parameter, Tensor
from fxnn.model import operations as ops
from fxnn.quantizer.lowering.emitter import Emitter
from fxnn.quantizer.plan import LayerPlan


def lower_operation(out: Emitter, plan: LayerPlan) -> Tensor:
    """The layer's exact result, before its activation."""
    sources = list(map(out.converted, out.sources, plan.before)) or out.sources
    match operation := out.layer.operation:
        case ops.Identity() if sources:
            return sources[0]
        case ops.Identity():
            return out.emit(
                p.Input, shape=out.layer.shape, format=plan.format, encoding=plan.encoding, meaning=plan.meaning
            )
        case ops.Linear():
            return _linear(out, operation, plan, *sources)
        case ops.Pool(maximum=True):
            return out.emit(p.Reduce, *sources, window=operation.window, maximum=True)
        case ops.Pool():
            twos, odd = split_divisors(operation, sources[0])
            sums = out.emit(p.Reduce, *sources, window=operation.window, maximum=False, divisor_bits=twos)
            return _divided(out, sums, odd, plan.reciprocals)
        case ops.Sum():
            twos, odd = split_divisors(operation, sources[0])
            sums = out.emit(p.Add, *sources, signs=operation.signs, divisor_bits=twos)
            return _divided(out, sums, odd, plan.reciprocals)
        case ops.Product():
            return out.emit(p.Multiply, *sources)
        case ops.Softmax():
            assert plan.table
            table, shift, error = plan.table.entries, plan.table.index_shift, plan.table.max_error
            return out.emit(p.Softmax, *sources, table=table, index_shift=shift, max_error=error)
        case ops.Reshape():
            return out.emit(p.Reshape, *sources, shape=operation.shape)
        case ops.Rearrange():
            return out.emit(p.Rearrange, *sources, selection=operation.selection)
        case ops.Slice():
            return out.emit(p.Slice, *sources, start=operation.start, stop=operation.stop)
        case ops.State():
            fields = {"of": operation.of, "channels": operation.channels}
            return out.emit(p.State, *sources, format=plan.format, meaning=plan.meaning, **fields)
        case ops.MatMul():
            return out.emit(p.MatMul, *sources)
        case ops.Mean():
            return _mean(out, plan, *sources)
        case ops.Embed():
            last = len(operation.table) - 1
            tokens = out.emit(p.Requantize, *sources, format=token_format(operation), low=0, high=last, role="index")
            return out.emit(p.Embed, tokens, weights=plan.embedding)
        case ops.Concatenate():
            if plan.parts:
                plain = Tensor.in_format((1,), plan.parts).format
                sources = [x if x.format == plain else out.emit(p.Requantize, x, format=plan.parts) for x in sources]
            return out.emit(p.Concatenate, *sources, axis=operation.axis)
    raise NotImplementedError(type(operation))


def _linear(out: Emitter, linear: ops.Linear, plan: LayerPlan, x: Tensor) -> Tensor:
    if not (products := plan.products):  # A scale, which the conversions after it take in.
        return x
    if linear.spread:
        x = out.emit(p.Rearrange, x, selection=linear.spread)
    fields = {"weights": products.weights, "bias": products.bias}
    layout = {"window": linear.window, "groups": linear.groups, "transposed": linear.spread is not None}
    if products.shift_add_bits:
        sums = out.emit(p.ShiftAddDot, x, product_bits=products.shift_add_bits, **fields, **layout)
    else:
        sums = out.emit(p.Dot, x, **fields, **layout)
    if products.multipliers:
        sums = out.emit(p.Magnify, sums, multipliers=products.multipliers)
    return out.emit(p.Requantize, sums, format=plan.accumulator, role="accumulator") if plan.accumulator else sums


def token_format(embed: ops.Embed) -> Fixed:
    return Fixed(least_width(0, len(embed.table) - 1, signed=False), 0, signed=False, rounding="floor")


def _mean(out: Emitter, plan: LayerPlan, x: Tensor) -> Tensor:
    """As a neuron whose weights are all the same."""
    assert plan.reciprocals
    channels, format = x.shape[-1], plan.reciprocals
    codes = format.encode(np.full((channels, 1), 1 / channels))
    zeros = trailing_zeros(codes)
    return out.emit(p.Dot, x, weights=Parameter.narrowest(codes >> zeros, (format.frac_bits - zeros,)))


def split_divisors(operation: ops.Pool | ops.Sum, source: Tensor) -> tuple[int, np.ndarray]:
    """How often 2 divides all of a mean's divisors, which only moves the binary point, and what is left of them."""
    divisors = operation.counts(source.shape) if isinstance(operation, ops.Pool) else np.array([operation.divisor])
    twos = trailing_zeros(divisors)
    return twos, divisors >> twos


def _divided(out: Emitter, sums: Tensor, divisors: np.ndarray, format: Fixed | None) -> Tensor:
    if format is None:
        return sums
    shape = sums.shape
    uniform = divisors.min() == divisors.max()
    if uniform:
        reciprocals = np.full(shape[-1], 1 / divisors.min())
    else:  # Each position becomes a channel, with a factor of its own.
        reciprocals = np.broadcast_to(1 / divisors, shape).reshape(-1)
        sums = out.emit(p.Reshape, sums, shape=(math.prod(shape),))
    weights = Parameter(format.encode(reciprocals), format.width, True, (format.frac_bits,) * len(reciprocals))
    means = out.emit(p.Dot, sums, weights=weights, groups=len(reciprocals))
    return means if uniform else out.emit(p.Reshape, means, shape=shape)

"""A sound front end. Its words are too wide for the array, so the epilogue makes its products."""

import numpy as np

from fxnn.graph import primitives as p
from fxnn.npu.lowering.movement import concatenated, reshaped
from fxnn.npu.lowering.values import Builder, Value, broadcast, part
from fxnn.npu.lowering.windows import over_channels


def spectrum(builder: Builder, node: p.Spectrum, x: Value) -> Value:
    size = x.shape[-1]
    x = reshaped(builder, x, (node.sources[0].size // size, size))
    frames, bounds = x.shape[0], (-node.greatest_word, node.greatest_word)
    words = builder.new((frames, node.length), *bounds, has_offset=False)
    if size < node.length:
        builder.fill(part(words, 1, size, node.length - size), 0)
    window = builder.constant(node.taper.codes.astype(np.int64))
    products = builder.multiply(x, broadcast(window, x.shape))
    builder.rounded(products, node.coefficient_bits - node.guard_bits, "half_up", into=part(words, 1, 0, size))
    done = 1
    for radix in node.radices:
        words = _joined(builder, node, reshaped(builder, words, (frames, radix, node.length // radix // done, done)))
        done *= radix
    words = reshaped(builder, words, (frames, node.length))
    ahead, behind = part(words, 1, 0, node.bins), part(_mirrored(builder, words), 1, 0, node.bins)
    if node.gives_power:
        first, second = (builder.multiply(each, each) for each in (ahead, behind))
        total = builder.add(builder.rounded(first), builder.rounded(second))
        results = [total.within(0, 2 * node.greatest_magnitude**2)]
    else:
        results = [builder.add(builder.times(ahead, sign), behind) for sign in (1, -1)]
    rounded = [builder.rounded(each, node.dropped_bits, "half_up") for each in results]
    if not node.gives_power:
        rounded = [concatenated(builder, [reshaped(builder, each, (*each.shape, 1)) for each in rounded], 2)]
    return reshaped(builder, rounded[0], node.result.shape)


def _mirrored(builder: Builder, words: Value) -> Value:
    """Word k of each transform gives way to word -k."""
    count = words.shape[-1]
    if count <= 2:
        return words
    return concatenated(
        builder, [part(words, -1, 0, 1), part(words, -1, count - 1, count - 1, -1)], len(words.shape) - 1
    )


def _joined(builder: Builder, node: p.Spectrum, parts: Value) -> Value:
    """From the axes (frame, part, group, word) to (frame, group, run of words, word)."""
    frames, radix, groups, done = parts.shape
    shape = (frames, groups, radix, done)
    reach = node.greatest_word << node.coefficient_bits + 1

    def spread(words: Value) -> Value:
        return words.seen(shape, words.source.with_loops([0, 2, None, 3]))

    total = builder.times(spread(part(parts, 1, 0, 1)), 1 << node.coefficient_bits)
    for number in range(1, radix):
        own = part(parts, 1, number, 1)
        for is_sine, coefficients in enumerate(node.twiddles(number, radix * done)):
            if coefficients.any():
                factors = broadcast(builder.constant(coefficients.reshape(radix, done)), shape)
                products = builder.multiply(spread(_mirrored(builder, own) if is_sine else own), factors)
                total = builder.add(total, builder.rounded(products)).within(-reach, reach)
    result = builder.new(shape, -node.greatest_word, node.greatest_word, has_offset=False)
    return builder.rounded(total, node.coefficient_bits, "half_up", low=result.low, high=result.high, into=result)


def compress(builder: Builder, node: p.Compress, x: Value) -> Value:
    """A binary search for the exponent, which shifts the number down on the way."""
    x, result = builder.stored(x), None
    kept = node.mantissa_bits + 1
    for power in reversed(range(max(x.high.bit_length() - kept, 0).bit_length())):
        shift = 1 << power
        is_large = builder.is_positive(builder.rounded(x, shift + kept - 1))
        drop = builder.rounded(builder.add(builder.times(x, -1), builder.rounded(x, shift)))
        lower = builder.add(builder.multiply(drop, is_large), x)
        x = builder.rounded(lower.within(0, (1 << shift + kept - 1) - 1))
        exponent = builder.times(is_large, shift << node.mantissa_bits)
        result = builder.rounded(builder.add(exponent, result) if result else exponent)
    return builder.add(result, x) if result else x


def filter_bank(builder: Builder, node: p.Dot, x: Value) -> Value:
    """A filter bank, band by band. Each reads only the run of bins in which it has weights."""
    x = builder.stored(x)
    sums = builder.new(node.result.shape, node.result.low, node.result.high, has_offset=False)
    for band, weights in enumerate(node.matrix.T.astype(np.int64)):
        (used,) = np.nonzero(weights) if weights.any() else ([0],)
        run = part(x, -1, used[0], used[-1] + 1 - used[0])
        factors = broadcast(builder.constant(weights[used[0] : used[-1] + 1]), run.shape)
        total = over_channels(builder, builder.multiply(run, factors), maximum=False)
        builder.rounded(total.within(sums.low, sums.high), into=part(sums, -1, band, 1))
    return sums

"""Every form of the vector kernels gives numpy's integers on every path, at the limits that its plan relies on."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from fxnn import _core
from fxnn._support.geometry import Window
from fxnn.engine.bundles import bundles
from fxnn.engine.layout import Layout, Space
from fxnn.engine.program import Program
from fxnn.engine.pruning import without_dead_channels
from fxnn.engine.winograd import WinogradPlan
from fxnn.formats.cpu import current_path
from fxnn.formats.fixed import ROUNDINGS, Fixed
from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.graph.tensor import Parameter

pytestmark = pytest.mark.usefixtures("cpu_path")


def check(nodes, *inputs):
    """Returns the bundles."""
    graph = Graph(tuple(nodes), (nodes[-1].result,))
    (expected,), (found,) = graph.run(inputs, graph.outputs), Program(graph, graph.outputs).run(inputs, threads=1)
    assert found.tolist() == expected.tolist()
    return list(bundles(graph, graph.outputs, current_path()))


def codes_for(node, random, count=15):
    low, high = node.result.low, node.result.high
    codes = random.integers(low, high, (count, *node.shape), endpoint=True)
    codes[0], codes[1], codes[2] = low, high, random.choice([low, high], node.shape)
    return codes


def filling(dot, width, signed):
    """A requantizing whose results span most of their format."""
    dropped = max(dot.result.width - width - 3, 0)
    return p.Requantize("", (dot.result,), Fixed(width, min(dot.result.frac_bits) - dropped, signed, "half_up"))


def convolution(random, x, weight_bits, channels, size, window=None):
    """Depthwise if `channels` is None."""
    groups, shape = (1, (*size, x.shape[-1], channels)) if channels else (x.shape[-1], (*size, x.shape[-1], 1))
    channels, reach = channels or groups, 1 << (weight_bits - 1)
    points = tuple(random.integers(0, 3, channels).tolist())
    weights = Parameter(random.integers(-reach, reach, shape), weight_bits, True, points)
    bias = Parameter(random.integers(-999, 999, channels), 12, True, points)
    window = window or Window.with_mode(
        str(random.choice(["same", "valid"])), x.shape[:-1], size, (1, 1), (1, int(random.integers(1, 3)))
    )
    return p.Dot("", (x,), weights, bias, window, groups)


@pytest.mark.parametrize(("bits", "weight_bits"), [(4, 4), (8, 4), (7, 8), (8, 8), (16, 16), (24, 20)])
def test_every_shape_of_panel(bits, weight_bits):
    random, forms = np.random.default_rng(bits), set()
    for index, (channels, inputs) in enumerate(itertools.product((3, 8, 16, 21, 32, 64, 83, None), (1, 3, 16, 35))):
        x = p.Input("", (), (4, 7, inputs), Fixed(bits, 0, index % 2 == 0))
        dot = convolution(random, x.result, weight_bits, channels, (2, 3) if inputs == 16 else (3, 2))
        nodes = [x, dot, filling(dot, bits, index % 4 < 2)]
        if index % 5 < 2:
            pool = Window.with_mode("valid", dot.result.shape[:-1], (2, 2), (2, 2), (1, 1))
            nodes.append(p.Reduce("", (nodes[-1].result,), pool, True))
        plan = check(nodes, codes_for(x, random))[0].work
        forms.add((plan._shape.lanes.name, plan._shape.vectors))
        if _core.Kernels(current_path()).bytes != _core.Bytes.none and bits + weight_bits < 16:
            assert not plan.reads_words
        assert plan.converts == (bits <= 16)
    assert forms >= {("channels", 1), ("channels", 2), ("channels", _core.Kernels(current_path()).most_vectors)}
    assert ("depthwise", 4) in forms and (("halves", 2) in forms) == (bits <= 8)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("channels", [128, None])
@pytest.mark.parametrize("size", [(23, 5), (4, 70)])
def test_kernels_that_rectify_their_own_sums_over_several_blocks_of_rows(bits, channels, size):
    random = np.random.default_rng(bits)
    x = p.Input("", (), (*size, 64), Fixed(8, 0, False))
    dot = convolution(random, x.result, 4, channels, (3, 3))
    check([x, dot, filling(dot, bits, False)], codes_for(x, random, 3))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("pair", "products"),
    [((4, 4), "bursts"), ((16, 16), "bursts"), ((16, 17), "bytes"), ((64, 64), "bytes"), ((64, 65), "words")],
)
def test_sums_of_16_bits_are_used_until_they_could_saturate(pair, products, sign):
    x = p.Input("", (), (200,), Fixed(8, 0, False))
    dot = p.Dot("", (x.result,), Parameter(sign * np.tile(np.array(pair)[:, None], (100, 20)), 8, True, (0,) * 20))
    (bundle,) = check([x, dot], codes_for(x, np.random.default_rng(0)))
    if _core.Kernels(current_path()).bytes == _core.Bytes.unsigned_pairs:
        assert bundle.work._products.name == products


@pytest.mark.parametrize("inputs", [60, 250, 500, 520, 1100])
@pytest.mark.parametrize("weight", [-32768, 32767, 0x3F80, 0x3F7F])
def test_carried_sums_at_their_worst(inputs, weight):
    x = p.Input("", (), (inputs,), Fixed(16, 0, False))
    dot = p.Dot("", (x.result,), Parameter(np.full((inputs, 5), weight), 16, True, (0,) * 5))
    last = p.Requantize("", (dot.result,), Fixed(16, 16 - dot.result.signed_width, True, "half_up"))
    bundle = check([x, dot, last], codes_for(x, np.random.default_rng(0)))[0]
    assert bundle.work.converts or inputs > 250


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_requantizing_in_lanes(rounding):
    random, in_lanes = np.random.default_rng(0), []
    for width, shift, multiplier in itertools.product((8, 16, 22, 31), (-3, 0, 1, 9, 29, 36), (0, 3, 255)):
        x = p.Input("", (), (3, 37), Fixed(width, 0, bool(random.integers(2))))
        nodes, factors = [x], random.integers(1, multiplier + 2, 37)
        if multiplier:
            nodes.append(p.ChannelMultiply("", (x.result,), Parameter(factors, 9, False, (0,))))
        format = Fixed(int(random.choice([4, 8, 16, 31])), -shift, bool(random.integers(2)), rounding)
        codes = codes_for(x, random, 5)
        codes[3] >>= max(width - 5, 0)
        in_lanes.append(len(check([*nodes, p.Requantize("", (nodes[-1].result,), format)], codes)))
    assert (np.mean(in_lanes) > 0.15) == (rounding in ("floor", "ceil", "half_up", "half_down", "half_away"))


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("width", [4, 8, 9, 16, 17])
def test_codes_pass_between_bundles_in_the_fewest_bytes(width, signed):
    random = np.random.default_rng(width)
    x = p.Input("", (), (4, 5, 6), Fixed(width, 0, signed))
    first = convolution(random, x.result, 4, 6, (1, 1))
    hidden = filling(first, width, not signed)
    add = p.Add("", (x.result, hidden.result), (1, 1))
    merged = filling(add, width, signed)
    second = convolution(random, merged.result, 4, 9, (3, 1))
    nodes = x, first, hidden, add, merged, second
    check(nodes, codes_for(x, random))
    layout = Layout(Graph(nodes, (second.result,)), [second.result], Space(current_path(), 1))
    assert layout.placed[hidden.result].element_bytes == {4: 1, 8: 1, 9: 2, 16: 2, 17: 4}[width]


def test_a_dot_reads_narrow_codes_from_a_wide_buffer():
    x = p.Input("x", (), (2,), Fixed(32, 0))
    rectified = p.Rectify("r", (x.result,), Parameter.narrowest(np.array([0]), (64,)), 0, 0)
    weights, bias = Parameter.narrowest(np.array([[3], [1]]), (0,)), Parameter.narrowest(np.array([5]), (64,))
    check([x, rectified, p.Dot("d", (rectified.result,), weights, bias)], np.array([[7, -9]], np.int32))


def strided(random, x, weight_bits, channels, size, strides, mode):
    window = Window.with_mode(mode, x.shape[:-1], size, strides, (1, 1))
    return convolution(random, x, weight_bits, channels, size, window)


@pytest.mark.parametrize(("bits", "weight_bits"), [(4, 4), (8, 8), (16, 16), (24, 20)])
def test_depthwise_layers_of_every_width_and_stride(bits, weight_bits):
    random = np.random.default_rng(bits)
    for channels, stride in itertools.product((2, 8, 16, 24, 64, 81, 257), (1, 2, 3)):
        x = p.Input("", (), (5, int(random.integers(5, 12)), channels), Fixed(bits, 0, bool(random.integers(2))))
        size, mode = tuple(random.integers(1, 6, 2).tolist()), str(random.choice(["same", "valid"]))
        dot = strided(random, x.result, weight_bits, None, size, (int(random.integers(1, 3)), stride), mode)
        check([x, dot, filling(dot, bits, True)], codes_for(x, random, 4))
        sliding = strided(random, x.result, weight_bits, None, (3, min(size[1], 4)), (1, stride), mode)
        (bundle,) = check([x, sliding], codes_for(x, random, 4))
        assert (bundle.work._shape.lanes.name == "sliding") != bundle.work.reads_words


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("bits", [4, 8, 12])
def test_two_pixels_at_once(bits, pooled):
    random, counts = np.random.default_rng(bits), set()
    for channels, stride, width in itertools.product((1, 2, 3, 4, 7, 8, 16), (1, 2), (11, 12)):
        x = p.Input("", (), (7, width, 1), Fixed(bits, 0, channels % 2 == 0))
        dot = strided(random, x.result, bits, channels, (2, 3), (1, stride), str(random.choice(["same", "valid"])))
        pool = Window.with_mode("valid", dot.result.shape[:-1], (3, 2), (3, 2), (1, 1))
        last = filling(dot, bits, True)
        nodes = [x, dot, last, p.Reduce("", (last.result,), pool, True)][: 3 + pooled]
        counts.add(check(nodes, codes_for(x, random, 4))[0].work._pixels)
    assert counts == {1, 2}


@pytest.mark.parametrize("converted", [False, True])
@pytest.mark.parametrize("mode", ["same", "valid"])
def test_winograd_at_even_and_odd_sizes(mode, converted):
    random = np.random.default_rng(0)
    for shape, channels in ((6, 6, 32), 32), ((7, 9, 33), 45), ((13, 16, 40), 70):
        x = p.Input("", (), shape, Fixed(10, 0, channels > 32))
        dot = strided(random, x.result, 8, channels, (3, 3), (1, 1), mode)
        (bundle,) = check([x, dot, filling(dot, 8, True)][: 2 + converted], codes_for(x, random, 5))
        assert isinstance(bundle.work, WinogradPlan)


@pytest.mark.parametrize(
    ("bits", "weight_bits", "is_used"), [(13, 7, True), (14, 6, False), (5, 12, True), (5, 13, False), (13, 10, False)]
)
def test_winograd_is_used_until_a_transform_could_overflow(bits, weight_bits, is_used):
    x, random = p.Input("", (), (6, 6, 32), Fixed(bits, 0)), np.random.default_rng(0)
    weights = Parameter(np.full((3, 3, 32, 32), -1 << (weight_bits - 1)), weight_bits, True, (0,) * 32)
    dot = p.Dot("", (x.result,), weights, None, Window((3, 3), (1, 1), (1, 1), ((0, 0), (0, 0))))
    (bundle,) = check([x, dot], codes_for(x, random))
    assert isinstance(bundle.work, WinogradPlan) == is_used


@pytest.mark.parametrize("modes", list(itertools.product(("same", "valid"), repeat=2)))
def test_channels_that_never_change_are_left_out(modes):
    random, x = np.random.default_rng(0), p.Input("", (), (6, 7, 5), Fixed(8, 0))
    first = convolution(random, x.result, 6, 160, (1, 1))
    weights = replace(first.weights, codes=first.weights.codes * (np.arange(160) % 8 == 0))
    first = replace(first, weights=weights)
    hidden = replace(filling(first, 8, False), low=0)
    depthwise = strided(random, hidden.result, 6, None, (3, 3), (1, 1), modes[0])
    mixed = replace(filling(depthwise, 8, False), low=0)
    nodes = x, first, hidden, depthwise, mixed, strided(random, mixed.result, 6, 9, (2, 2), (1, 1), modes[1])
    check(nodes, codes_for(x, random))
    wanted = (nodes[-1].result,)
    left = without_dead_channels(Graph(nodes, wanted), wanted).nodes[1].result.shape[-1]
    assert left == 32 if modes == ("valid", "valid") else 32 < left < 160


@pytest.mark.parametrize("greatest", [127, 128])
@pytest.mark.parametrize(("inputs", "channels"), [(3, 16), (70, 32), (129, 75)])
def test_a_lone_row_reads_its_weights_as_bytes_if_they_fit(inputs, channels, greatest):
    random, x = np.random.default_rng(inputs), p.Input("", (), (inputs,), Fixed(9, 0, True))
    codes = random.integers(-128, 128, (inputs, channels))
    codes[0], codes[-1, -1] = -128, greatest
    dot = p.Dot("", (x.result,), Parameter(codes, 9, True, (0,) * channels), None, None, 1)
    for row in codes_for(x, random, 4):
        check([x, dot], row[None])

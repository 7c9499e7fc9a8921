"""Each entity that computes, alone, against its primitive."""

import numpy as np
import pytest
from block_bench import DEEP, SHALLOW, codes_for, stream_of, tensor
from random_networks import random_rules

from fxnn._support.geometry import Window
from fxnn.formats import shift_add_reference
from fxnn.formats.fixed import OVERFLOWS, ROUNDINGS, Fixed
from fxnn.formats.sign_magnitude import lv20
from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.graph.tensor import Parameter, Tensor
from fxnn.hardware.blocks.products.adder_graph import Effort, adder_graph
from fxnn.hardware.blocks.products.reloadable import reloadable
from fxnn.hardware.targets.target import Target
from fxnn.network.network import unwrapped

both_depths = pytest.mark.parametrize("target", [SHALLOW, DEEP], ids=["shallow", "deep"])


def parameter(*shape, width=5, signed=True, points=(0,)):
    return Parameter(codes_for(tensor(*shape, width=width, signed=signed), samples=1)[0][0], width, signed, points)


def dot_of(source, neurons, kind="exact", width=5, groups=1):
    shape, points = (source.shape[-1] // groups, neurons), (0,) * neurons
    random, bias = np.random.default_rng(1), parameter(neurons, width=7, points=points)
    if kind == "logarithms":
        weights = Parameter(lv20.encode(random.uniform(-0.9, 0.9, shape)), 20, False, points, system=lv20)
        return p.ShiftAddDot("", (source,), weights, product_bits=12)
    if kind in ("binary", "odd2"):
        weights = Parameter.symmetric(
            random.choice([-1, 1] if kind == "binary" else [-3, -1, 1, 3], shape), kind, points
        )
    elif kind == "powers":
        weights = Parameter.narrowest(random.choice([-8, -1, 0, 1, 2, 4], shape), points)
    else:
        weights = parameter(*shape, width=width, points=points)
    if groups > 1:
        return p.Dot("", (source,), weights.reshaped((1, *shape)), bias, Window((1,), (1,), (1,), ((0, 0),)), groups)
    return p.Dot("", (source,), weights, bias)


@pytest.mark.parametrize(
    ("node", "target", "shares"),
    [
        (dot_of(tensor(6), 4), SHALLOW, (1, 1)),
        (dot_of(tensor(6, signed=False), 5), DEEP, (3, 2)),
        (dot_of(tensor(7), 4), SHALLOW, (4, 1)),
        (dot_of(tensor(2), 4), SHALLOW, (2, 4)),
        (dot_of(tensor(4, width=28), 2, width=20), DEEP, (2, 1)),
        (dot_of(tensor(2, 4), 6, groups=2), SHALLOW, (2, 6)),
        (reloadable(dot_of(tensor(4), 4), (tensor(4),)), DEEP, (2, 2)),
        *((dot_of(tensor(4), 3, kind), SHALLOW, (2, 3)) for kind in ("binary", "odd2", "powers", "logarithms")),
    ],
)
@pytest.mark.long_after(2)
def test_fxnn_dot(bench, node, target, shares):
    def has_shares(folding):
        return not folding.parallel and (folding.multipliers // folding.at_once, folding.at_once) == shares

    (block, folding), *_ = bench.builds(node, target, has_shares)
    (codes,), lanes = codes_for(*node.sources), block.inputs[0].lanes
    rows = codes.reshape(-1, codes.shape[-1])
    # The lanes past a sum's last input may hold anything, and each pass takes the inputs again.
    filled = np.pad(rows, ((0, 0), (0, -rows.shape[1] % lanes)), constant_values=7)
    passes = -(-node.matrix.shape[1] // folding.at_once)
    bench.check_block(block, [np.tile(filled, passes)], node.run(codes), target)


@pytest.mark.parametrize(
    ("node", "target"),
    [
        (dot_of(tensor(5, signed=False), 3, width=10), SHALLOW),
        (dot_of(tensor(3, width=28), 2, width=20), DEEP),
        (dot_of(tensor(2, 4), 6, groups=2), DEEP),
        (dot_of(tensor(3), 2, "logarithms"), SHALLOW),
    ],
)
def test_fxnn_parallel_dot(bench, node, target):
    bench.check_primitive(node, target)


@pytest.mark.parametrize(("clock_mhz", "signed"), [(10, True), (150, False), (400, True)])
def test_fxnn_adder_graph(bench, clock_mhz, signed):
    first = p.Input("x", (), (6,), Fixed(5, 0, signed))
    node = dot_of(first.result, 4)
    graph, source = Graph((first, node), (node.result,)), stream_of(first.result, 6)
    (block,) = adder_graph(graph, node, source, Target.of(clock_mhz=clock_mhz), Effort())
    codes = codes_for(first.result)
    bench.check_block(block, codes, node.run(*codes))


@both_depths
def test_fxnn_matmul(bench, target):
    node = p.MatMul("", (tensor(2, 6), tensor(3, 6, width=4, signed=False)))
    a, b = codes_for(*node.sources, samples=4)
    for block, _ in bench.builds(node, target):
        bench.check_block(block, [a.repeat(3, axis=1), np.tile(b, (1, 2, 1))], node.run(a, b), target)


@pytest.mark.parametrize("signs", [(1, -1), (-1, 1)])
def test_fxnn_add(bench, signs):
    sources = tensor(4, point=2), tensor(4, width=4, signed=False)
    bench.check_primitive(p.Add("", sources[:: signs[0]], signs))


@pytest.mark.parametrize(("width", "target"), [(5, SHALLOW), (27, DEEP)])
def test_fxnn_multiply(bench, width, target):
    bench.check_primitive(p.Multiply("", (tensor(3, width=width), tensor(3, width=width, signed=False))), target)


@pytest.mark.parametrize(("number", "rounding"), list(enumerate(ROUNDINGS)))
def test_fxnn_requantize(bench, number, rounding):
    points = (2, 0, 3, -1) if number % 3 == 0 else (2,)
    source = Tensor.exact((4,), points, -128, 127)
    format = Fixed(5, 0, number != 5, rounding, OVERFLOWS[number % len(OVERFLOWS)])
    node = p.Requantize("", (source,), format, *{2: (0,), 4: (0, 11)}.get(number, ()))
    bench.check_primitive(node, (SHALLOW, DEEP)[number % 2], lambda folding: folding.lanes == 2)


@pytest.mark.parametrize(("slopes", "width", "target"), [(1, 6, SHALLOW), (4, 27, DEEP)])
def test_fxnn_rectify(bench, slopes, width, target):
    bench.check_primitive(p.Rectify("", (tensor(4, width=width),), parameter(slopes, points=(3,)), 2, 20), target)


@pytest.mark.parametrize("signed", [False, True])
def test_fxnn_lookup(bench, signed):
    bench.check_primitive(p.Lookup("", (tensor(3, width=4, signed=signed),), parameter(16, width=7), "tanh", 0))


@pytest.mark.parametrize("is_sigmoid", [False, True])
def test_fxnn_s_curve(bench, is_sigmoid):
    def heights(codes):
        return shift_add_reference.s(codes, 3) + 8 * is_sigmoid

    source = tensor(2, point=3 if is_sigmoid else 4)
    table = Parameter.narrowest(heights(np.arange(-32, 32)), (3 + is_sigmoid,))
    node = p.Lookup("", (source,), table, "sigmoid_by_s" if is_sigmoid else "tanh_by_s", 0)
    bench.check_primitive(node, model=heights)


def softmax_of(classes, signed):
    table = np.round(64 * np.exp(-np.arange(12) / 3)).astype(int)
    return p.Softmax("", (tensor(classes, signed=signed),), Parameter(table, 7, False, (6,)), int(signed), 0)


@both_depths
def test_fxnn_softmax(bench, target):
    node = softmax_of(3 + target.is_deep, target.is_deep)
    ((block, _),), codes = bench.builds(node, target), codes_for(*node.sources, samples=6)
    bench.check_block(block, codes, node.run(*codes))


@both_depths
def test_fxnn_parallel_softmax(bench, target):
    bench.check_primitive(softmax_of(5 - target.is_deep, target.is_deep), target)


@pytest.mark.parametrize("signed", [False, True])
def test_fxnn_argmax(bench, signed):
    bench.check_primitive(p.ArgMax("", (tensor(6, signed=signed),)), where=lambda folding: folding.lanes < 6 + signed)


@pytest.mark.parametrize(("maximum", "signed"), [(False, True), (True, True), (True, False)])
def test_fxnn_reduce(bench, maximum, signed):
    bench.check_primitive(p.Reduce("", (tensor(3, 4, signed=signed),), Window.whole((3,)), maximum))


@both_depths
def test_fxnn_vote(bench, target):
    (node,) = (node for node in unwrapped(random_rules(0).network()).graph.nodes if isinstance(node, p.Vote))
    values = np.array([*node.voting.bounds_of_tests, 0.3, -0.3, np.nan], np.float32)
    codes = np.random.default_rng(0).choice(values, (80, 3)).view(np.int32)
    bench.check_block(bench.builds(node, target)[0][0], [codes], node.run(codes))


@both_depths
def test_fxnn_channel_multiply(bench, target):
    bench.check_primitive(
        p.ChannelMultiply("", (tensor(4, signed=target.is_deep),), parameter(4, signed=False)), target
    )


@pytest.mark.parametrize(
    ("multipliers", "target"), [([5, -3, 11], SHALLOW), ([4, -1, 8], SHALLOW), ([2**30 + 1, -(2**29), 77], DEEP)]
)
def test_fxnn_scale(bench, multipliers, target):
    multipliers, addends = np.array(multipliers), np.array([7, 0, -9])
    node = p.Rescale("", (tensor(3),), multipliers, addends, 2, np.zeros(3, int), Fixed(8, 0), 0, -128, 127)
    bench.check_primitive(node, target, model=lambda codes: (codes * multipliers + addends) >> 2)


@pytest.mark.parametrize(("digit_width", "target"), [(2, SHALLOW), (4, DEEP), (8, SHALLOW), (18, DEEP)])
def test_fxnn_slow_scale(bench, digit_width, target):
    multipliers, addends = np.array([2**31 - 1, -(2**30) - 5, 77]), np.array([7, 0, -9])
    node = p.Rescale("", (tensor(3, width=20),), multipliers, addends, 2, np.zeros(3, int), Fixed(8, 0), 0, -128, 127)
    ((block, _),) = bench.builds(node, target, lambda folding: folding.digit_width == digit_width)
    (codes,) = codes_for(*node.sources, samples=8)
    bench.check_block(block, [codes], (codes * multipliers + addends) >> 2, target)


def test_fxnn_offset(bench):
    bench.check_primitive(p.Offset("", (tensor(2, signed=False),), -20, Fixed(7, 0)))
    ones = np.ones(1, int)
    limited = p.Rescale("", (tensor(2, width=5),), ones, 0 * ones, 0, 0 * ones, Fixed(6, 0), 3, -7, 15)
    bench.check_primitive(limited)


@pytest.mark.parametrize("signed", [False, True])
def test_fxnn_threshold(bench, signed):
    thresholds = np.array([[-9, -20], [0, -3], [3, 3]])
    bench.check_primitive(p.Threshold("", (tensor(2, signed=signed),), thresholds, np.array([1, -1]), parameter(4)))


@pytest.mark.parametrize(("number", "rounding"), list(enumerate(ROUNDINGS)))
def test_fxnn_narrow(bench, number, rounding):
    dropped, lows, highs = np.array([[1, 2, 3, 1], [-8, 0, -16, -4], [7, 6, 12, 3]])
    node = p.Narrow("", (tensor(4),), dropped, lows, highs, rounding, number % 2 == 1)
    bench.check_primitive(node, where=lambda folding: folding.lanes == (2, 4, 1)[number % 3])


def test_fxnn_truncate(bench):
    bench.check_primitive(p.Truncate("", (tensor(4),), (0, 2, 6, 1)))


@both_depths
def test_fxnn_embed(bench, target):
    tokens = Tensor((3,), 3, False, (0,), 0, 4)
    node = p.Embed("", (tokens,), parameter(5, 4))
    bench.check_primitive(node, target)

"""The steps for int8 models give numpy's integers, at every count of channels and rows."""

import numpy as np
import pytest
from support import assert_same

import fxnn
from fxnn._support.geometry import Window
from fxnn.engine.bundles import bundles
from fxnn.engine.program import Program
from fxnn.formats.cpu import current_path
from fxnn.model import operations as ops
from fxnn.model.building.builder import Builder, Codes
from fxnn.model.quantizers import Grid
from fxnn.network.network import unwrapped


def residual_block(channels, random):
    builder = Builder()

    def on_grid(x, scale):
        zero_point = random.choice([-128, 127, random.integers(-128, 128)])
        return builder.quantize(x, Grid.whole(scale, 8, True, zero_point, rounding="half_away", rule="tflite"))

    def convolution(name, x, size):
        builder.origin, steps = (name, "CONV_2D"), random.uniform(0.001, 0.004, channels)
        kernel = np.float32(random.integers(-128, 128, (size, size, x.shape[-1], channels)) * steps)
        window = Window.with_mode("same", x.shape[:-1], (size, size), (1, 1), (1, 1))
        return on_grid(builder.linear(x, ops.Linear(kernel, None, channels, window), codes=Codes(steps, 8)), 0.37)

    builder.origin = ("x", "InputLayer")
    first = convolution("first", on_grid(builder.input((5, 3, 3)), 0.1), 3)
    second = convolution("second", first, 1 + channels % 2)
    builder.origin = ("sum", "ADD")
    return builder.model("block", [on_grid(builder.merge([first, second], ops.Sum((1, 1))), 0.55)], ())


@pytest.mark.parametrize("channels", [1, 5, 16, 17, 32, 33, 64, 81])
def test_a_residual_block(channels, cpu_path):
    random = np.random.default_rng(channels)
    network, codes = fxnn.quantize(residual_block(channels, random)), random.integers(-128, 128, (53, 5, 3, 3))
    graph, expected = unwrapped(network).graph, network.run(codes, engine="numpy")
    assert len(np.unique(expected)) > 20
    assert len(list(bundles(graph, graph.outputs, current_path()))) == 3
    assert_same(network.run(codes), expected)
    # With every tensor wanted, no step is fused.
    every = tuple(node.result for node in graph.nodes)
    assert_same(Program(graph, every).run([codes]), graph.run([codes], every))

"""Adder graphs give the matrix's sums, within their depth, and with fewer adders than digits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from simulation import proven
from support import DEMO, cli, dense, model_of, quantize, shared_model

import fxnn
from fxnn.formats.integers import signed_digits
from fxnn.graph.graph import Graph
from fxnn.hardware.adders.solving import Problem, digits, least_depth, solve
from fxnn.hardware.adders.stages import staged
from fxnn.hardware.blocks.products.adder_graph import Effort
from fxnn.hardware.estimates import estimate
from fxnn.hardware.planning import plan
from fxnn.hardware.targets.target import Target
from fxnn.network.integer import IntegerNetwork
from fxnn.network.network import unwrapped


def problem_of(weights, random):
    rows, neurons = weights.shape
    inputs = np.tile(np.arange(rows)[:, None], neurons)
    return Problem(
        weights, inputs, random.integers(1, 256, rows).tolist(), random.integers(-999, 999, neurons).tolist()
    )


def sums_of(graph, x):
    """As the VHDL has it: every value is cut to its width."""
    values = list(x.T)
    for number, value in enumerate(graph.values[len(values) :], len(values)):
        if not value.adder:
            values.append(np.full(len(x), graph.constants[number]))
            continue
        left, right, shift, subtracts = value.adder
        term = 2 ** graph.values[right].width - values[right] if subtracts else values[right]
        values.append((values[left] + (term << shift)) % 2**value.width)
    halves = [2 ** (graph.values[number].width - 1) for number in graph.outputs]
    return np.stack([(values[number] ^ half) - half for number, half in zip(graph.outputs, halves)], axis=1)


@given(
    arrays(np.int64, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.integers(-128, 127)), st.booleans()
)
def test_a_graph_gives_the_sums_within_its_depth(weights, has_a_spare_level):
    random = np.random.default_rng(0)
    problem = problem_of(weights, random)
    depth = least_depth(problem) + has_a_spare_level
    graph = solve(problem, depth)
    extremes = np.vstack([weights.T > 0, weights.T < 0]) * problem.tops
    x = np.vstack([extremes, random.integers(0, problem.tops, (20, len(weights)), endpoint=True)])
    assert sums_of(graph, x).tolist() == (x @ weights + problem.bias).tolist()

    timed = staged(graph, [0, *(level // 2 for level in range(depth))], depth // 2 + 1)
    assert max(timed.logic_levels) <= depth
    for number, adder in graph.adders:
        assert timed.logic_levels[number] > max(timed.logic_levels[adder.left], timed.logic_levels[adder.right])


def test_no_shorter_sum_of_powers_gives_a_number():
    powers = [sign << shift for shift in range(10) for sign in (1, -1)]
    fewest = {0: 0}
    for count in range(1, 6):
        fewest = {number + power: count for number in fewest for power in powers} | fewest
    numbers = range(-256, 257)
    assert (
        signed_digits(np.array(numbers)).tolist() == [fewest[n] for n in numbers] == [len(digits(n)) for n in numbers]
    )


@pytest.mark.parametrize("rows", [24, 150])
def test_sharing_saves_a_third_of_the_adders_and_tells_its_progress(rows):
    random, told = np.random.default_rng(5), []
    problem = problem_of(random.integers(-32, 32, (rows, 16)), random)
    graph = solve(problem, least_depth(problem) + 1, told.append)
    assert len(graph.adders) < 2 / 3 * signed_digits(problem.weights).sum()
    x = random.integers(0, problem.tops, (20, rows), endpoint=True)
    assert sums_of(graph, x).tolist() == (x @ problem.weights + problem.bias).tolist()
    assert told == sorted(told) and told[-1] == 1


@pytest.mark.long
def test_a_slower_clock_takes_fewer_stages_and_a_rough_estimate_is_near():
    model, x, _ = shared_model("hls4ml_jet3")
    network = unwrapped(quantize(model, x, 8, config={"model": {"output": "logits"}}))
    exact, rough, slow = (
        estimate(plan(network, "full", target=Target.of(None, mhz), effort=Effort(is_rough)))
        for mhz, is_rough in ((150, False), (150, True), (25, True))
    )
    assert rough.latency_cycles == exact.latency_cycles > slow.latency_cycles == 4
    assert rough.lut != exact.lut and slow.ff < rough.ff / 3
    assert (rough.lut, rough.ff, rough.adders) == pytest.approx((exact.lut, exact.ff, exact.adders), rel=0.15)


def test_a_large_layer_has_fewer_adders_in_a_stage_on_the_ecp5():
    target = Target.of("lfe5u-85f", 40)
    tiny, small, large = (target.adders_in_a_stage(16, digits) for digits in (10, 1000, 6000))
    assert tiny == small > large


@pytest.mark.parametrize("neurons", [2, 12])
def test_the_spare_row_stands_where_the_beats_are_narrow(neurons, tmp_path):
    kernel = np.random.default_rng(0).normal(size=(6, neurons))
    network = quantize(model_of(tmp_path, (6,), dense(kernel)), bits=4, input_range="-1..1")
    proven(network, tmp_path / "rtl", multipliers="full")
    design = plan(unwrapped(network), "full")
    has_skid = any(block.kind == "skid" for block in design.blocks)
    assert design.blocks[-1].generics.get("HAS_SPARE", True) == (neurons == 2) == (not has_skid)


def test_sums_that_end_a_design_have_the_width_of_their_port(tmp_path):
    """The graph's own values are wider here, since they are unsigned."""
    kernel = np.random.default_rng(3).integers(-24, 25, (16, 8))
    whole = unwrapped(
        quantize(model_of(tmp_path, (16,), dense(kernel)), config={"model": {"weights": "s6/0"}}, input_range="-1..1")
    )
    first, dot, _ = whole.graph.nodes
    network = IntegerNetwork("sums", Graph((first, dot), (dot.result,)), "scores")
    (block,) = (block for block in plan(network, "full").blocks if block.adders)
    assert block.output.width == dot.result.width != block.generics["WIDEST"]
    proven(fxnn.Network(network), tmp_path / "rtl", multipliers="full")


def test_slow_sharing_shows_its_progress(tmp_path, monkeypatch):
    arguments = "generate", *DEMO, "--multipliers", "full", "--bits", 3, "-o", tmp_path
    monkeypatch.setattr("fxnn.cli.display.QUICK_SECONDS", 1000)
    assert "%" not in cli(*arguments).stderr
    monkeypatch.setattr("fxnn.cli.display.QUICK_SECONDS", -1)
    assert "hidden, 100%" in cli(*arguments).stderr

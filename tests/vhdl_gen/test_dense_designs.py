"""Packed products, products in logic, several pixels, slow rescalers and tapped branches, in whole designs."""

import numpy as np
import pytest
from random_conversions import random_conversions
from simulation import proven
from support import dense, layer, model_of, need, quantize, shared_path

import fxnn
from fxnn._support.geometry import Window
from fxnn.hardware import builder, planning
from fxnn.hardware.estimates import estimate
from fxnn.hardware.parallelism import choose_foldings
from fxnn.hardware.targets.target import Target
from fxnn.model import operations as ops
from fxnn.model.activations import Rectifier
from fxnn.model.building.builder import Builder
from fxnn.network.network import unwrapped
from fxnn.vhdl_gen.tools.synthesis import synthesize


def only(monkeypatch, random, wanted):
    """Makes each node take a random one of its foldings of this kind, if it has any."""

    def chosen(options, *limits):
        for node, foldings in options.items():
            if found := list(filter(wanted, foldings)):
                options[node] = [found[random.integers(len(found))]]
        return choose_foldings(options, *limits)

    monkeypatch.setattr(planning, "choose_foldings", chosen)


def two_layers(folder, bits):
    random = np.random.default_rng(0)
    layers = dense(random.normal(size=(8, 12)), activation="relu"), dense(random.normal(size=(12, 12)))
    return quantize(model_of(folder, (8,), *layers), random.random((50, 8)), bits)


def test_fewer_bits_take_fewer_dsp_blocks_for_the_same_products(tmp_path):
    figures = [fxnn.generate(two_layers(tmp_path, bits), tmp_path / str(bits), multipliers=20) for bits in (12, 8, 4)]
    assert len({(each.multipliers, each.interval_cycles) for each in figures}) == 1
    assert figures[0].multipliers == figures[0].dsp == 2 * figures[1].dsp > 2 * figures[2].dsp


@pytest.mark.parametrize(
    ("part", "bits", "multipliers"),
    [("xc7s6", 4, 60), ("lfe5u-12f", 4, 80), ("ice40up5k", 8, 20), ("gw1n-4", 8, 40), ("lfe5u-12f", 8, 40)],
)
@pytest.mark.filterwarnings("ignore:The design does not fit")
@pytest.mark.long_after(1)
def test_logic_makes_the_products_for_which_no_dsp_block_is_left(tmp_path, part, bits, multipliers):
    options = {"part": part, "multipliers": multipliers, "reloadable": True, "force": True}
    figures = proven(two_layers(tmp_path, bits), tmp_path / "rtl", **options)
    assert figures.use["dsp"] == 1 and "in logic" in (tmp_path / "rtl" / "m_top.vhd").read_text()
    assert figures.multipliers == multipliers


@pytest.mark.parametrize(("part", "bits"), [("xc7s6", 4), ("lfe5u-12f", 6), ("ice40up5k", 8)])
@pytest.mark.long
def test_yosys_gives_the_packed_products_as_many_dsp_blocks_as_estimated(tmp_path, part, bits):
    need("yosys")
    figures = proven(two_layers(tmp_path, bits), tmp_path / "rtl", "verilator", part=part, multipliers=20, force=True)
    found = synthesize(tmp_path / "rtl")
    assert found.dsp == figures.dsp < figures.multipliers and figures.lut == pytest.approx(found.lut, rel=0.25)


def test_a_part_that_was_not_named_does_not_limit_the_dsp_blocks(tmp_path):
    network = quantize(
        model_of(tmp_path, (64,), dense(np.random.default_rng(0).normal(size=(64, 16)))), precision="s16/8"
    )
    assert fxnn.generate(network, tmp_path / "rtl", multipliers=256).dsp == 256


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.long_after(2)
def test_several_pixels_at_once(tmp_path, monkeypatch, seed):
    random = np.random.default_rng(seed)
    channels, size, stride = (int(random.choice(options)) for options in ((1, 2, 4), (2, 3, 5), (1, 1, 2)))
    shape = {"kernel_size": [2, size], "strides": [1, stride], "padding": str(random.choice(["same", "valid"]))}
    shape["dilation_rate"] = [1, 2 if stride == 1 and seed % 4 == 3 else 1]
    if seed % 2:
        first = layer("Conv2D", random.normal(size=(2, size, channels, 3)), filters=3, use_bias=False, **shape)
    else:
        first = layer(
            "DepthwiseConv2D", random.normal(size=(2, size, channels, 2)), use_bias=False, depth_multiplier=2, **shape
        )
    network = quantize(model_of(tmp_path, (3, 11, channels), first), precision="s5/2")
    only(monkeypatch, random, lambda folding: folding.pixels > 1)
    proven(network, tmp_path / "rtl", multipliers=500, clock_mhz=(100, 200)[seed // 2 % 2], reloadable=seed == 5)
    assert "PIXELS" in (tmp_path / "rtl" / "m_top.vhd").read_text()


def test_a_depthwise_layer_uses_more_multipliers_than_it_has_channels(tmp_path):
    first = layer(
        "DepthwiseConv2D", np.random.default_rng(0).normal(size=(3, 3, 4, 1)), kernel_size=[3, 3], use_bias=False
    )
    network = quantize(model_of(tmp_path, (8, 14, 4), first), precision="s8/4")
    figures = fxnn.generate(network, tmp_path / "rtl", multipliers=12)
    assert (figures.multipliers, figures.interval_cycles) == (12, 6 * 12 * 9 // 3)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.long_after(1)
def test_slow_rescalers(tmp_path, monkeypatch, seed):
    networks = (random_conversions(number)[0] for number in range(20 * seed, 20 * seed + 20))
    only(monkeypatch, np.random.default_rng(seed), lambda folding: folding.digit_width)
    network = next(
        each for each in networks if any(block.kind == "slow_scale" for block in planning.plan(unwrapped(each)).blocks)
    )
    proven(network, tmp_path, clock_mhz=(100, 200)[seed % 2])


def test_an_imported_models_rescalers_stay_within_the_budget():
    network = unwrapped(quantize(fxnn.load_model(shared_path("tflite_kws"))))
    for budget in (16, 64, 400):
        design = planning.plan(network, budget, target=Target.of("lfe5u-85f"))
        assert estimate(design).dsp <= estimate(design).multipliers <= budget
    assert estimate(planning.plan(network, target=Target.of("lfe5u-25f"))).fits


def residual_network(stride, branch_first, width=16):
    random, made = np.random.default_rng(0), Builder()

    def convolution(name, x, size, stride):
        made.origin = (name, "Conv2D")
        window = Window.with_mode("same", x.shape[:-1], (size, size), (stride, stride), (1, 1))
        kernel = random.normal(0, 0.3, (size, size, 4, 4)).astype(np.float32)
        return made.linear(x, ops.Linear(kernel, np.zeros(4, np.float32), 4, window))

    def branch():
        return convolution("branch", x, 1, stride) if stride > 1 else x

    made.origin = ("image", "InputLayer")
    x = made.input((6, width, 4))
    early = branch() if branch_first else None
    main = convolution("second", made.activation(convolution("first", x, 3, stride), Rectifier()), 3, 1)
    other = early or branch()
    made.origin = ("sum", "Add")
    model = made.model("residual", [made.merge([other, main], ops.Sum((1, 1)))], ())
    return quantize(model, random.normal(size=(20, 6, width, 4)), 6)


@pytest.mark.parametrize("multipliers", [14, 4, 32, 50, "full"])
@pytest.mark.parametrize(("stride", "branch_first"), [(1, False), (2, True), (2, False)])
@pytest.mark.long_after(2)
def test_a_branch_takes_its_values_from_the_window_beside_it(tmp_path, stride, branch_first, multipliers):
    proven(residual_network(stride, branch_first, 8), tmp_path, samples=3, multipliers=multipliers)
    is_tapped = "the branch's values" in (tmp_path / "residual_top.vhd").read_text()
    assert is_tapped == ((stride, multipliers) != (2, "full"))


@pytest.mark.parametrize("stride", [1, 2])
def test_a_tap_saves_memory_and_costs_no_time(monkeypatch, stride):
    network = unwrapped(residual_network(stride, False, 50))
    tapped = estimate(planning.plan(network, 16))
    monkeypatch.setattr(builder, "taps_of", lambda graph: {})
    apart = estimate(planning.plan(network, 16))
    assert tapped.memory_bits < apart.memory_bits
    assert (tapped.interval_cycles, tapped.latency_cycles) == (apart.interval_cycles, apart.latency_cycles)

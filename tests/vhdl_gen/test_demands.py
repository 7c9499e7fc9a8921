"""--rate and --latency, and what a sweep shows of a part."""

import csv

import numpy as np
import pytest
from simulation import proven
from support import DEMO, cli, cli_json, demo, dense, model_of, quantize

import fxnn
from fxnn._support.errors import CheckError
from fxnn.hardware.demands import Demand
from fxnn.hardware.estimates import estimate
from fxnn.hardware.planning import plan
from fxnn.network.network import unwrapped


@pytest.fixture(scope="module")
def network():
    return quantize(*demo()[:2], 6)


def test_a_rate_is_met_with_little_to_spare(network):
    least = estimate(plan(unwrapped(network), 1)).samples_per_second
    sizes = []
    # One more multiplier doubles the smallest design's rate, so nothing lies between those two.
    for rate in least * np.geomspace(1.4, 50, 9):
        figures = estimate(plan(unwrapped(network), demand=Demand(rate, None)))
        assert rate <= figures.samples_per_second <= 1.5 * rate
        sizes.append(figures.multipliers)
    assert sizes == sorted(sizes)


def test_a_latency_takes_fewer_multipliers_than_an_even_budget(tmp_path):
    random = np.random.default_rng(0)
    layers = (dense(random.normal(size=shape), activation="relu") for shape in ((256, 64), (64, 32), (32, 10)))
    network = quantize(model_of(tmp_path, (256,), *layers), random.random((30, 256)), 8)
    figures = fxnn.generate(network, tmp_path / "rtl", latency="20us")
    assert 1400 < figures.latency_cycles <= 2000
    assert estimate(plan(unwrapped(network), figures.multipliers)).latency_cycles > 2000


def test_both_are_met_in_simulation(network, tmp_path):
    figures = proven(network, tmp_path, samples=3, rate=50_000, latency="15 µs", part="xc7a35t")
    assert figures.samples_per_second >= 50_000 and figures.latency_cycles <= 1500


@pytest.mark.parametrize("text", ["0.002s", "2ms", "2 MS", "2000us", "2000µs", "2e6ns", " 2.0ms "])
def test_the_units_of_a_latency(text):
    assert Demand.of(None, text, None).latency == pytest.approx(0.002)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--latency", "2"], "time with its unit"),
        (["--latency", "0ms"], "positive time"),
        (["--rate", "0"], "positive number"),
        (["--rate", "5", "--multipliers", "4"], "Leave out --multipliers"),
    ],
)
def test_a_wrong_demand_is_refused(tmp_path, options, message):
    assert message in cli("generate", *DEMO, *options, "-o", tmp_path / "rtl", code=2).stderr
    assert not (tmp_path / "rtl").exists()


def test_too_much_says_how_near_the_part_comes(network, tmp_path):
    fastest = fxnn.generate(network, tmp_path / "fit", part="xc7s6", multipliers="fit").samples_per_second
    with pytest.raises(CheckError, match=f"nearest is a dataflow design with {fastest:,.0f} samples a second"):
        fxnn.generate(network, tmp_path / "rtl", part="xc7s6", rate=1e8)
    assert not (tmp_path / "rtl").exists()
    with pytest.warns(fxnn.FxnnWarning, match="No design was found"):
        assert (
            fxnn.generate(network, tmp_path / "rtl", part="xc7s6", rate=1e8, force=True).samples_per_second == fastest
        )


@pytest.mark.parametrize(("part", "bits"), [("lfe5u-12f", 6), ("xc7s6", 4)])
@pytest.mark.long
def test_nothing_nearer_than_the_nearest_is_found(tmp_path, part, bits):
    options = {"part": part, "architecture": "dataflow"}
    network = quantize(*demo()[:2], bits)
    with pytest.warns(fxnn.FxnnWarning, match="No design was found"):
        nearest = fxnn.generate(network, tmp_path, latency="1ns", force=True, **options)
    with pytest.raises(CheckError):
        fxnn.generate(network, tmp_path, latency=f"{9.7 * nearest.latency_cycles}ns", **options)


def test_the_remedy_names_what_holds_the_design_back(tmp_path):
    model, x, _ = demo()
    with pytest.raises(CheckError, match="--output logits"):
        fxnn.generate(quantize(model, x, 4), tmp_path, part="ice40hx8k", rate=300_000)
    limited = quantize(model, x, 6, config={"layers": {"hidden": {"multipliers": 8}}})
    with pytest.raises(CheckError, match="'hidden' is the slowest, and the configuration limits"):
        fxnn.generate(limited, tmp_path, rate=1e6)
    assert fxnn.generate(limited, tmp_path, rate=100).multipliers < 8


def test_a_sweep_says_which_rows_are_too_slow():
    printed = cli("sweep", *DEMO, "--bits", "4,8", "--part", "ice40hx8k", "--latency", "9us").stdout
    assert "nearest design: 4 bits; 8 bits." in printed and "Its design is too slow" in printed


def test_a_boards_link_counts(network, tmp_path):
    with pytest.raises(CheckError, match="The softmax"):
        fxnn.generate(network, tmp_path, board="icebreaker", rate=100, latency="1us")
    with pytest.raises(CheckError, match="link to the host limits the rate"):
        fxnn.generate(network, tmp_path, board="ulx3s-25f", rate=100_000)
    figures = fxnn.generate(network, tmp_path, board="ulx3s-25f", rate=500)
    assert figures.samples_per_second >= 500 and figures.multipliers < 8


def test_an_npu_is_as_small_as_the_rate_allows(network, tmp_path):
    options = {"part": "xc7a35t", "architecture": "npu"}
    largest, small = (fxnn.generate(network, tmp_path, **options, multipliers=count) for count in (None, 8))
    chosen = fxnn.generate(network, tmp_path, **options, rate=small.samples_per_second)
    assert chosen.multipliers <= 8 < largest.multipliers and chosen.samples_per_second >= small.samples_per_second


def test_an_npu_serves_where_no_dataflow_design_fits(tmp_path):
    wide = model_of(tmp_path, (600,), dense(np.random.default_rng(0).normal(size=(600, 400))))
    with pytest.warns(fxnn.FxnnWarning, match="This is an NPU"):
        figures = fxnn.generate(quantize(wide, precision="s8/5"), tmp_path / "rtl", part="lfe5u-25f", rate=100)
    assert figures.waiting is not None and figures.fits and figures.samples_per_second >= 100


def test_a_sweep_on_a_part_shows_the_speed_of_each_width(tmp_path):
    printed = cli("sweep", *DEMO, "--bits", "4,12", "--part", "lfe5u-12f", "-o", tmp_path).stdout
    narrow, wide = csv.DictReader((tmp_path / "sweep.csv").read_text().splitlines())
    assert float(narrow["samples_per_second"]) > 1.5 * float(wide["samples_per_second"])
    assert "--multipliers fit" in printed and f"{float(wide['samples_per_second']):,.0f}" in printed
    assert (tmp_path / "hardware.png").read_bytes().startswith(b"\x89PNG")


def test_a_sweep_at_one_rate_shows_the_size_of_each_width():
    narrow, wide = cli_json("sweep", *DEMO, "--bits", "4,12", "--rate", 400_000)["points"]
    assert min(point["hardware"]["samples_per_second"] for point in (narrow, wide)) >= 400_000
    assert narrow["hardware"]["dsp"] < wide["hardware"]["dsp"]


@pytest.mark.parametrize(("options", "figure"), [({"part": "lfe5u-12f"}, "samples_per_second"), ({}, "lut")])
@pytest.mark.long
def test_the_plot_of_the_hardware_joins_the_points_that_nothing_beats(options, figure):
    result = fxnn.sweep(*demo(), bits=[2, 4, 8], **options)
    (front,) = (line for line in result.plot_hardware().lines if line.get_label().startswith("best"))
    drawn = list(zip(*front.get_data()))
    assert set(drawn) <= {(getattr(point.hardware, figure), 100 * point.accuracy) for point in result}
    costs, scores = np.array(drawn).T * [[1 if figure == "lut" else -1], [1]]
    assert len(drawn) > 1 and (np.diff(costs) > 0).all() and (np.diff(scores) > 0).all()
    assert scores[-1] == 100 * max(point.accuracy for point in result)

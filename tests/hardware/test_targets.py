"""Parts, fit, memories and foldings, none of which needs a tool."""

import json
import re

import numpy as np
import pytest
from stand_in_tools import tcl_calls
from support import (
    DEMO,
    cli,
    cli_json,
    contents,
    demo,
    quantize,
    shared_data,
    shared_model,
    source_names,
)

import fxnn
from fxnn import learning
from fxnn._support.errors import CheckError
from fxnn.hardware.design import Memory
from fxnn.hardware.estimates import estimate
from fxnn.hardware.memories import place
from fxnn.hardware.planning import plan
from fxnn.hardware.targets.parts import find_part, known_parts
from fxnn.hardware.targets.target import Target
from fxnn.network.network import unwrapped


def network_of(name, bits=8, **settings):
    return quantize(
        shared_model(name)[0], shared_data(name)[0][:30], bits, config={"model": {"method": "nearest"} | settings}
    )


@pytest.mark.parametrize(
    ("text", "name", "code"),
    [
        ("xc7a35ticsg324-1L", "xc7a35t", "xc7a35ticsg324-1L"),
        ("XC7Z020", "xc7z020", "xc7z020clg400-1"),
        ("xc7s100", "xc7s100", "xc7s100fgga484-1"),
        ("xczu3cg", "xczu3", "xczu3cg-sbva484-1-e"),
        ("lfe5u-25f", "lfe5u-25f", "LFE5U-25F-6BG381C"),
        ("lfe5u-25f-8", "lfe5u-25f", "LFE5U-25F-8BG381C"),
        ("LFE5UM5G-85F-8BG381C", "lfe5u-85f", "LFE5UM5G-85F-8BG381C"),
        ("up5k", "ice40up5k", "iCE40UP5K-SG48I"),
        ("GW2A-LV18PG256C8/I7", "gw2a-18", "GW2A-LV18PG256C8/I7"),
        ("gw1nr-9", "gw1n-9", "GW1NR-LV9QN88PC6/I5"),
        ("GW1NZ-LV1QN48C6/I5", "gw1nz-1", "GW1NZ-LV1QN48C6/I5"),
        ("gw1nsr-4c", "gw1ns-4", "GW1NSR-LV4CQN48PC6/I5"),
        ("EP4CE115F29C7", "ep4ce115", "EP4CE115F29C7"),
    ],
)
def test_names_and_order_codes(text, name, code):
    assert (find_part(text).name, find_part(text).code) == (name, code)


@pytest.mark.parametrize("text", ["xczu3teg-sfvc784-1-e", "GW1N-UV1P5QN48XFC7/I6", "GW2AN-UV18XUG256C8/I7"])
def test_another_die_of_a_like_name_is_unknown(text):
    assert find_part(text) is None


def test_every_part_is_listed_and_known_by_its_own_code():
    assert [part["name"] for part in cli_json("parts")["parts"]] == [part.name for part in known_parts()]
    assert all(find_part(part.code) == find_part(part.name) == part for part in known_parts())
    assert not find_part("xczu19eg") and not find_part("ep4ce1") and "5,280" in cli("parts").stdout


@pytest.mark.parametrize(
    "command", [["generate", *DEMO, "-o"], ["sweep", *DEMO, "-o"], ["learn", "backprop", *DEMO[1:], "--emit"]]
)
def test_an_unknown_part_is_refused(tmp_path, command):
    error = cli(*command, tmp_path / "out", "--part", "xc7a53t", code=2).stderr
    assert "is unknown" in error and "xc7a35t" in error and not (tmp_path / "out").exists()


def test_a_hopeless_clock_is_doubted(tmp_path):
    result = cli("generate", *DEMO, "--clock-mhz", 900, "--strict", "-o", tmp_path, code=1)
    assert "900 MHz is out of reach" in result.stderr and "900 MHz" not in result.stdout


@pytest.mark.parametrize(
    ("part", "script", "constraint"),
    [
        ("xczu7ev", "vivado.tcl", "clock.xdc"),
        ("5CSEBA6U23I7", "quartus.tcl", "clock.sdc"),
        ("lfe5u-45f", "diamond.tcl", "clock.lpf"),
        ("ice40up5k", "radiant.tcl", "clock.sdc"),
        ("ice40hx8k", "icecube.prj", "clock.sdc"),
        ("gw2ar-18", "gowin.tcl", "clock.sdc"),
    ],
)
def test_each_part_gets_its_own_tools_scripts(tmp_path, part, script, constraint):
    """The vendors' commands are stand-ins here, so this shows what they are given, and not that they take it."""
    cli("generate", *DEMO, "--part", part, "--clock-mhz", 20, "--strict", "-o", tmp_path)
    calls = tcl_calls(tmp_path, script)
    words = [word for call in calls for word in call]
    assert [word for word in words if word.endswith(".vhd")] == source_names(tmp_path)
    assert {constraint, "digits_top"} <= set(words)
    device = find_part(part).code.upper()
    assert (device.partition("-")[0] if script == "icecube.prj" else device) in map(str.upper, words)
    in_sdc = [["get_ports", "aclk"], ["create_clock", "-name", "aclk", "-period", "50.000", "aclk"]]
    in_lpf = [["FREQUENCY", "PORT", "aclk", "20.000", "MHZ"]]
    assert tcl_calls(tmp_path, constraint) == (in_lpf if constraint == "clock.lpf" else in_sdc)
    assert (tmp_path / "vivado.tcl").exists() == (script == "vivado.tcl")


def test_a_design_that_does_not_fit_says_what_to_change(tmp_path):
    generate = ["generate", *DEMO, "--part", "xc7s6", "-o", tmp_path]
    assert cli_json(*generate, "--multipliers", "fit", "--strict")["fits"] is True
    before = contents(tmp_path)
    error = cli(*generate, "--multipliers", 300, code=1).stderr
    assert re.search(r"does not fit the xc7s6: it needs about \d+% of its LUTs.*\. --multipliers fit.*--force", error)
    assert contents(tmp_path) == before
    forced = cli(*generate, "--multipliers", 300, "--force", "--json")
    assert "does not fit" in forced.stderr and json.loads(forced.stdout)["fits"] is False


def test_a_design_that_does_not_fit_a_board_is_not_written(tmp_path):
    with pytest.raises(CheckError, match="does not fit the ice40up5k"):
        fxnn.generate(quantize(*demo()[:2]), tmp_path / "rtl", board="icebreaker", multipliers=300)
    assert not (tmp_path / "rtl").exists()


@pytest.mark.parametrize("kind", ["machine", "kernels"])
def test_a_learning_design_that_does_not_fit_is_written_only_by_force(tmp_path, kind):
    x, y = np.eye(8).repeat(3, axis=0), np.arange(24) // 12
    learnt = learning.backprop(x, y, hidden=2, epochs=1) if kind == "machine" else learning.learn_rules(x, y, bags=2)
    with pytest.raises(CheckError, match="does not fit the ice40hx1k"):
        learnt.emit(tmp_path / "rtl", 16, part="ice40hx1k")
    assert not (tmp_path / "rtl").exists()
    with pytest.warns(fxnn.FxnnWarning, match="does not fit"):
        assert learnt.emit(tmp_path / "rtl", 16, force=True, part="ice40hx1k").fits is False
    assert (tmp_path / "rtl" / "manifest.json").exists()


@pytest.mark.parametrize("part", ["xc7s6", "lfe5u-12f", "ice40hx8k", "ice40up5k", "ep4ce22"])
@pytest.mark.long_after(1)
def test_fit_is_the_fastest_that_fits(part):
    network, target = unwrapped(quantize(*demo()[:2])), Target.of(part)
    best = estimate(plan(network, "fit", target=target))
    others = (estimate(plan(network, budget, target=target)) for budget in range(1, 90))
    assert best.fits and best.interval_cycles <= min(other.interval_cycles for other in others if other.fits)


def test_the_default_is_modest_and_follows_a_named_part(tmp_path):
    iris = fxnn.generate(network_of("iris_sigmoid_k2"), tmp_path, part="ice40hx8k")
    assert iris.fits and iris.use["lut"] < 0.5
    assert fxnn.generate(network_of("fashion_cnn", 6, output="class"), tmp_path / "cnn", part="ice40up5k").fits


def test_a_sweep_shows_the_use_of_the_part():
    result = cli("sweep", *DEMO, "--bits", "2,16", "--part", "ice40hx1k")
    assert "too much" in result.stdout and "flip-flops" in result.stdout


def test_the_vhdl_asks_for_the_block_ram_that_is_estimated(tmp_path):
    figures = fxnn.generate(network_of("mlperf_kws_dscnn"), tmp_path, multipliers=64)
    memories = next(tmp_path.glob("*_memories.vhd")).read_text().split("end architecture")[:-1]
    asked = [text for text in memories if 'signal is "block"' in text]
    entries = json.loads((tmp_path / "manifest.json").read_text())["hardware"]["memories"]
    shapes = {(entry["depth"], entry["width"]) for entry in entries if entry["block"] and not entry["writable"]}
    for text in memories:
        shape = (int(re.search(pattern, text)[1]) + 1 for pattern in (r"_type\(0 to (\d+)", r"data .*\((\d+) downto"))
        assert (tuple(shape) in shapes) == (text in asked)
    assert 0 < len(asked) < len(memories) and figures.bram < 20


def test_an_awkward_depth_is_cut_into_banks():
    weights = Memory(3584, 224, False, None)
    assert place([weights], Target.of("lfe5u-85f"))[weights] == ((2048, 1024, 512), 25 + 13 + 7)


@pytest.mark.parametrize("name", ["fashion_cnn", "mlperf_kws_dscnn", "mlperf_resnet8"])
def test_three_quarters_of_a_budget_are_busy(name):
    network = unwrapped(network_of(name))
    products = sum(dot.result.size * len(dot.matrix) for dot in network.graph.weighted_sums)
    for budget in (64, 128, 220):
        figures = estimate(plan(network, budget))
        assert figures.multipliers <= budget and products >= 0.75 * budget * figures.interval_cycles
    assert figures.interval_cycles <= 64_000


def test_the_clock_sets_the_depth_and_no_ready_passes_from_block_to_block():
    network = unwrapped(quantize(*demo()[:2]))
    slow, fast = (plan(network, 8, target=Target.of("lfe5u-25f", mhz)) for mhz in (30, 100))
    assert fast.latency > slow.latency
    writers = {block.output: block.kind for block in fast.blocks}
    registered = ("skid", "fifo", "line_buffer", "rearrange", "axis_output")
    assert all(
        block.kind in registered or writers[stream] == "skid" for block in fast.blocks for stream in block.inputs
    )

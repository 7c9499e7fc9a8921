"""The core in VHDL gives the emulator's integers, in about the cycles that were estimated."""

import numpy as np
import pytest
from npus import cramp
from random_networks import random_network
from random_sequences import sequence_network
from support import DEMO, MODEL, SAMPLES, cli, cli_json, need, quantize, shared_path

import fxnn
from fxnn.npu.sizing import WIDTHS

pytestmark = pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")
PLACES = [{"board": "icebreaker"}, {"board": "ulx3s-25f"}, {"board": "tang-nano-20k"}, {"board": "basys3"}, {}]


def proven(network, folder, simulator, **options):
    need("ghdl", "iverilog" if simulator == "icarus" else simulator)
    estimate = fxnn.generate(network, folder, architecture="npu", **options)
    result = fxnn.verify(folder, samples=None if options.get("stream") else 2, simulator=simulator)
    assert result, result.first_difference
    return estimate, result


@pytest.mark.parametrize("place", PLACES, ids=str)
@pytest.mark.parametrize("language", ["verilog", "vhdl"])
@pytest.mark.long_after(1)
def test_every_memory_in_both_languages(tmp_path, place, language):
    network = (
        quantize(SAMPLES / "int8.tflite")
        if language == "verilog"
        else quantize(MODEL, output="logits", precision="s8/4")
    )
    simulator = "ghdl" if language == "vhdl" else "icarus"
    estimate, result = proven(network, tmp_path, simulator, multipliers=16, language=language, **place)
    assert result.latency_cycles == pytest.approx(estimate.latency_cycles, rel=0.05)


@pytest.mark.parametrize(("name", "board"), [("tflite_kws", "icebreaker"), ("tflite_vww", "ulx3s-25f")])
@pytest.mark.long
def test_real_models(tmp_path, name, board):
    estimate, result = proven(quantize(shared_path(name)), tmp_path, "verilator", board=board)
    assert result.latency_cycles == pytest.approx(estimate.latency_cycles, rel=0.05)
    assert result.interval_cycles == pytest.approx(estimate.interval_cycles, rel=0.05)


@pytest.mark.parametrize(("seed", "place"), [(9, PLACES[1]), (16, PLACES[2]), (23, PLACES[4])], ids=str)
@pytest.mark.long
def test_tiles_move_while_the_engine_computes(tmp_path, monkeypatch, seed, place):
    cramp(monkeypatch, WIDTHS[-1:])
    proven(random_network(seed, 16, widest=12, longest=24)[0], tmp_path, "verilator", multipliers=8, **place)


@pytest.mark.long
def test_a_stream(tmp_path):
    proven(sequence_network(3, True, most_bits=8)[0], tmp_path, "verilator", multipliers=8, stream=True)


@pytest.mark.long
def test_yosys_keeps_the_multipliers_of_lanes_with_one_term(tmp_path):
    need("ghdl", "yosys")
    fxnn.generate(quantize(SAMPLES / "int8.tflite"), tmp_path, architecture="npu", board="icebreaker", multipliers=2)
    assert cli_json("synth", tmp_path)["dsp"] == 3


@pytest.mark.long
def test_the_ultraplus_cells_with_yosyss_models(tmp_path):
    need("ghdl", "yosys", "verilator")
    fxnn.generate(quantize(SAMPLES / "int8.tflite"), tmp_path, architecture="npu", board="icebreaker")
    result = fxnn.verify(tmp_path, samples=2, gates=True)
    assert result and {"SB_MAC16", "SB_SPRAM256KA"} <= set(result.gates.yosys_models) and not result.gates.own_models


@pytest.mark.long
def test_verify_takes_another_network(tmp_path):
    need("ghdl", "verilator")
    cli("generate", SAMPLES / "int8.tflite", "--architecture", "npu", "--multipliers", 4, "-o", tmp_path / "rtl")
    cli("quantize", *DEMO, "--bits", 6, "-o", tmp_path / "digits.fxnn")
    result = cli_json("verify", tmp_path / "rtl", "--reload", tmp_path / "digits.fxnn", *DEMO[1:3], "--samples", 20)
    assert (result["samples"], result["mismatches"]) == (20, 0)


def test_an_edited_image_is_refused(tmp_path):
    cli("generate", *DEMO, "--architecture", "npu", "-o", tmp_path)
    image = np.fromfile(tmp_path / "digits_image.bin", np.uint8)
    image[-100] ^= 1
    image.tofile(tmp_path / "digits_image.bin")
    assert "not the image that fxnn wrote" in cli("verify", tmp_path, code=1).stderr

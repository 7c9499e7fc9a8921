"""Streams of AXI DMA's widths, the host's registers, and the PYNQ driver."""

import json
import runpy
import sys
from types import ModuleType

import numpy as np
import pytest
from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner
from random_networks import random_network
from simulation import proven
from support import DEMO, cli, dense, model_of, need, quantize, source_names

import fxnn
from fxnn.formats.fixed import ROUNDINGS


@pytest.mark.filterwarnings("ignore:the design")
@pytest.mark.parametrize("seed", range(200, 216))
def test_every_stream_width(tmp_path, seed):
    network, x = random_network(seed, most_bits=(8, 32)[seed % 2], widest=5, longest=3)
    width = 8 << (seed // 2 % 8)
    proven(network, tmp_path, stream_width=width, multipliers=(8, "full", 24)[seed % 3], x=x[:6], samples=6)
    top = " ".join((tmp_path / "random_top.vhd").read_text().split())
    assert f" s_axis_tkeep : in std_logic_vector({width // 8 - 1} downto 0)" in top


@pytest.mark.parametrize("width", [128, 256, 1024])
def test_a_wide_stream_takes_a_beat_a_cycle(tmp_path, width):
    random = np.random.default_rng(0)
    network = quantize(model_of(tmp_path, (7,), dense(random.normal(size=(7, 3)))), random.normal(size=(40, 7)))
    assert proven(network, tmp_path / "rtl", stream_width=width, multipliers="full").interval_cycles == 1


def test_the_identity_tells_layouts_apart(tmp_path):
    identities = set()
    for width, multipliers in [(32, 4), (64, 4), (32, 8)]:
        options = "--stream-width", width, "--multipliers", multipliers, "--reloadable"
        cli("generate", *DEMO, *options, "-o", tmp_path)
        identities.add(json.loads((tmp_path / "manifest.json").read_text())["hardware"]["identity"])
    assert len(identities) == 3


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_the_driver_rounds_as_the_emulator_does_around_ties(tmp_path, monkeypatch, rounding):
    model = model_of(tmp_path, (3,), dense(np.eye(3)))
    network = fxnn.quantize(model, precision=fxnn.Fixed(8, 0, rounding=rounding))
    fxnn.generate(network, tmp_path / "rtl", board="pynq-z2")
    monkeypatch.setitem(sys.modules, "pynq", ModuleType("pynq"))
    driver = runpy.run_path(str(tmp_path / "rtl" / "m_driver.py"))
    ties = np.arange(-4, 4) + 0.5
    x = np.column_stack([np.nextafter(ties, -9), ties, np.nextafter(ties, 9)])
    assert np.array_equal(driver["encode"](x)[0], network.encode(x))


def test_another_width_is_refused(tmp_path):
    assert "8, 16, 32" in cli("generate", *DEMO, "--stream-width", 48, "-o", tmp_path, code=2).stderr


@pytest.mark.parametrize("formats", [{}, {"weights": "lv12", "bias": "sv24"}])
def test_the_buses_with_cocotbext_axi(tmp_path, formats):
    need("ghdl", "iverilog")
    random = np.random.default_rng(0)
    x = random.normal(size=(40, 11))

    def model(size):
        hidden = dense(size * random.normal(size=(11, 6)), random.normal(size=6), activation="relu")
        return model_of(tmp_path, (11,), hidden, dense(random.normal(size=(6, 3)), random.normal(size=3)))

    built = quantize(model(1), x, config={"model": formats})
    alike = quantize(model(1), x, like=built)
    fxnn.generate(
        built, tmp_path / "rtl", board="pynq-z2", stream_width=32, reloadable=True, multipliers=5, language="verilog"
    )
    fxnn.export(alike, tmp_path / "alike", "npz")
    alike.save(tmp_path / "alike.fxnn")
    cli("export", tmp_path / "alike.fxnn", "--scale", 2, "--format", "npz", "-o", tmp_path / "rescaled")
    fxnn.export(quantize(model(9), x), tmp_path / "unlike", "npz")
    codes, x = built.encode(x), x[:8]
    answers = {"before": built.predict(x), "after": alike.predict(x)}
    np.savez(tmp_path / "expected.npz", x=x, codes=codes, results=built.run(codes), **answers)

    runner, rtl = get_runner("icarus"), tmp_path / "rtl"
    sources = [rtl / name for name in source_names(rtl)]
    runner.build(sources=sources, hdl_toplevel="m_top", build_dir=tmp_path / "build", timescale=("1ns", "1ps"))
    environment = {"FXNN_TEST_FOLDER": str(tmp_path), "COCOTB_LOG_LEVEL": "WARNING"}
    results = runner.test("bus_bench", "m_top", test_dir=rtl, seed=1, extra_env=environment)
    assert get_results(results) == (4, 0)

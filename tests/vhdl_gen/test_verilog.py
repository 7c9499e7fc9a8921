"""Designs in Verilog: three tools read them, and they give the emulator's bits."""

import re
import shutil

import numpy as np
import pytest
from npus import any_network
from random_networks import random_network
from simulation import proven
from support import (
    DEMO,
    ROOT,
    SAMPLES,
    cli,
    cli_json,
    dense,
    model_of,
    need,
    quantize,
    run_tool,
    shared_model,
    source_names,
)

import fxnn
from fxnn.vhdl_gen.verilog.modules import read_modules
from fxnn.vhdl_gen.verilog.tidying import settle, tidy
from fxnn.vhdl_gen.verilog.writing import module_text


def assert_tools_read(folder):
    files = source_names(folder)
    top = files[-1].removesuffix(".v")
    assert not run_tool(folder, "iverilog", "-Wall", "-g2005", "-tnull", *files)
    assert not run_tool(folder, "verilator", "--lint-only", "-Wall", *files)
    run_tool(folder, "yosys", "-q", "-p", f"read_verilog {' '.join(files)}; hierarchy -check -top {top}; proc")


@pytest.mark.parametrize(
    "name", ["iris_sigmoid_k2", "hls4ml_jet3", "hls4ml_conv1d", "housing_concat_k3_h5", "fashion_mlp"]
)
@pytest.mark.long_after(1)
def test_shared_models(tmp_path, name):
    model, x, _ = shared_model(name)
    proven(quantize(model, x), tmp_path, "icarus", samples=4, x=x, language="verilog")
    assert_tools_read(tmp_path)
    assert not list(tmp_path.glob("*.vhd"))
    lines = [line for name in source_names(tmp_path) for line in (tmp_path / name).read_text().splitlines()]
    assert max(map(len, lines)) <= 120


@pytest.mark.filterwarnings("ignore:the design")
@pytest.mark.parametrize("seed", range(300, 308))
@pytest.mark.long_after(2)
def test_random_networks(tmp_path, seed):
    network, x = random_network(seed, most_bits=(8, 32)[seed % 2], shift_add=seed % 8 == 7, widest=5, longest=4)
    options = {"multipliers": (8, 24, "full")[seed % 3], "memory": ("package", "mem")[seed % 5 == 0], "x": x[:6]}
    proven(network, tmp_path, "icarus", 6, language="verilog", reloadable=seed % 8 == 0, **options)
    assert_tools_read(tmp_path)


@pytest.mark.long
def test_verify_and_synth_take_the_folder_and_the_template_compiles(tmp_path):
    need("ghdl", "verilator", "iverilog", "yosys")
    cli("generate", *DEMO, "--language", "verilog", "--part", "ice40up5k", "-o", tmp_path)
    assert cli_json("verify", tmp_path, "--simulator", "verilator")["mismatches"] == 0
    figures = cli_json("synth", tmp_path)
    assert figures["latches"] == 0 and figures["bram"] > 0 and figures["dsp"] > 0
    assert isinstance(figures["bram"], float)
    assert "Use icarus or verilator" in cli("verify", tmp_path, "--simulator", "ghdl", code=2).stderr
    (tmp_path / "mine.v").write_text('module mine;\n`include "digits_top.veo"\nendmodule\n')
    assert not run_tool(tmp_path, "iverilog", "-Wall", "-tnull", "mine.v", *source_names(tmp_path))
    assert re.search(r"// hidden: 64 u8/7 -> 32", (tmp_path / "digits_top.v").read_text())


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--multipliers full",
        "--reloadable --stream-width 32 --bus-clock",
        "--architecture npu --multipliers 16",
        "--architecture npu --multipliers 1 --bus-clock",
        "--board icebreaker",
        "--board ulx3s-25f --architecture npu",
    ],
)
@pytest.mark.long_after(1)
def test_verilators_every_warning_finds_nothing_and_is_never_switched_off(tmp_path, options):
    need("ghdl")
    cli("generate", *DEMO, *options.split(), "--language", "verilog", "-o", tmp_path)
    assert_tools_read(tmp_path)
    assert not any("lint_off" in (tmp_path / file).read_text() for file in source_names(tmp_path))


def test_a_set_of_rules_is_as_clean(tmp_path):
    proven(fxnn.load(SAMPLES / "rules_v2.fxnn"), tmp_path, "icarus", 4, language="verilog")
    assert_tools_read(tmp_path)


def test_each_layer_is_a_module_with_the_signals_of_the_vhdl(tmp_path):
    need("ghdl")
    cli("generate", *DEMO, "--language", "verilog", "-o", tmp_path)
    labels = re.findall(r"(?m)^  digits_\w+ .*?(\w+) \($", (tmp_path / "digits_top.v").read_text())
    assert labels == ["pixels_layer", "hidden_layer", "digit_layer", "digit_softmax_layer"]
    assert "wire [20:0] hidden_dot_data;" in (tmp_path / "digits_hidden_layer.v").read_text()
    assert "beat <= " in (tmp_path / "digits_pixels_axis_input.v").read_text()


@pytest.mark.parametrize("reloadable", [False, True])
def test_a_memory_with_ones_only_in_its_first_32_bits_keeps_them(tmp_path, reloadable):
    """GHDL 2 takes such a constant for zero. Here it is that of the weights, and that of the biases."""
    kernel = np.zeros((8, 8))
    kernel[:3, 0] = 1, -2, 3
    network = quantize(model_of(tmp_path, (8,), dense(kernel, 5 * np.eye(8)[0])), precision="s8/0")
    proven(network, tmp_path / "rtl", "icarus", 4, language="verilog", multipliers=1, reloadable=reloadable)
    fxnn.generate(network, tmp_path / "vhdl", multipliers=1, reloadable=reloadable)
    assert "inverted(" in (tmp_path / "vhdl/m_memories.vhd").read_text()


@pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")
def test_a_table_with_ones_only_in_its_first_32_bits_keeps_them(tmp_path):
    proven(any_network(10), tmp_path, "icarus", 2, language="verilog", multipliers=24)


def test_a_corrupt_weight_is_found_and_its_layer_named(tmp_path):
    need("ghdl", "iverilog")
    cli("generate", *DEMO, "--language", "verilog", "-o", tmp_path)
    path = next(tmp_path.glob("digits_digit_weights*.mem"))
    path.write_text("".join(f"{int(word, 16) ^ 1:X}\n" for word in path.read_text().split()))
    assert "layer 'digit' is the first that differs" in cli("verify", tmp_path, "--samples", 2, code=1).stderr


def test_a_beat_after_the_last_sample_is_a_mismatch(tmp_path):
    need("ghdl", "iverilog")
    cli("generate", *DEMO, "--output", "class", "--language", "verilog", "-o", tmp_path)
    bench = tmp_path / "digits_tb.v"
    text = bench.read_text().replace(".m_axis_tvalid(m_axis_tvalid)", ".m_axis_tvalid(valid)")
    surplus = "wire valid;\nassign m_axis_tvalid = valid || m_axis_beat == SAMPLES;\n"
    bench.write_text(text.replace("  digits_top network", surplus + "  digits_top network"))
    assert cli_json("verify", tmp_path, "--samples", 2, code=1)["mismatches"] == 1


@pytest.mark.long
def test_a_block_of_the_users_own_is_translated_too(tmp_path):
    need("ghdl", "iverilog")
    library = shutil.copytree(ROOT / "examples" / "swap_one_block", tmp_path / "blocks")
    cli("generate", *DEMO, "--blocks", library, "--language", "verilog", "-o", tmp_path / "rtl")
    assert cli_json("verify", tmp_path / "rtl", "--samples", 4)["mismatches"] == 0


def test_reserved_names_and_statements_that_are_not_tidied(tmp_path):
    netlist = """module e
  (input  clk,
   input  [1:0] input,
   output [1:0] reg);
  wire byte;
  wire n1_o;
  reg [1:0] n2_q;
  assign reg = n2_q;
  assign byte = input[0]; // (signal)
  assign n1_o = ~byte;
  always @(posedge clk or posedge n1_o)
    if (n1_o)
      n2_q <= 2'b00;
    else
      n2_q <= input;
endmodule
"""
    module = read_modules(netlist)["e"]
    settle(module)
    tidy(module)
    (tmp_path / "e.v").write_text(module_text(module, {}))
    assert not run_tool(tmp_path, "verilator", "--lint-only", "e.v")
    assert "n2_q <= input_;" in (tmp_path / "e.v").read_text()

"""Designs and exports under names of the user's, side by side, and run from another folder."""

import re
import shutil

import numpy as np
import pytest
from support import DEMO, ROOT, SAMPLES, cli, cli_json, dense, model_of, need, quantize, run_tool, source_names

import fxnn
from fxnn.vhdl_gen.emit.units import units_in

pytestmark = pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")
_IN_VHDL = """
library ieee;
use ieee.std_logic_1164.all;

entity both is
end entity both;

architecture simulation of both is
  signal clk, resetn, left_valid, right_valid : std_logic := '0';
  signal left_data, right_data : std_logic_vector(7 downto 0);
begin
  clk    <= not clk after 5 ns;
  resetn <= '1' after 20 ns;
{instances}
  process
  begin
    wait for 2 us;
    assert left_valid = '1' and right_valid = '1' severity failure;
    report "answers " & to_hstring(left_data) & " " & to_hstring(right_data);
    std.env.finish;
  end process;
end architecture simulation;
"""
_VHDL_INSTANCE = """
  {0}_network : entity work.{0}_top generic map (MEMORY_FOLDER => "{0}/") port map (
    aclk => clk, aresetn => resetn, s_axis_tvalid => '1', s_axis_tdata => x"03", s_axis_tlast => '0',
    m_axis_tvalid => {0}_valid, m_axis_tready => '0', m_axis_tdata => {0}_data);
"""
_IN_VERILOG = """
module both;
  reg clk = 0, resetn = 0;
  wire [7:0] left_data, right_data;
  always #5 clk = !clk;
{instances}
  initial begin
    #20 resetn = 1;
    #2000 $display("answers %h %h", left_data, right_data);
    $finish;
  end
endmodule
"""
_VERILOG_INSTANCE = """
  {0}_top #(.MEMORY_FOLDER("{0}/")) {0}_network (
    .aclk(clk), .aresetn(resetn), .s_axis_tvalid(1'b1), .s_axis_tdata(8'd3), .s_axis_tlast(1'b0),
    .m_axis_tready(1'b0), .m_axis_tdata({0}_data));
"""


def two_networks(folder):
    """Their models and their layers have the same names. For inputs of 3, they give 0x18 and 0x0F first."""
    kernels = {"left": np.ones((8, 8)), "right": np.ones((5, 8))}
    return {name: quantize(model_of(folder, k.shape[:1], dense(k)), precision="s8/0") for name, k in kernels.items()}


@pytest.mark.parametrize("language", ["vhdl", "verilog"])
def test_two_designs_share_a_library_and_a_testbench(tmp_path, language):
    need("ghdl", "iverilog")
    files = []
    for name, network in two_networks(tmp_path).items():
        fxnn.generate(network, tmp_path / name, name=name.upper(), language=language, memory="mem", multipliers=1)
        files += [f"{name}/{file}" for file in source_names(tmp_path / name)]
        own = [path.name for path in (tmp_path / name).iterdir() if path.suffix in (".vhd", ".v", ".mem")]
        assert any(file.endswith(".mem") for file in own) and all(file.startswith(f"{name}_") for file in own)
    bench, instance = (_IN_VHDL, _VHDL_INSTANCE) if language == "vhdl" else (_IN_VERILOG, _VERILOG_INSTANCE)
    (tmp_path / "both.txt").write_text(bench.format(instances=instance.format("left") + instance.format("right")))
    if language == "vhdl":
        assert not run_tool(tmp_path, "ghdl", "-a", "--std=08", *files, "both.txt")
        printed = run_tool(tmp_path, "ghdl", "--elab-run", "--std=08", "both", "--ieee-asserts=disable")
    else:
        assert not run_tool(tmp_path, "iverilog", "-o", "both.vvp", *files, "both.txt")
        printed = run_tool(tmp_path, "vvp", "both.vvp")
    assert "answers 18 0f" in printed.lower()


def test_a_named_design_shares_no_unit_with_one_of_an_earlier_release(tmp_path):
    shutil.unpack_archive(SAMPLES / "design_v1.zip", tmp_path / "old")
    fxnn.generate(fxnn.load(tmp_path / "old/network.fxnn"), tmp_path / "new", name="net2", board="icebreaker")
    old, new = (
        {
            unit
            for path in folder.glob("*.vhd")
            for unit in re.findall(r"(?m)^(?:entity|package) (\w+) is", path.read_text())
        }
        for folder in (tmp_path / "old", tmp_path / "new")
    )
    assert "fxnn_pkg" in old and "net2_fxnn_pkg" in new and not old & new
    need("ghdl")
    assert fxnn.verify(tmp_path / "new")


def test_the_users_own_units_get_the_name_too(tmp_path):
    need("ghdl")
    cli("generate", *DEMO, "--blocks", ROOT / "examples/swap_one_block", "--name", "left", "-o", tmp_path)
    units = [unit for path in tmp_path.glob("*.vhd") for unit in units_in(path.read_bytes())]
    assert b"left_network_params_pkg" in units and all(unit.startswith(b"left_") for unit in units)
    assert fxnn.verify(tmp_path, samples=2)


@pytest.mark.long
def test_a_named_npu_runs_another_network(tmp_path):
    need("ghdl")
    left, right = two_networks(tmp_path).values()
    fxnn.generate(left, tmp_path / "rtl", name="core2", architecture="npu", multipliers=1)
    assert fxnn.verify(tmp_path / "rtl", reload=right, samples=1, simulator="ghdl")


def test_two_exports_share_a_program_a_library_and_a_folder_of_memories(tmp_path):
    for name, network in two_networks(tmp_path).items():
        paths = fxnn.export(network, tmp_path / name, "c,c-model,vhdl,mem", name=name, vectors=1)
        assert all(path.name.startswith(f"{name}_") or path.name == "manifest.json" for path in paths)
    headers = (
        f'#include "{name}/{name}_{kind}.h"\n' for name in ("left", "right") for kind in ("params", "vectors", "model")
    )
    (tmp_path / "main.c").write_text("".join(headers) + "int main(void) { return RIGHT_LAYER0_INPUTS - 5; }\n")
    run_tool(tmp_path, "gcc", "-Werror", "main.c", "left/left_model.c", "right/right_model.c", "-o", "main")
    run_tool(tmp_path, "./main")


@pytest.mark.parametrize("name", ["2nd", "a b", "a__b", "x; rm", "../up", "fxnn_dot", "é", ""])
@pytest.mark.parametrize("command", ["generate", "export"])
def test_a_name_that_is_no_identifier_is_refused(tmp_path, command, name):
    assert "cannot start identifiers" in cli(command, *DEMO, "--name", name, "-o", tmp_path / "out", code=2).stderr
    assert not (tmp_path / "out").exists()


def test_the_commands_take_a_name(tmp_path):
    cli_json("generate", *DEMO, "--name", "eyes", "--reloadable", "-o", tmp_path / "rtl")
    cli_json("export", *DEMO, "--name", "eyes", "--format", "c", "-o", tmp_path / "out")
    assert "EYES_PARAMS_FORMATS_ID" in (tmp_path / "rtl/eyes_weights.h").read_text()
    assert "#define EYES_PARAMS_FORMATS_ID" in (tmp_path / "out/eyes_params.h").read_text()

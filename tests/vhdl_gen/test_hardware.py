"""Generated VHDL against the emulator, in GHDL and as a netlist in Verilator."""

import json
import re

import numpy as np
import pytest
from random_conversions import random_conversions
from random_networks import pick, random_network, random_rules
from random_sequences import FRAME_SEEDS, STREAM_SEEDS, sequence_network
from simulation import proven
from sounds import random_spotter
from support import (
    DEMO,
    cli,
    cli_json,
    contents,
    demo,
    dense,
    layer,
    model_of,
    need,
    quantize,
    run_tool,
    save_h5,
    shared_model,
    source_names,
)

import fxnn
from fxnn.graph.primitives import PRIMITIVES
from fxnn.hardware.planning import plan
from fxnn.hardware.targets.target import Target
from fxnn.network.network import unwrapped
from fxnn.vhdl_gen import VhdlFile
from fxnn.vhdl_gen.emit.rendering import BLOCKS, block_files
from fxnn.vhdl_gen.own_blocks.vhdl.parsing import find, parse
from fxnn.vhdl_gen.tools.verification import verify

SEEDS = [seed for seed in range(66) if seed not in (45, 53, 59)]  # Those have thousands of multipliers, and take long.
SEEDS_WITH_LEVELS = range(100, 120)
TARGETS = ({}, {"clock_mhz": 50}, {"clock_mhz": 200}, {"part": "lfe5u-85f"}, {"part": "ice40hx8k", "clock_mhz": 80})
LOGITS = {"model": {"output": "logits"}}


def random_case(seed):
    kinds = {"shift_add": seed in (64, 65), "levels": seed >= SEEDS_WITH_LEVELS[0]}
    network, x = random_network(seed, most_bits=(8, 32)[seed % 2], **kinds, widest=6, longest=5)
    random = np.random.default_rng(seed)
    options = {"multipliers": pick(random, (8, 24, 100, "full", "full")), "memory": pick(random, ("package", "mem"))}
    options |= TARGETS[seed % len(TARGETS)]
    return network, options | {"reloadable": seed in (*range(0, 64, 8), 100, 108, 112, 116), "x": x[:10]}


@pytest.mark.filterwarnings("ignore:the design")
@pytest.mark.parametrize("seed", [*SEEDS, *SEEDS_WITH_LEVELS])
@pytest.mark.long_after(1)
def test_random_networks_under_stalls_and_a_reset(tmp_path, seed):
    network, options = random_case(seed)
    proven(network, tmp_path, force=True, **options)  # Some are too large for their part.


def design_of(seed):
    network, options = random_case(seed)
    target = Target.of(options.get("part"), options.get("clock_mhz"))
    return plan(unwrapped(network), options["multipliers"], options["reloadable"], target=target)


@pytest.mark.long
def test_the_simulated_networks_use_every_primitive(tmp_path):
    # Those that the tests of conversions, rules, shift-add arithmetic, sequences and sound simulate.
    others = [random_conversions(0)[0], random_rules(0).network()]
    others += [random_network(seed, shift_add=True, widest=5, longest=4)[0] for seed in range(12)]
    others += [sequence_network(seed, most_bits=12)[0] for seed in FRAME_SEEDS]
    others += [random_spotter(tmp_path, seed)[0] for seed in range(2)]
    planned = [*map(design_of, [*SEEDS, *SEEDS_WITH_LEVELS]), *(plan(unwrapped(network)) for network in others)]
    planned += [plan(unwrapped(sequence_network(seed, True, most_bits=12)[0]).as_stream) for seed in STREAM_SEEDS]
    assert {type(node) for design in planned for node in design.graph.nodes} >= set(PRIMITIVES)


@pytest.mark.filterwarnings("ignore:the design")
@pytest.mark.parametrize("seed", [8, 13, 21])
@pytest.mark.long
def test_random_netlists(tmp_path, seed):
    network, options = random_case(seed)
    proven(network, tmp_path, "verilator", **options)


@pytest.mark.parametrize(
    "name", ["iris_sigmoid_k2", "hls4ml_jet3", "hls4ml_conv1d", "housing_concat_k3_h5", "fashion_mlp"]
)
@pytest.mark.long_after(1)
def test_shared_models(tmp_path, name):
    model, x, _ = shared_model(name)
    proven(quantize(model, x), tmp_path, samples=4, x=x)


def test_fully_parallel_takes_a_sample_every_cycle(tmp_path):
    model, x, _ = shared_model("hls4ml_jet3")
    estimate = proven(quantize(model, x, 6, config=LOGITS), tmp_path, samples=8, multipliers="full", x=x)
    assert estimate.interval_cycles == 1 and estimate.latency_cycles <= 10 and estimate.dsp == 0


def test_a_budget_is_spread_evenly(tmp_path):
    model, x, _ = shared_model("fashion_mlp")
    estimate = fxnn.generate(quantize(model, x, method="nearest"), tmp_path, multipliers=32)
    assert estimate.multipliers <= 32 and estimate.interval_cycles <= 1.15 * (784 * 128 + 128 * 64 + 64 * 10) / 32


@pytest.mark.parametrize("multipliers", [1, "full"])
def test_a_wider_layer_takes_the_same_blocks_with_other_generics(tmp_path, multipliers):
    def design(size):
        kernel = np.random.default_rng(0).normal(size=(size, size))
        network = quantize(model_of(tmp_path, (size,), dense(kernel, activation="relu")), precision="s6/3")
        return [block.kind for block in plan(unwrapped(network), multipliers).blocks]

    assert design(4) == design(24)


@pytest.mark.parametrize("multipliers", [8, "full"])
def test_the_top_level_only_wires_hand_written_blocks(tmp_path, multipliers):
    for seed in range(2):
        kernel = np.random.default_rng(seed).normal(size=(6 + 20 * seed, 4))
        network = quantize(model_of(tmp_path, kernel.shape[:1], dense(kernel)), precision="s8/4")
        fxnn.generate(network, rtl := tmp_path / str(seed), multipliers=multipliers)
        written = {name for name in source_names(rtl) if not (BLOCKS / name).exists()}
        assert written <= {"m_params_pkg.vhd", "m_memories.vhd", "m_top.vhd"}
        assert all((rtl / name).read_text() == (BLOCKS / name).read_text() for name in {*source_names(rtl)} - written)
        (architecture,) = VhdlFile(rtl / "m_top.vhd").architectures
        assert architecture.instances and not list(find(parse((rtl / "m_top.vhd").read_text()), "process_statement"))


def test_multipliers_of_a_layer_are_kept_in_a_saved_network(tmp_path):
    (tmp_path / "c.yaml").write_text("layers: {hidden: {multipliers: 4}}")
    cli("quantize", *DEMO, "--config", tmp_path / "c.yaml", "-o", tmp_path / "n.fxnn")
    layers = cli_json("generate", tmp_path / "n.fxnn", "--multipliers", 99, "-o", tmp_path / "rtl")["layers"]
    assert [item["multipliers"] for item in layers] == [0, 4, 1, 0]


@pytest.mark.parametrize("memory", ["package", "mem"])
@pytest.mark.long
def test_a_corrupt_weight_is_found_and_its_layer_named(tmp_path, memory):
    need("ghdl")
    cli("generate", *DEMO, "--memory", memory, "-o", tmp_path)
    assert cli_json("verify", tmp_path, "--samples", 4)["mismatches"] == 0
    if memory == "mem":
        path, pattern, change = tmp_path / "digit_weights.mem", r"^()([01])", lambda bit: 1 - bit
    else:
        path, pattern, change = tmp_path / "digits_params_pkg.vhd", r'(DIGIT_WEIGHTS.*\n *x?")(\w)', lambda n: n ^ 1
    path.write_text(
        re.sub(pattern, lambda found: f"{found[1]}{change(int(found[2], 16)):X}", path.read_text(), count=1)
    )
    assert "layer 'digit' is the first that differs" in cli("verify", tmp_path, code=1).stderr


def test_a_corrupt_weight_that_no_sample_reaches_is_found_too(tmp_path):
    need("ghdl")
    layers = dense([[0, 1]], [-1, 0], activation="relu"), dense([[1], [1]], name="b")
    fxnn.generate(
        quantize(model_of(tmp_path, (1,), *layers), precision="s8/0"), tmp_path / "rtl", memory="mem", multipliers=2
    )
    (tmp_path / "rtl" / "b_weights.mem").write_text("00\n01\n")
    assert "b_weights.mem are not those that fxnn wrote" in cli("verify", tmp_path / "rtl", code=1).stderr


def test_a_design_that_hangs_fails(tmp_path):
    need("ghdl")
    cli("generate", *DEMO, "-o", tmp_path)
    top = tmp_path / "digits_top.vhd"
    top.write_text(top.read_text().replace("in_valid  => hidden_requantize_valid", "in_valid => '0'"))
    assert "'digit' is the first that stops" in cli("verify", tmp_path, "--samples", 2, code=1).stderr


def test_every_block_is_legal_vhdl_93(tmp_path):
    cli("generate", *DEMO, "--reloadable", "-o", tmp_path)
    hardware = json.loads((tmp_path / "manifest.json").read_text())["hardware"]
    blocks = block_files(path.stem for path in sorted(BLOCKS.iterdir()))
    for name, content in blocks.items():
        (tmp_path / name).write_bytes(content)
    # Only the testbench is elaborated, since a block's generics have no defaults.
    in_order = dict.fromkeys([*blocks, *hardware["sources"], *hardware["bench"]])
    assert "warning" not in run_tool(tmp_path, "ghdl", "-a", "--std=93", *in_order)
    printed = run_tool(tmp_path, "ghdl", "--elab-run", "--std=93", "digits_tb", "-gSAMPLES=2", "--ieee-asserts=disable")
    assert "All samples equal" in printed


@pytest.mark.parametrize("has_logarithms", [False, True])
def test_the_c_header_reloads_other_weights(tmp_path, has_logarithms):
    random = np.random.default_rng(0)

    def network(kernel, **settings):
        first = dense(kernel, random.normal(size=5), name="a", activation="leaky_relu")
        second = dense(random.normal(size=(5, 3)), random.normal(size=3), name="b")
        return quantize(model_of(tmp_path, (6,), first, second), **settings)

    # The first weights are tiny, so sums sized for them alone would overflow with the second.
    tiny, large, rtl = np.full((6, 5), 1 / 16), random.normal(size=(6, 5)) * 3, tmp_path / "rtl"
    if has_logarithms:
        built = network(
            tiny, config={"model": {"input": "s8/4", "activations": "s8/4", "weights": "lv12", "bias": "sv24"}}
        )
        loaded = network(large / 50, like=built)
    else:
        built, loaded = network(tiny, precision="s8/4"), network(large, precision="s8/4")
    fxnn.generate(built, rtl, reloadable=True, multipliers=9)
    fxnn.export(loaded, tmp_path / "new", "c")
    (tmp_path / "host.c").write_text(
        '#include <stdio.h>\n#define FXNN_WRITE32(at, data) printf("%lu %lu\\n", (unsigned long)(at), '
        "(unsigned long)(data))\nstatic unsigned status;\n#define FXNN_READ32(at) ((void)(at), status)\n"
        '#include "rtl/m_weights.h"\n#include "new/m_params.h"\n'
        "int main(void) { int a, b;\n"
        "if (m_begin_reload(0, 3) != -1 || m_a_weights_load(0, a_weights) != -2) return 1;\n"
        "status = 4; if (m_begin_reload(0, 0)) return 2;\n"
        "M_A_BIAS_LOAD(0, a_bias, a); M_B_BIAS_LOAD(0, b_bias, b);\n"
        "a += m_a_weights_load(0, a_weights); b += m_b_weights_load(0, b_weights);\n"
        "m_end_reload(0); return a + b; }"
    )
    run_tool(tmp_path, "gcc", "-std=c99", "-Wall", "-Wextra", "-Werror", "host.c")
    writes = [map(int, line.split()) for line in run_tool(tmp_path, "./a.out").splitlines()]
    loaded.save(rtl / "network.fxnn")
    need("ghdl")
    assert verify(rtl, samples=70).mismatches
    (rtl / "writes.vec").write_text("".join(f"{address:032b}{data:032b}\n" for address, data in writes))
    assert not verify(rtl, samples=70).mismatches


def test_awkward_names_and_windows(tmp_path):
    kernel = np.random.default_rng(0).normal(size=(2, 1, 2, 2))
    layers = [
        layer("ZeroPadding2D", padding=[[3, 0], [0, 0]], name="s_axis"),
        layer("Conv2D", kernel, filters=2, kernel_size=[2, 1], use_bias=False, name='end"\n;', activation="relu"),
        layer("Conv2D", kernel, filters=2, kernel_size=[2, 1], use_bias=False, name="END"),
    ]
    proven(quantize(model_of(tmp_path, (3, 1, 2), *layers), precision="s8/4"), tmp_path / "rtl", multipliers="full")


def test_the_same_network_gives_the_same_bytes(tmp_path):
    for name in "ab":
        cli("generate", *DEMO, "-o", tmp_path / name)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


@pytest.mark.long
def test_a_zero_weight_costs_nothing(tmp_path):
    need("ghdl", "yosys")
    kernel, found = np.random.default_rng(0).normal(size=(4, 2)), []
    for weights in (kernel, np.vstack([kernel, np.zeros((12, 2))])):
        path = save_h5(tmp_path / "m.h5", weights.shape[:1], dense(weights))
        cli("generate", path, "--precision", "s8/5", "--multipliers", "full", "--force", "-o", tmp_path / "rtl")
        found.append(cli_json("synth", tmp_path / "rtl", "--family", "ice40")["lut"])
    assert found[1] <= 1.1 * found[0]


def test_a_sweep_shows_estimates():
    (point,) = fxnn.sweep(*demo(), bits=[4], multipliers=3)
    assert (point.hardware.multipliers, point.hardware.interval_cycles) == (3, 64 * 32 // 2)


def test_refusals(tmp_path, monkeypatch):
    assert "fxnn generate" in cli("verify", tmp_path, code=2).stderr
    assert "not the name of a part" in cli("generate", *DEMO, "--part", "x; exit", "-o", tmp_path, code=2).stderr
    assert "nor `full`" in cli("generate", *DEMO, "--multipliers", 0, "-o", tmp_path, code=2).stderr
    assert not list(tmp_path.iterdir())
    cli("generate", *DEMO, "-o", tmp_path)
    assert "another command's output" in cli("export", *DEMO, "-o", tmp_path, code=2).stderr
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "sudo apt install ghdl" in cli("verify", tmp_path, code=2).stderr


def test_a_tie_goes_to_the_first_class(tmp_path):
    model = model_of(tmp_path, (1,), dense([[1, 1, 1, -1]], activation="softmax"))
    proven(quantize(model, precision="s8/4", config={"model": {"output": "class"}}), tmp_path / "rtl", multipliers=1)

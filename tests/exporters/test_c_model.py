"""The C model compiles with no warning, has no undefined behaviour, and gives the emulator's integers."""

import json
import shutil

import numpy as np
import pytest
from npus import any_network
from random_networks import random_network
from random_sequences import sequence_network
from sounds import random_spotter
from support import (
    DEMO,
    ROOT,
    SHARED,
    as_list,
    cli,
    dense,
    model_of,
    need,
    quantize,
    run_tool,
    shared_model,
)

import fxnn
from fxnn.network.network import unwrapped

pytestmark = pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")
CORPUS = (
    [entry["name"] for entry in json.loads((SHARED / "manifest.json").read_text())["models"]] if SHARED.is_dir() else []
)
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wno-type-limits", "-Werror"]
_MAIN = """
#include <stdio.h>
#include "net_model.h"

int main(void) {
    static net_input_t input[NET_INPUT_SIZE];
    static net_output_t output[NET_OUTPUT_SIZE];
    FILE *file = fopen("codes.txt", "r");
    long long code;
    for (long count = 1; fscanf(file, "%lld", &code) == 1; ++count) {
        input[(count - 1) % NET_INPUT_SIZE] = (net_input_t)code;
        if (count % NET_INPUT_SIZE) continue;
        net_run(input, output);
        for (long i = 0; i < NET_OUTPUT_SIZE; ++i) printf("%lld\\n", (long long)output[i]);
    }
    return fclose(file);
}
"""


def assert_equals_the_emulator(network, folder, x=None, stream=False, count=6):
    """On random codes, of which the first sample has only extremes, and on `x`."""
    integer, random = unwrapped(network), np.random.default_rng(0)
    is_stream = stream or integer.needs_a_stream
    graph = integer.as_stream.graph if is_stream else integer.graph
    codes = []
    for node in graph.inputs:
        low, high = node.result.low, node.result.high
        codes.append(random.integers(low, high, (count, *node.shape), endpoint=True))
        codes[-1][0] = np.where(codes[-1][0] % 2, low, high)
    if x is not None:
        codes = [np.concatenate([some, real[:2]]) for some, real in zip(codes, as_list(network.encode(x)))]
    expected = graph.run(codes, graph.outputs, {} if is_stream else None)
    fxnn.export(network, folder / "c", "c-model", name="net", stream=stream)
    (folder / "c/main.c").write_text(_MAIN)
    np.savetxt(folder / "c/codes.txt", np.hstack([each.reshape(len(each), -1) for each in codes]), "%d")
    checked = ["-fsanitize=undefined", "-fno-sanitize-recover=all"]
    run_tool(folder / "c", "gcc", *STRICT, *checked, "main.c", "net_model.c", "net_dpi.c", "-o", "main")
    found = list(map(int, run_tool(folder / "c", "./main").split()))
    assert found == np.hstack([each.reshape(len(each), -1).astype(np.int64) for each in expected]).ravel().tolist()


@pytest.mark.parametrize("first", range(0, 70, 7))
@pytest.mark.long_after(1)
def test_random_networks(tmp_path, first):
    """Few have values of over 64 bits."""
    refused = 0
    for seed in range(first, first + 7):
        try:
            assert_equals_the_emulator(any_network(seed), tmp_path / str(seed))
        except fxnn.FxnnError as error:
            assert "C's integers have 64" in str(error)
            refused += 1
    assert refused <= 2


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.long_after(1)
def test_shift_add_streams_and_sound(tmp_path, seed):
    assert_equals_the_emulator(random_network(seed, shift_add=True, widest=6, longest=4)[0], tmp_path / "a")
    assert_equals_the_emulator(sequence_network(seed, True, most_bits=12)[0], tmp_path / "b", stream=True, count=30)
    network, clips = random_spotter(tmp_path, seed)
    assert_equals_the_emulator(network, tmp_path / "c", clips)


def test_a_front_end_on_a_stream(tmp_path):
    section = {"preset": "tf.signal", "features": "log_mel", "sampling_rate": 8000, "mels": 4}
    model = fxnn.load_model(
        model_of(tmp_path, (9, 4), dense(np.eye(4, 2))), front_end=section | {"frame_length": 32, "frame_step": 12}
    )
    clips = np.random.default_rng(0).uniform(-1, 1, (20, *model.input_shapes[0]))
    assert_equals_the_emulator(quantize(model, clips), tmp_path, stream=True)


@pytest.mark.parametrize("name", CORPUS)
@pytest.mark.long
def test_the_corpus(tmp_path, name):
    model, x, _ = shared_model(name)
    network = quantize(model, x)
    assert_equals_the_emulator(network, tmp_path, x, count=1)


def test_too_wide_a_value_is_refused_by_its_layer(tmp_path):
    network = quantize(model_of(tmp_path, (8,), dense(np.full((8, 1), 0.99))), precision="s32/31")
    with pytest.raises(fxnn.FxnnError, match=r"layer 'layer0'.*6. bits"):
        fxnn.export(network, tmp_path / "out", "c-model")
    assert not (tmp_path / "out").exists()


def test_it_needs_no_library(tmp_path):
    assert "compile the model" in cli("export", *DEMO, "--format", "C_Model", "-o", tmp_path).stdout
    run_tool(tmp_path, "gcc", *STRICT, "-O2", "-ffreestanding", "-fno-stack-protector", "-c", "digits_model.c")
    assert run_tool(tmp_path, "nm", "-g", "digits_model.o").split()[1:] == ["T", "digits_run"]


@pytest.mark.long
def test_the_example_checks_the_rtl_through_dpi(tmp_path):
    need("ghdl", "verilator", "make")
    folder = shutil.copytree(ROOT / "examples" / "dpi", tmp_path / "dpi")
    cli("quantize", *DEMO, "-o", folder / "digits.fxnn")
    cli("generate", folder / "digits.fxnn", "--language", "verilog", "-o", folder / "rtl")
    cli("export", folder / "digits.fxnn", "--format", "c-model", "-o", folder / "model")
    assert "All 200 samples equal the C model's" in run_tool(folder, "make")
    path = next(folder.glob("rtl/digits_digit_weights*.mem"))
    path.write_text("".join(f"{int(word, 16) ^ 1:X}\n" for word in path.read_text().split()))
    with pytest.raises(AssertionError, match="where the C model has"):
        run_tool(folder, "make")

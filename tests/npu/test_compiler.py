"""The interpreter, running what the compiler wrote, gives the emulator's integers."""

from dataclasses import replace

import numpy as np
import pytest
from npus import CRAMPED, any_network, assert_interpreted, program_if_it_suits, timing_for
from random_networks import random_network, random_rules
from random_sequences import sequence_network
from support import dense, layer, model_of, quantize, shared_path

import fxnn
from fxnn.graph import primitives as p
from fxnn.network.network import unwrapped
from fxnn.npu.compiler import compiled
from fxnn.npu.core import TooLarge, TooWide
from fxnn.npu.placement import _packed, _packed_within

SMALL, WIDEST = timing_for("icebreaker"), timing_for("ulx3s-85f", -1)
TILED = timing_for("ulx3s-25f", -1, **CRAMPED)
TIMINGS = SMALL, timing_for("tang-nano-20k", 1), WIDEST, TILED


def graph_of(network):
    return unwrapped(network).graph


def proven(graph, timing):
    program = compiled(graph, timing)
    assert_interpreted(graph, timing.core, program)
    return program


@pytest.mark.parametrize("first", range(0, 280, 14))
@pytest.mark.long_after(2)
def test_random_networks(first):
    """Few are too wide for the widest cores."""
    graphs = [graph_of(any_network(seed)) for seed in range(first, first + 14)]
    pairs = [(graph, timing, program_if_it_suits(graph, timing)) for graph in graphs for timing in TIMINGS]
    for graph, timing, program in pairs:
        if program:
            assert_interpreted(graph, timing.core, program)
    assert sum(bool(program) for _, timing, program in pairs if timing in (WIDEST, TILED)) >= 20


@pytest.mark.long
def test_the_random_networks_that_run_use_every_primitive():
    graphs = (graph_of(any_network(seed)) for seed in range(140))
    used = {type(node) for graph in graphs if program_if_it_suits(graph, WIDEST) for node in graph.nodes}
    of_sound = {p.Frames, p.Spectrum, p.Compress}  # They are tried in tests/sound.
    assert set(p.PRIMITIVES) - used - of_sound == {p.ShiftAddDot, p.Vote, p.FloatInput, p.History}


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.long_after(4)
def test_a_stream_remembers_from_one_sample_to_the_next(seed):
    graph, timing = unwrapped(sequence_network(seed, True, most_bits=12)[0]).as_stream.graph, (WIDEST, TILED)[seed % 2]
    assert_interpreted(graph, timing.core, compiled(graph, timing, is_stream=True), samples=30, is_stream=True)


@pytest.mark.parametrize(
    ("name", "board", "most_ms"),
    [
        ("tflite_kws", "icebreaker", 25),
        ("tflite_ad01", "icebreaker", 40),
        ("tflite_resnet8", "icebreaker", 80),
        ("tflite_vww", "icebreaker", 80),
        ("tflite_vww", "ulx3s-25f", 10),
        ("tflite_person_detect", "tang-nano-20k", 15),
    ],
)
def test_int8_models_are_exact_and_few_enough_cycles(name, board, most_ms):
    timing = timing_for(board)
    program = proven(graph_of(fxnn.quantize(fxnn.load_model(shared_path(name)))), timing)
    assert program.latency <= most_ms * 1000 * timing.clock_mhz


@pytest.mark.parametrize("name", ["qkeras_binary_ternary", "hgq2_mnist", "qkeras_auto_po2", "onnx_mnist_qoperator"])
def test_other_imported_models(name):
    proven(graph_of(quantize(fxnn.load_model(shared_path(name)))), timing_for("ulx3s-25f", 3))


def convolution(tmp_path, shape, kernel, bits=8, **config):
    random = np.random.default_rng(0)
    options = {"filters": kernel[-1], "kernel_size": list(kernel[:-2]), "padding": "same", "use_bias": False} | config
    weights = layer(f"Conv{len(kernel) - 2}D", random.normal(size=kernel), **options)
    settings = {"weights": bits, "input": "s8/5", "activations": "s8/2"}
    return graph_of(quantize(model_of(tmp_path, shape, weights), config={"model": settings}))


@pytest.mark.parametrize(
    ("shape", "kernel", "config"),
    [
        ((40, 50, 6), (3, 3, 6, 10), {}),
        ((21, 90, 3), (5, 5, 3, 7), {"strides": [2, 3]}),
        ((19, 23, 8), (3, 2, 8, 4), {"dilation_rate": [2, 3]}),
        ((17, 19, 12), (3, 3, 4, 9), {"groups": 3}),
        ((17, 19, 12), (3, 3, 1, 24), {"groups": 12}),
        ((700, 40), (3, 40, 20), {}),
    ],
)
def test_what_the_scratchpad_cannot_hold_is_tiled(tmp_path, shape, kernel, config):
    program = proven(convolution(tmp_path, shape, kernel, **config), timing_for("ulx3s-25f", **CRAMPED))
    assert program.image.memory_bytes > len(program.image.content) + np.prod(shape)


def test_an_array_takes_the_room_of_one_that_is_no_longer_needed(tmp_path):
    taps = [
        layer("Conv1D", np.eye(8)[None], name=f"c{n}", filters=8, kernel_size=[1], use_bias=False) for n in range(9)
    ]
    graph = graph_of(quantize(model_of(tmp_path, (7000, 8), *taps), precision="s8/4"))
    assert 2 * 56_000 < SMALL.core.scratchpad_bytes < 3 * 56_000 and proven(graph, SMALL)


def test_arrays_are_packed_again_if_the_largest_first_leaves_gaps():
    blocks = [(5, (0, 0)), (3, (0, 1)), (4, (2, 2)), (3, (1, 2))]

    def top(addresses):
        return max(address + size for address, (size, _) in zip(addresses, blocks))

    assert top(_packed(blocks)) > 8 == top(_packed_within(blocks, 8))


def test_narrow_weights_take_less_memory_and_less_time(tmp_path):
    wide, narrow = (proven(convolution(tmp_path, (1, 200), (1, 200, 200), bits), SMALL) for bits in (8, 2))
    assert len(narrow.image.content) < len(wide.image.content) - 28_000  # Six bits of 40,000 weights are 30,000 bytes.
    assert narrow.latency < wide.latency - 2 * 28_000


@pytest.mark.parametrize(("kernel", "config"), [((3, 3, 3, 16), {}), ((3, 3, 1, 32), {"groups": 32})])
def test_thin_and_depthwise_layers_keep_the_array_or_the_rescaler_busy(tmp_path, kernel, config):
    timing = timing_for("ulx3s-25f")
    graph = convolution(tmp_path, (24, 24, config.get("groups", 3)), kernel, padding="valid", **config)
    (cycles,) = compiled(graph, timing).layers.values()
    results = graph.outputs[0].size
    assert cycles.computing < 1.15 * max(results * np.prod(kernel[:-1]) / timing.core.multipliers, results)


def test_a_table_larger_than_the_scratchpad(tmp_path):
    model = model_of(tmp_path, (50,), layer("Activation", activation="tanh"))
    graph = graph_of(quantize(model, config={"model": {"input": "s12/9", "activations": "s16/14", "table_size": 4096}}))
    assert max(node.table.codes.nbytes for node in graph.nodes if isinstance(node, p.Lookup)) > 2048
    proven(graph, TILED)


def test_refusals_name_the_layer_and_the_cause(tmp_path):
    with pytest.raises(fxnn.FxnnError, match=r"layer 'layer\d': the NPU has no shift-add products"):
        compiled(graph_of(random_network(1, shift_add=True)[0]), WIDEST)
    with pytest.raises(fxnn.FxnnError, match="the NPU has no"):
        compiled(graph_of(random_rules(0).network()), WIDEST)
    model = model_of(tmp_path, (3,), dense(np.random.default_rng(0).normal(size=(3, 4)), name="fc"))
    with pytest.raises(TooWide, match=r"layer 'fc': it needs weights of 1\d bits, and the NPU's have 8"):
        compiled(graph_of(quantize(model, precision="s12/9")), SMALL)
    with pytest.raises(TooLarge, match=r"layer .* bytes at once, .* with only flash behind it"):
        compiled(convolution(tmp_path, (200, 200, 2), (1, 1, 2, 2)), SMALL)
    with pytest.raises(TooLarge, match="the flash has room for 1,000"):
        compiled(convolution(tmp_path, (4, 40), (1, 40, 40)), replace(SMALL, memory=replace(SMALL.memory, size=1000)))

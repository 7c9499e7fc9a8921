"""Every primitive gives equal integers in numpy and on every C++ path."""

import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from random_conversions import random_conversions
from random_networks import random_network, random_rules
from random_sequences import sequence_network
from sounds import random_spotter
from support import assert_same, cli, demo, dense, layer, model_of, quantize

import fxnn
from fxnn.engine.program import Program
from fxnn.formats import reference
from fxnn.formats.cpu import available_paths
from fxnn.graph.primitives import PRIMITIVES
from fxnn.network.network import unwrapped

SEEDS = range(200)


def assert_every_tensor_agrees(network, x, monkeypatch):
    graph = unwrapped(network).graph
    tensors = [node.result for node in graph.nodes]
    expected = graph.run([reference.encode(x, network.input_formats[0])], tensors)
    for tensor, codes in zip(tensors, expected):
        assert tensor.low <= codes.min() and codes.max() <= tensor.high
    for path in available_paths():
        monkeypatch.setenv("FXNN_CPU_PATH", path)
        assert_same(Program(graph, tensors).run([x], threads=1), expected)
        # With only the outputs wanted, memory is reused.
        assert_same(network.predict(x, threads=2), network.predict(x, engine="numpy"))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.long_after(40)
def test_random_networks(seed, monkeypatch):
    assert_every_tensor_agrees(*random_network(seed, most_bits=(8, 16, 32)[seed % 3]), monkeypatch)


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.long_after(10)
def test_random_networks_with_levels_and_multipliers(seed, monkeypatch):
    assert_every_tensor_agrees(*random_network(seed, most_bits=(8, 16, 32)[seed % 3], levels=True), monkeypatch)


@pytest.mark.long
def test_random_networks_cover_every_primitive(tmp_path):
    networks = [random_network(seed)[0] for seed in SEEDS[:60]] + [random_network(1, shift_add=True)[0]]
    networks += [random_conversions(0)[0], *(random_network(seed, levels=True)[0] for seed in range(4))]
    networks += [sequence_network(seed, most_bits=12)[0] for seed in range(24)]
    networks += [random_spotter(tmp_path, seed)[0] for seed in range(2)]
    graphs = [unwrapped(network).graph for network in (*networks, random_rules(0).network())]
    graphs += [unwrapped(sequence_network(seed, True)[0]).as_stream.graph for seed in range(8)]
    seen = {type(node) for graph in graphs for node in graph.nodes}
    assert seen == set(PRIMITIVES)


@pytest.mark.parametrize("width", range(2, 33))
@pytest.mark.parametrize("sign", "su")
def test_worst_case_sums_fill_the_accumulator(width, sign, tmp_path, monkeypatch):
    format, inputs = fxnn.parse_format(f"{sign}{width}/0"), 1100
    kernel = np.random.default_rng(width).choice([-1e12, 1e12], (inputs, 5))
    kernel[:, 0], kernel[:, 1] = -1e12, 1e12
    settings = {"input": format, "weights": f"s{width}/0", "activations": "s32/0:wrap"}
    network = quantize(model_of(tmp_path, (inputs,), dense(kernel)), config={"model": settings})
    x = np.vstack([kernel.T, -kernel.T])
    assert_every_tensor_agrees(network, x, monkeypatch)

    dot = unwrapped(network).graph.nodes[1]
    exact = format.encode(x).astype(object) @ network.parameters()["layer0"]["weights"].astype(object)
    assert Program(unwrapped(network).graph, [dot.result]).run([x])[0].tolist() == exact.tolist()
    assert (exact.min(), exact.max()) == (dot.result.low, dot.result.high)


def test_sum_past_32_bits(tmp_path, cpu_path):
    settings = {"input": "s32/0", "weights": "s2/0", "activations": "s32/-2"}
    network = quantize(model_of(tmp_path, (4,), dense(np.ones((4, 1)))), config={"model": settings})
    assert network.predict(np.full((1, 4), 2**31 - 1)).tolist() == [[8589934588]]


def test_weights_that_need_two_limbs_with_padding(tmp_path, monkeypatch):
    kernel = np.random.default_rng(0).normal(size=(3, 3, 70, 17))
    model = model_of(
        tmp_path, (4, 4, 70), layer("Conv2D", kernel, filters=17, kernel_size=3, padding="same", use_bias=False)
    )
    x = np.random.default_rng(1).random((7, 4, 4, 70))
    assert_every_tensor_agrees(quantize(model, x, bits=16), x, monkeypatch)


@pytest.mark.parametrize("bits", [4, 8, 16, 32])
@pytest.mark.parametrize(("pool", "stride"), [(2, 2), (2, 3), (3, 3), (3, 2)])
@pytest.mark.parametrize("filters", [5, 16, 27, None])
@pytest.mark.long_after(10)
def test_pooling_inside_a_convolution(tmp_path, monkeypatch, filters, pool, stride, bits):
    random = np.random.default_rng(pool)
    kernel, options = random.normal(size=(3, 3, 19, filters or 1)), {"filters": filters} if filters else {}
    conv = layer("Conv2D" if filters else "DepthwiseConv2D", kernel, kernel_size=3, use_bias=False, **options)
    model = model_of(tmp_path, (9, 12, 19), conv, layer("MaxPooling2D", pool_size=pool, strides=stride))
    x = random.normal(size=(3, 9, 12, 19))
    network = quantize(model, x[:1] / 2, bits=bits, method="nearest")
    assert_every_tensor_agrees(network, x, monkeypatch)
    assert_same(network.predict(x[1:2]), network.predict(x)[1:2])


def test_ctrl_c_stops_a_long_run(tmp_path, request):
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background ignores it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    kernel = np.ones((9, 9, 64, 64))
    conv = layer("Conv2D", kernel, filters=64, kernel_size=9, padding="same", use_bias=False)
    layers = layer("UpSampling2D", size=24), dense(np.ones((1, 64))), conv, layer("GlobalMaxPooling2D")
    network = quantize(model_of(tmp_path, (1, 1, 1), *layers), precision="s8/0")
    network.predict(np.ones((2, 1)))
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        network.predict(np.ones((100_000, 1)))  # Minutes of work, in one call to the engine.
    assert time.monotonic() - start < 1.2


def test_any_array_gives_the_result_of_its_contiguous_copy():
    model, x, _ = demo()
    network = quantize(model, x)
    expected = network.predict(x)
    frozen = x.copy()
    frozen.flags.writeable = False
    for same in (np.asfortranarray(x), frozen, x.astype(np.float64), x.astype(np.float16), x.reshape(-1, 8, 8)):
        assert_same(network.predict(same), expected)
    assert_same(network.predict(np.ceil(x).astype(np.uint8)), network.predict(np.ceil(x)))
    for engine in ("native", "numpy"):
        assert network.predict(x[:0], engine=engine).shape == model.predict(x[:0]).shape == (0, 10)


def test_run_and_trace_agree_with_predict():
    model, x, _ = demo()
    network = quantize(model, x, bits=5)
    codes, trace = network.run(network.input_formats[0].encode(x)), network.trace(x)
    assert_same(network.output_formats[0].decode(codes), network.predict(x))
    assert list(trace) == ["pixels", "hidden", "digit", "digit_softmax"]
    assert_same(trace["digit_softmax"], codes)
    assert_same(list(trace.values()), list(network.trace(x, engine="numpy").values()))
    assert_same(network.run(trace["pixels"], engine="numpy"), codes)


@pytest.mark.parametrize("engine", ["native", "numpy"])
def test_bad_inputs_are_named(engine):
    model, x, _ = demo()
    network, bad = quantize(model, x), x.copy()
    bad[700, 3] = np.nan
    with pytest.raises(fxnn.FxnnError, match=r"sample 700 .*NaN"):
        network.predict(bad, engine=engine)
    with pytest.raises(fxnn.FxnnError, match=r"'pixels': 300 is no code"):
        network.run(np.full((1, 64), 300), engine=engine)
    with pytest.raises(fxnn.FxnnError, match="codes are integers"):
        network.run(x, engine=engine)
    with pytest.raises(fxnn.FxnnError, match="63 do not fit the model's input 64"):
        network.predict(x[:, 1:], engine=engine)


def test_unknown_cpu_path_is_refused(monkeypatch):
    monkeypatch.setenv("FXNN_CPU_PATH", "neon9")
    with pytest.raises(fxnn.FxnnError, match="FXNN_CPU_PATH"):
        fxnn.Fixed(8, 4).encode(1.0)


def test_one_network_serves_several_threads_and_processes():
    model, x, _ = demo()
    network = quantize(model, x)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda start: network.predict(x[start::32]), range(32)))
    assert_same(results, [network.predict(x, engine="numpy")[start::32] for start in range(32)])
    assert_same(pickle.loads(pickle.dumps(network)).predict(x), network.predict(x))


def test_the_version_names_the_path(monkeypatch):
    monkeypatch.delenv("FXNN_CPU_PATH", raising=False)
    first, second = cli("--version").output.splitlines()
    assert first == f"fxnn, version {fxnn.__version__}" and second.startswith(f"engine: {available_paths()[-1]} ")
    monkeypatch.setenv("FXNN_CPU_PATH", "portable")
    assert "engine: portable " in cli("--version").output
    monkeypatch.setenv("FXNN_CPU_PATH", "neon9")
    assert "neon9" in cli("--version").stderr

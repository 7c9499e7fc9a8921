"""Layers that TFLite spells out in several operators, approximates, or computes in 16 bits; and C arrays."""

import numpy as np
import pytest
from random_tflite import converted, litert_results, micro_results, random_codes, random_keras, random_unrolled, saved
from simulation import proven, proven_on_the_npu
from support import SAMPLES, assert_same, quantize

import fxnn

keras = pytest.importorskip("keras")
pytest.importorskip("tflite_micro")
Graph = pytest.importorskip("written_tflite").Graph
L, GRID = keras.layers, (0.05, -9)


def assert_has_the_codes_of_micro(content, folder, seed=0, dtype=np.int8):
    network = fxnn.quantize(saved(folder, content))
    codes = random_codes(network.model.input_shapes[0], seed, dtype=dtype)
    expected = micro_results(content, codes)
    assert len(np.unique(expected)) > 3 and not network.notes
    for engine in ("native", "numpy"):
        assert_same(network.run(codes, engine), expected)
    return network


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.long_after(1)
def test_random_models_with_newer_layers(seed, tmp_path):
    network = assert_has_the_codes_of_micro(converted(random_keras(seed, has_newer=True), seed), tmp_path, seed)
    if seed == 1:
        proven_on_the_npu(network, tmp_path / "rtl", 2)
    if seed == 2:
        proven(network, tmp_path / "rtl", "verilator", 2)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.long
def test_the_same_in_float(seed, tmp_path):
    content = converted(random_keras(seed, has_newer=True), kind="float32")
    model = fxnn.load_model(saved(tmp_path, content))
    x = np.random.default_rng(0).normal(size=(20, *model.input_shapes[0])).astype(np.float32)
    assert np.abs(model.predict(x) - litert_results(content, x)).max() < 1e-4


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.long_after(1)
def test_random_models_of_16_bits(seed, tmp_path):
    network = assert_has_the_codes_of_micro(converted(random_keras(seed), seed, "int16"), tmp_path, seed, np.int16)
    if seed == 1:
        proven_on_the_npu(network, tmp_path / "rtl", 2)
    if seed == 2:
        proven(network, tmp_path / "rtl", "verilator", 2)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.long
def test_unrolled_cells(seed, tmp_path):
    network = assert_has_the_codes_of_micro(converted(random_unrolled(seed), seed), tmp_path, seed)
    if seed == 2:
        proven(network, tmp_path / "rtl", samples=2)


@pytest.mark.parametrize("kind", ["int8", "int16", "float32"])
@pytest.mark.long
def test_unrolled_cells_with_an_open_batch(kind, keras, tmp_path):
    """tflite-micro cannot run them, and LiteRT rounds a sum once where that rounds it twice."""
    keras.utils.set_random_seed(0)
    cell = keras.layers.GRU(3, unroll=True, bias_initializer="random_normal")
    path = saved(tmp_path, content := converted(keras.Sequential([keras.Input((3, 2)), cell]), kind=kind))
    if kind == "float32":
        x = np.random.default_rng(0).normal(size=(20, 3, 2)).astype(np.float32)
        assert np.abs(fxnn.load_model(path).predict(x) - litert_results(content, x)).max() < 1e-5
    elif kind == "int8":
        codes = random_codes((3, 2), 0)
        assert np.mean(fxnn.quantize(path).run(codes) == litert_results(content, codes)) > 0.9
    else:
        with pytest.raises(fxnn.FxnnError, match="batch_size=1"):
            fxnn.load_model(path)


def test_every_code_of_a_leaky_relu_of_16_bits(tmp_path):
    codes = np.arange(-32768, 32768, dtype=np.int16)[None]
    graph, grids = Graph(), ((0.000411965, 0), (0.000228728, 0))
    source, result = graph.input(codes.shape, grids[0], type=7), graph.tensor(codes.shape, grids[1], type=7)
    graph.operator("LEAKY_RELU", [source], result, "LeakyRelu", alpha=0.2)
    assert_same(fxnn.quantize(graph.saved(tmp_path)).run(codes), micro_results(graph.content(), codes))


@pytest.mark.parametrize("kind", ["HARD_SWISH", "RSQRT", "TANH", "LOGISTIC"])
def test_every_code_of_an_approximated_curve(kind, tmp_path):
    random = np.random.default_rng(0)
    for scale in [2.0**-12, 2.0**-11, *np.exp(random.uniform(-9, -2, 10))]:
        graph, is_wide = Graph(), kind in ("TANH", "LOGISTIC")
        codes = (
            np.arange(-32768, 32768, dtype=np.int16)[None] if is_wide else np.arange(-128, 128).astype(np.int8)[None]
        )
        grids = {"HARD_SWISH": ((scale, 11), (0.6 * scale, -90)), "RSQRT": ((scale, -128), (scale**-0.5 / 300, -128))}
        source, result = grids.get(kind, ((scale / 8, 0), (2.0**-15, 0)))
        wide = {"type": 7} if is_wide else {}  # The schema's number for int16.
        graph.operator(kind, [graph.input(codes.shape, source, **wide)], graph.tensor(codes.shape, result, **wide))
        assert_same(fxnn.quantize(graph.saved(tmp_path)).run(codes), micro_results(graph.content(), codes))


def test_a_normalization_in_float_is_as_good_as_from_keras(keras, tmp_path):
    keras.utils.set_random_seed(0)
    layers, x = keras.layers, np.random.default_rng(0).normal(size=(300, 5, 3)).astype(np.float32)
    x *= np.geomspace(0.1, 1, 5, dtype=np.float32)[:, None]
    theirs = keras.Sequential([keras.Input((5, 3), batch_size=1), layers.Dense(8), layers.LayerNormalization()])
    model, expected = (
        fxnn.load_model(saved(tmp_path, converted(theirs, kind="float32"))),
        fxnn.load_model(theirs).predict(x),
    )
    assert np.abs(model.predict(x) - expected).max() < 1e-4
    ours, direct = (np.std(quantize(each, x).predict(x) - expected) for each in (model, theirs))
    assert ours < 1.3 * direct


@pytest.mark.long
def test_attention(tmp_path):
    start, x = keras.Input((5, 4), batch_size=1), np.random.default_rng(0).normal(size=(30, 5, 4)).astype(np.float32)
    content = converted(keras.Model(start, L.MultiHeadAttention(2, 3)(start, start)), kind="float32")
    assert np.abs(fxnn.load_model(saved(tmp_path, content)).predict(x) - litert_results(content, x)).max() < 1e-5


def whole(graph, *numbers):
    return graph.constant(np.int32(numbers))


def test_a_dense_layer_on_rows_whose_shapes_the_file_computes(tmp_path):
    """As older converters write it for an open batch. The file's own shapes then say nothing."""
    graph, integers = Graph(), {"type": 2}
    weights = np.random.default_rng(0).integers(-127, 128, (4, 3)).astype(np.int8)
    x = graph.input((1, 5, 3), GRID, shapeSignature=[-1, 5, 3])
    shape = graph.operator("SHAPE", [x], graph.tensor((3,), **integers), "Shape", outType=2)
    outer = graph.operator("GATHER", [shape, whole(graph, 0, 1)], graph.tensor((2,), **integers), "Gather")
    count = graph.operator("REDUCE_PROD", [outer, whole(graph, 0)], graph.tensor((), **integers), "Reducer")
    flat = graph.operator(
        "PACK", [count, graph.constant(np.array(3, np.int32))], graph.tensor((2,), **integers), "Pack", valuesCount=2
    )
    back = graph.operator("CONCATENATION", [outer, whole(graph, 4)], graph.tensor((3,), **integers), "Concatenation")
    rows = graph.operator("RESHAPE", [x, flat], graph.tensor((1, 1), GRID, shapeSignature=[-1, -1]))
    operands = [rows, graph.constant(weights, (0.004, 0)), -1]
    sums = graph.operator(
        "FULLY_CONNECTED", operands, graph.tensor((1, 4), GRID, shapeSignature=[-1, 4]), "FullyConnected"
    )
    graph.operator("RESHAPE", [sums, back], graph.tensor((1, 1, 4), GRID, shapeSignature=[-1, -1, 4]))
    codes = random_codes((5, 3), 0)
    ours, theirs = fxnn.quantize(graph.saved(tmp_path)).run(codes), graph.reference_results(codes)
    assert ours.shape == (64, 5, 4) and np.abs(ours - np.int64(theirs)).max() <= 1 < np.ptp(np.int64(theirs))


@pytest.mark.parametrize("rank", [1, 2])
def test_dilation_through_the_batch(rank, tmp_path):
    """The first is causal, and so runs as a stream too."""
    graph, random = Graph(), np.random.default_rng(0)
    shape, blocks, pads, crops = ((1, 8, 2), [3], [[6, 1]], [[0, 1]])
    split, sums_shape, size = (3, 1, 5, 2), (3, 1, 3, 4), (1, 3)
    if rank == 2:
        shape, blocks, pads, crops = (1, 5, 6, 2), [2, 3], [[2, 3], [1, 2]], [[0, 1], [0, 0]]
        split, sums_shape, size = (6, 5, 3, 2), (6, 3, 2, 4), (3, 2)
    operands = [graph.input(shape, GRID), whole(graph, *blocks), whole(graph, *pads)]
    x = graph.operator("SPACE_TO_BATCH_ND", operands, graph.tensor(split[:1] + split[-rank - 1 :], GRID))
    x = graph.operator("RESHAPE", [x, whole(graph, *split)], graph.tensor(split, GRID)) if rank == 1 else x
    weights = graph.constant(random.integers(-127, 128, (4, *size, 2)).astype(np.int8), (0.002, 0))
    bias = graph.constant(random.integers(-999, 999, 4).astype(np.int32), (0.0001, 0))
    x = graph.operator(
        "CONV_2D", [x, weights, bias], graph.tensor(sums_shape, GRID), "Conv2D", padding=1, strideH=1, strideW=1
    )
    x = graph.operator("RESHAPE", [x, whole(graph, 3, 3, 4)], graph.tensor((3, 3, 4), GRID)) if rank == 1 else x
    graph.operator(
        "BATCH_TO_SPACE_ND", [x, whole(graph, *blocks), whole(graph, *crops)], graph.tensor((*shape[:-1], 4), GRID)
    )
    network, codes = fxnn.quantize(graph.saved(tmp_path)), random_codes(shape[1:], 0)
    assert_same(network.run(codes), graph.reference_results(codes))
    if rank == 1:
        assert_same(network.stream().run(codes[0]), network.run(codes)[0])


def _as_xxd(content):
    return (
        "unsigned char m[] = {\n  " + ", ".join(f"0x{byte:02x}" for byte in content) + "\n};\nunsigned int m_len = 9;"
    )


C_FORMS = {
    "xxd": _as_xxd,
    "with others": lambda content: (
        '/* A licence\r\n with x[] = {1}; */\r\n#include "m.h"\r\nconst char *names[2] = {"a", "//"};\r\n'
        "int ids[] = {1, 2};"
        f"alignas(16) const int8_t g_model[{len(content)}] DATA_ALIGN_ATTRIBUTE = {{ // bytes\r\n"
        + "".join(f"{byte - 256 * (byte > 127)},\r\n" for byte in content)
        + "};"
    ),
    "bare": lambda content: ", ".join(f"0x{byte:02x}" for byte in content),
    "std": lambda content: "std::array<char, 9> m = {{" + ",".join(f"(char){byte}" for byte in content) + "}};",
    "strings": lambda content: "const char m[] =\n" + "\n".join(f'"\\x{byte:02x}"' for byte in content) + ";",
}


@pytest.mark.parametrize("form", C_FORMS)
def test_a_model_as_a_c_array(form, tmp_path):
    (tmp_path / "model.cc").write_text(C_FORMS[form]((SAMPLES / "int8.tflite").read_bytes()), newline="")
    ours, theirs = fxnn.quantize(tmp_path / "model.cc"), fxnn.quantize(SAMPLES / "int8.tflite")
    codes = random_codes(theirs.model.input_shapes[0], 0)
    assert_same(ours.run(codes), theirs.run(codes))


def test_source_with_no_model_or_with_two(tmp_path):
    array = _as_xxd((SAMPLES / "int8.tflite").read_bytes())
    sources = {"extern const unsigned char m[];": "only declares", array[:-99]: "no whole array"}
    for source, message in (sources | {array + array.replace(" m[", " other["): "2 models: m, other"}).items():
        (tmp_path / "model.h").write_text(source)
        with pytest.raises(fxnn.FxnnError, match=message):
            fxnn.load_model(tmp_path / "model.h")

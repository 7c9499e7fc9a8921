"""Layer options, tables and formats on small models with known results."""

import re

import h5py
import numpy as np
import pytest
from support import ROOT, demo, dense, layer, model_of, quantize, save_h5

import fxnn
from fxnn.graph import primitives as p
from fxnn.network.network import unwrapped
from fxnn.readers.keras import lowerings as keras_lowerings
from fxnn.readers.keras.quantized import hgq, qkeras
from fxnn.readers.keras.quantized.qkeras_options import QUANTIZERS
from fxnn.readers.onnx import walking as onnx_lowerings
from fxnn.readers.tflite import walking as tflite_walking
from fxnn.readers.tflite.variables import VARIABLE_KINDS


def results(model, x, **options):
    network = quantize(model, **({"precision": "s16/8"} | options))
    x = np.reshape(x, (1, *model.input_shapes[0]))
    return [run.reshape(-1).tolist() for run in (model.predict(x), network.predict(x), network.predict(x, "numpy"))]


def node_of(network, kind):
    return next(node for node in unwrapped(network).graph.nodes if isinstance(node, kind))


def test_dilation(tmp_path):
    conv = layer("Conv1D", [[[1]], [[10]]], filters=1, kernel_size=[2], dilation_rate=[2], use_bias=False)
    assert results(model_of(tmp_path, (4, 1), conv), [1, 2, 3, 4]) == [[31, 42]] * 3


def test_relu_with_every_option(tmp_path):
    relu = layer("ReLU", max_value=6, negative_slope=0.25, threshold=1)
    assert results(model_of(tmp_path, (4,), relu), [-3, 0.5, 2, 9]) == [[-1, -0.125, 2, 6]] * 3


def test_average_pooling_does_not_count_padding(tmp_path):
    pool = layer("AveragePooling1D", pool_size=[3], strides=[1], padding="same")
    assert results(model_of(tmp_path, (3, 1), pool), [3, 6, 9]) == [[4.5, 6, 7.5]] * 3


def test_max_pooling_does_not_see_padding(tmp_path):
    pool = layer("MaxPooling1D", pool_size=[3], strides=[1], padding="same")
    assert results(model_of(tmp_path, (3, 1), pool), [-3, -6, -9]) == [[-3, -3, -6]] * 3


@pytest.mark.parametrize(("version", "expected"), [("2.15.0", 0.7), ("3.1.0", 2 / 3)])
def test_hard_sigmoid_follows_the_keras_version(tmp_path, version, expected):
    model = model_of(tmp_path, (1,), layer("Activation", activation="hard_sigmoid"), version=version)
    assert model.predict([[1.0]])[0, 0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("unsupported", "words"),
    [
        (dense(np.eye(2), name="a", lora_rank=4), "'a'.*lora_rank=4"),
        (dense(np.eye(2), name="a", activation="sparsemax"), "'a'.*sparsemax"),
        (dense(np.eye(2), name="a", dtype="int8_from_float32"), "'a'.*dtype"),
        (dense(np.eye(2), name="a", an_option_of_the_future=True), "'a'.*an_option_of_the_future"),
        (layer("BatchNormalization", name="a", renorm=True), "'a'.*renorm"),
        (layer("QOctaveConv2D", name="a"), "'a'.*QKeras"),
        (layer("QActivation", name="a", activation="quantized_ulaw(4)"), "'a'.*quantized_ulaw"),
        (layer("QActivation", activation="quantized_relu(4, use_sigmoid=1)"), "use_sigmoid"),
        (layer("QActivation", activation="quantized_bits(4, alpha='auto')"), "alpha='auto'"),
        (layer("QActivation", activation="quantized_bits(__import__('os').getpid())"), "cannot be read"),
        (layer("QActivation", activation="quantized_bits(99)"), "99 bits"),
        (dense([[np.nan, 0], [0, 0]], name="a"), "'a'.*NaN"),
        (dense(np.eye(3), name="a"), "'a'.*shape 2×3, but the file has 3×3"),
    ],
)
def test_refusals_name_layer_and_cause(tmp_path, unsupported, words):
    with pytest.raises(fxnn.FxnnError, match=words):
        model_of(tmp_path, (2,), unsupported)


@pytest.mark.parametrize(("ending", "expected"), [(":0", [23, 31]), ("", [15, 23])])
def test_keras_1_kernels_are_flipped_unless_tensorflow_named_them(tmp_path, ending, expected):
    kernel = np.arange(6).reshape(3, 1, 1, 2)
    conv = layer("Convolution1D", kernel, [1, 0], nb_filter=2, filter_length=3, border_mode="valid", subsample_length=1)
    pool = layer("MaxPooling1D", pool_length=2, stride=2, border_mode="valid")
    norm = layer("BatchNormalization", [1, 1], [0, 0], [0, 0], [1, 1], epsilon=0, mode=0)
    with h5py.File(path := save_h5(tmp_path / "m.h5", (4, 1), conv, pool, norm, version="1.2.2"), "r+") as file:
        group = file["model_weights/layer0"]
        for old, new in (("w0", "conv_W"), ("w1", "conv_b")):
            group.move(old, new + ending)
        group.attrs["weight_names"] = [f"conv_W{ending}", f"conv_b{ending}"]
    assert results(fxnn.load_model(path), [1, 2, 3, 4]) == [expected] * 3


def test_normalization_is_folded_only_where_that_is_exact(tmp_path):
    norm = layer("BatchNormalization", [2, 3], [1, -1], [0.5, 0], [1, 4], epsilon=0)
    conv = {"filters": 2, "kernel_size": 2, "use_bias": False, "activation": "relu"}
    valid, same = (layer("Conv1D", np.ones((2, 2, 2)), padding=mode, **conv) for mode in ("valid", "same"))
    for layers, count in (([dense(np.eye(2)), norm], 2), ([norm, valid], 2), ([norm, same], 3), ([valid, norm], 3)):
        assert len(model_of(tmp_path, (3, 2), *layers).layers) == count


def test_all_zero_kernel(tmp_path):
    model, x = model_of(tmp_path, (3,), dense(np.zeros((3, 2)), [0, 0])), np.ones((4, 3))
    for network in (quantize(model, input_range="-1..1"), quantize(model, x)):
        assert not network.parameters()["layer0"]["weights"].any() and not network.predict(x).any()


def test_each_channel_gets_its_own_scale(tmp_path):
    model = model_of(tmp_path, (2,), dense([[0.75, 0.75 / 16], [-0.5, 0.25 / 16]]))
    assert quantize(model, bits=4, input_range="-1..1").parameters()["layer0"]["weights"].tolist() == [[6, 6], [-4, 2]]
    shared = quantize(model, bits=4, scaling="tensor", input_range="-1..1")
    assert shared.parameters()["layer0"]["weights"].tolist() == [[6, 0], [-4, 0]]


def test_a_format_spelt_out_is_obeyed_to_the_letter():
    model, x, _ = demo()
    format = fxnn.parse_format("ap_fixed<7,2>")
    network = quantize(model, x, precision=format)
    for name in ("hidden", "digit"):
        linear = model.by_name[name].operation
        assert np.array_equal(network.parameters()[name]["weights"], format.encode(linear.kernel))
        assert np.array_equal(network.parameters()[name]["bias"], format.encode(linear.bias))
    hidden = network.parameters()["hidden"]
    sums = format.decode(format.encode(x)) @ format.decode(hidden["weights"]) + format.decode(hidden["bias"])
    assert np.array_equal(network.trace(x)["hidden"], format.encode(np.maximum(sums, 0)))


def test_widths_at_the_edges():
    model, x, _ = demo()
    layers = unwrapped(quantize(model, x, bits=3)).graph.layers
    assert [nodes[-1].result.width for nodes in layers.values()] == [8, 3, 16, 16]


def test_without_data_nothing_in_range_is_clipped_and_the_output_says_so():
    model = demo()[0]
    with pytest.warns(fxnn.FxnnWarning, match="there is no calibration data"):
        network = fxnn.quantize(model, bits=16, config={"model": {"input_range": [0, 1], "output": "logits"}})
    first, second = (model.by_name[name].operation for name in ("hidden", "digit"))
    worst = (first.kernel.T > 0).astype(np.float32)
    assert np.abs(network.predict(worst) - second(np.maximum(first(worst), 0))).max() < 0.02
    assert not fxnn.quantize(model, precision="s16/10").notes


def test_softmax_of_known_values(tmp_path):
    network = quantize(model_of(tmp_path, (3,), layer("Softmax")), precision="s16/10")
    bound = node_of(network, p.Softmax).max_error
    assert np.abs(network.predict([[7, 6, -8]]) - [0.73106, 0.26894, 0]).max() <= bound < 0.003


@pytest.mark.parametrize("size", [16, 1024, 65536])
@pytest.mark.parametrize("classes", [2, 10, 200])
def test_softmax_keeps_order_and_its_stated_error(tmp_path, size, classes):
    random = np.random.default_rng(size)
    model = model_of(tmp_path, (classes,), layer("Softmax"))
    network = quantize(model, config={"model": {"input": "s16/10", "table_size": size}})
    x = np.round(random.normal(size=(500, classes)) * random.choice([2, 30, 1000, 6000], (500, 1))) / 1024
    y = network.predict(x)
    assert y.min() >= 0 and y.max() <= 1
    assert (np.diff(np.take_along_axis(y, x.argsort(axis=1), axis=1), axis=1) >= 0).all()
    assert np.abs(y - model.predict(x)).max() <= node_of(network, p.Softmax).max_error
    if size <= 1024:
        assert np.array_equal(y.argmax(axis=1), x.argmax(axis=1))


def test_softmax_after_a_wide_accumulator_keeps_the_winner(tmp_path):
    random = np.random.default_rng(0)
    model = model_of(tmp_path, (600,), dense(random.normal(size=(600, 5)) * 40, activation="softmax"))
    x = random.normal(size=(300, 600))
    network = quantize(model, x, bits=16)
    assert node_of(network, p.Dot).result.width >= 39
    assert np.array_equal(network.predict(x).argmax(axis=1), model.predict(x).argmax(axis=1))


@pytest.mark.parametrize("name", keras_lowerings.CURVES)
def test_tables_keep_their_stated_error(tmp_path, name):
    model = model_of(tmp_path, (1,), layer("Activation", activation=name))
    x = np.arange(-3 * 1024, 3 * 1024)[:, None] / 1024
    errors = []
    for size in (64, 4096):
        network = quantize(model, x, config={"model": {"input": "s16/10", "table_size": size}})
        table = node_of(network, p.Lookup)
        assert table.table.codes.size <= size
        errors.append(np.abs(network.predict(x) - model.predict(x)))
        assert errors[-1].max() <= table.max_error + 2.0**-table.result.point
    assert errors[1].mean() < errors[0].mean() / 10


def test_logits_and_class_outputs(tmp_path):
    model, x, _ = demo()
    scores, logits, classes = (
        quantize(model, x, config={"model": {"output": o}}) for o in ("scores", "logits", "class")
    )
    assert np.array_equal(logits.run(logits.input_formats[0].encode(x)), scores.trace(x)["digit"])
    assert np.array_equal(classes.predict(x)[:, 0], scores.predict(x).argmax(axis=1))
    binary = model_of(tmp_path, (1,), dense([[1]], activation="sigmoid"))
    assert quantize(binary, output="class", input_range="-1..1").predict([[-0.5], [0], [0.02]]).tolist() == [
        [0],
        [0],
        [1],
    ]


def test_the_manual_lists_exactly_what_is_supported():
    sections = dict(part.split("\n", 1) for part in (ROOT / "docs" / "layers.md").read_text().split("\n## ")[1:])

    def listed(title):
        rows = [line.split("|")[2] for line in sections[title].splitlines() if line.startswith("|")]
        return set(re.findall(r"`(\w+)`", " ".join(rows)))

    assert listed("Keras layers") == {*keras_lowerings.LOWERINGS, *keras_lowerings.TRAINING_ONLY}
    names = {
        *keras_lowerings.CURVES,
        *keras_lowerings.RECTIFIERS,
        *keras_lowerings.SYNONYMS,
        "softmax",
        "log_softmax",
        "linear",
    }
    assert listed("Activations") == names
    onnx_kinds = {*onnx_lowerings.LOWERINGS, *onnx_lowerings.QUANTIZED}
    assert listed("ONNX operators") == {kind.removeprefix("ai.onnx.ml.") for kind in onnx_kinds}
    assert listed("TFLite operators") == {*tflite_walking.LOWERINGS, *VARIABLE_KINDS, "WHILE"}
    assert listed("QKeras layers") == {*qkeras.KERNELS, *QUANTIZERS}
    assert listed("HGQ2 layers") == hgq.KINDS

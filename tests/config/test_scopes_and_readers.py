"""Every setting, at every level and for every reader, changes the network as asked or is refused."""

from dataclasses import replace

import numpy as np
import pytest
from support import dense, layer, model_of, quantize

import fxnn
from fxnn.config.settings import PARSERS
from fxnn.graph import primitives as p
from fxnn.graph.graph import first_of
from fxnn.network.layer_formats import formats_of
from fxnn.network.network import unwrapped

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(64, 5, 5, 2)).astype(np.float32)
KERNEL = (RANDOM.normal(size=(2, 2, 2, 3)) * [0.1, 0.4, 1.6]).astype(np.float32)
MATRIX = (RANDOM.normal(size=(12, 3)) * [0.1, 0.4, 1.6]).astype(np.float32)
BIAS = np.array([0.3, -0.2, 0.1], np.float32)
TYPES = ("InputLayer", "Conv2D", "Activation", "MaxPooling2D", "Dense", "Softmax")
# In each reader's model: the name of each of those, and then the layer of the network that it is part of.
NAMES = {
    "keras": ("x conv conv_tanh pool fc fc_softmax", "x conv conv pool fc fc_softmax"),
    "onnx": ("x conv tanh pool fc softmax", "x conv conv pool fc softmax"),
    "tflite": (
        "x conv_2d_0 tanh_1 max_pool_2d_2 fully_connected_4 softmax_5",
        "x conv_2d_0 conv_2d_0 max_pool_2d_2 fully_connected_4 softmax_5",
    ),
}
WEIGHTED = {"Conv2D", "Dense"}
ROUNDED = set(TYPES) - {"MaxPooling2D"}


def formats(net, name):
    return formats_of(name, net.graph.layers[name])


def result(net, name):
    return net.graph.layer_results[name].format


def has_rule(net, name, **rule):
    """A table shows it in its entries."""
    if lookup := first_of(net.graph.layers[name], p.Lookup):
        index = lookup.sources[0].format
        values = np.tanh(index.decode(np.arange(index.min_code, index.max_code + 1)))
        return lookup.table.codes.tolist() == replace(result(net, name), **rule).encode(values).tolist()
    format = [node.format for node in net.graph.layers[name] if hasattr(node, "format")][-1]
    return format == replace(format, **rule)


def dot(net, name):
    return first_of(net.graph.layers[name], p.WeightedSum)


def table(net, name):
    return (first_of(net.graph.layers[name], p.Lookup) or first_of(net.graph.layers[name], p.Softmax)).table.codes


def rounds_to_nearest(net, name):
    weights = dot(net, name).weights
    errors = np.abs(weights.values.reshape(-1, 3) - net.model.by_name[name].operation.matrix)
    return (errors <= np.ldexp(0.5, -np.array(weights.frac_bits))).all()


def follows_s(net, name):
    """S(2x) is exactly 1/2 at x = 1/2, where tanh is 0.46."""
    index = first_of(net.graph.layers[name], p.Lookup).sources[0]
    return result(net, name).decode(table(net, name)[(1 << index.point - 1) - index.format.min_code]) == 0.5


# For each setting: a value, the types that have a use for it, and how a layer shows that it took effect.
CASES = {
    "input": (5, {"InputLayer"}, lambda net, name: result(net, name).width == 5),
    "weights": (3, WEIGHTED, lambda net, name: -4 <= dot(net, name).matrix.min() < dot(net, name).matrix.max() <= 3),
    "bias": ("s5/3", WEIGHTED, lambda net, name: dot(net, name).bias.codes.tolist() == [2, -2, 1]),
    "accumulator": ("s9/4", WEIGHTED, lambda net, name: formats(net, name).accumulator.startswith("s9/4")),
    "activations": ("s6/3", set(TYPES), lambda net, name: formats(net, name).output == "s6/3"),
    "rounding": ("floor", ROUNDED, lambda net, name: has_rule(net, name, rounding="floor")),
    "overflow": ("wrap", ROUNDED, lambda net, name: has_rule(net, name, overflow="wrap")),
    "scaling": ("tensor", WEIGHTED, lambda net, name: len(set(dot(net, name).weights.frac_bits)) == 1),
    "lut_price": (1e-4, WEIGHTED | {"InputLayer"}, lambda net, name: net.plan.layers[name].lut_price == 1e-4),
    "table_size": (16, {"Conv2D", "Activation", "Dense", "Softmax"}, lambda net, name: table(net, name).size <= 16),
    "curves": ("shift-add", {"Conv2D", "Activation"}, follows_s),
    "input_range": (
        "-50..50",
        {"InputLayer"},
        lambda net, name: result(net, name).width - result(net, name).frac_bits == 7,
    ),
    "encoding": ("features", {"InputLayer"}, lambda net, name: name in net.encodings),
    "multipliers": (2, WEIGHTED, lambda net, name: (name, 2) in [entry[:2] for entry in net.multipliers]),
    "method": ("nearest", WEIGHTED, rounds_to_nearest),
    "output": ("class", set(), None),
}


def keras_layers():
    conv = layer("Conv2D", KERNEL, BIAS, name="conv", filters=3, kernel_size=[2, 2], activation="tanh")
    pool = layer("MaxPooling2D", name="pool", pool_size=[2, 2])
    return (
        conv,
        pool,
        layer("Flatten"),
        layer("Dropout", name="drop"),
        dense(MATRIX, BIAS, name="fc", activation="softmax"),
    )


def onnx_model():
    onnx = pytest.importorskip("onnx")
    helper = onnx.helper
    steps = [
        ("Transpose", "first", [], {"perm": [0, 3, 1, 2]}),
        ("Conv", "conv", ["kernel", "bias"], {}),
        ("Tanh", "tanh", [], {}),
        ("MaxPool", "pool", [], {"kernel_shape": [2, 2], "strides": [2, 2]}),
        ("Transpose", "last", [], {"perm": [0, 2, 3, 1]}),
        ("Flatten", "flat", [], {}),
        ("Gemm", "fc", ["matrix", "bias"], {}),
        ("Softmax", "softmax", [], {}),
    ]
    sources = ["x", *(name for _, name, _, _ in steps)]
    nodes = [
        helper.make_node(kind, [source, *constants], [name], name, **options)
        for source, (kind, name, constants, options) in zip(sources, steps)
    ]
    arrays = {"kernel": KERNEL.transpose(3, 2, 0, 1), "matrix": MATRIX, "bias": BIAS}
    ports = [[helper.make_tensor_value_info(*port)] for port in (("x", 1, [1, 5, 5, 2]), ("softmax", 1, [1, 3]))]
    constants = [onnx.numpy_helper.from_array(array, name) for name, array in arrays.items()]
    return fxnn.load_model(helper.make_model(helper.make_graph(nodes, "m", *ports, constants)))


def tflite_model(folder):
    tf = pytest.importorskip("tensorflow")

    @tf.function(input_signature=[tf.TensorSpec([1, 5, 5, 2], name="x")], autograph=False)
    def run(x):
        pooled = tf.nn.max_pool2d(tf.tanh(tf.nn.conv2d(x, KERNEL, 1, "VALID") + BIAS), 2, 2, "VALID")
        return tf.nn.softmax(tf.reshape(pooled, [1, 12]) @ MATRIX + BIAS)

    converter = tf.lite.TFLiteConverter.from_concrete_functions([run.get_concrete_function()])
    (folder / "m.tflite").write_bytes(converter.convert())
    return fxnn.load_model(folder / "m.tflite")


@pytest.fixture(scope="module", params=list(NAMES))
def read(request, tmp_path_factory):
    """The model, and for each type its name and its layer."""
    folder = tmp_path_factory.mktemp("model")
    makers = {"keras": lambda: model_of(folder, X.shape[1:], *keras_layers()), "onnx": onnx_model}
    model = makers.get(request.param, lambda: tflite_model(folder))()
    names, layers = ([model.inputs[0].name, *text.split()[1:]] for text in NAMES[request.param])
    return request.param, model, dict(zip(TYPES, zip(names, layers)))


def network(model, key, config):
    # Compensation moves narrow weights, a narrow range overflows.
    options = {"method": {"weight_bits": 4}, "overflow": {"precision": "s6/6"}}.get(key, {})
    return unwrapped(quantize(model, X, config=config, **options))


def test_the_cases_cover_every_setting():
    assert CASES.keys() == PARSERS.keys() - {"pixel_bits"}  # Only models that give images take that; see tests/frames.


@pytest.mark.parametrize("key", CASES)
@pytest.mark.parametrize("section", ["types", "layers"])
@pytest.mark.long_after(5)
def test_a_setting_for_a_type_or_a_layer(read, section, key):
    reader, model, places = read
    value, users, shows = CASES[key]
    plain = network(model, key, None)
    for kind, (name, own) in places.items():
        config = {section: {kind if section == "types" else name: {key: value}}}
        if reader == "keras" and key == "table_size" and kind == "Dense":
            own = "fc_softmax"  # There the softmax is an option of the dense layer.
        elif key == "method" and kind in ("InputLayer", "Softmax"):
            continue  # It only says whether their formats may clip.
        elif kind not in users or (key, kind) == ("table_size", "Dense"):
            with pytest.raises(fxnn.FxnnError, match=f"`{key}` does nothing for|'output' is a setting of the whole"):
                network(model, key, config)
            continue
        assert shows(network(model, key, config), own), kind
        assert not shows(plain, own) or (key, kind) == ("method", "Conv2D"), kind


@pytest.mark.parametrize("key", CASES)
@pytest.mark.long_after(10)
def test_a_setting_for_the_model(read, key):
    _, model, places = read
    value, users, shows = CASES[key]
    net = network(model, key, {"model": {key: value}})
    assert net.output == (value if key == "output" else "scores")
    for kind in users - ({"Dense"} if key == "table_size" else set()):
        assert shows(net, places[kind][1]), kind


def test_a_type_gives_the_same_integers_in_every_reader(read, tmp_path):
    config = {"types": {"Conv2D": {"weights": 4, "activations": 3}, "Dense": {"weights": "ternary"}}}
    expected = quantize(model_of(tmp_path, X.shape[1:], *keras_layers()), X, config=config, output="logits")
    assert quantize(read[1], X, config=config, output="logits").predict(X).tolist() == expected.predict(X).tolist()


def test_a_type_that_the_model_lacks_is_refused(read):
    with pytest.raises(fxnn.FxnnError, match="no layer type 'LSTM'"):
        quantize(read[1], X, config={"types": {"LSTM": {"weights": 4}}})


def test_a_layers_activations_do_not_reach_the_transpose_before_it(tmp_path):
    options = {"filters": 3, "kernel_size": [2, 2], "data_format": "channels_first"}
    model = model_of(tmp_path, (2, 5, 5), layer("Conv2D", KERNEL, BIAS, name="conv", **options))
    net = unwrapped(quantize(model, X.transpose(0, 3, 1, 2), config={"layers": {"conv": {"activations": 3}}}))
    assert (dot(net, "conv").sources[0].width, net.graph.outputs[0].width) == (8, 3)


@pytest.fixture(scope="module")
def merged(tmp_path_factory):
    ones = np.ones(3)
    layers = [
        layer("Embedding", RANDOM.normal(size=(5, 3)), name="words", input_dim=5, output_dim=3),
        layer("ZeroPadding1D", name="pad", padding=[1, 1]),
        layer("Conv1D", RANDOM.normal(size=(2, 3, 3)), name="conv", filters=3, kernel_size=[2], use_bias=False),
        layer("BatchNormalization", ones, ones / 4, ones / 2, ones, name="norm", axis=-1, epsilon=1e-3),
        layer("Activation", name="act", activation="relu"),
        layer("Dropout", name="drop"),
        layer("Permute", name="turn", dims=[2, 1]),
        dense(RANDOM.normal(size=(5, 2)), name="fc"),
    ]
    return model_of(tmp_path_factory.mktemp("merged"), (4,), *layers), RANDOM.integers(5, size=(40, 4))


@pytest.mark.parametrize(
    ("layers", "cause"),
    [
        ({"drop": {"activations": 4}}, "no result of its own"),
        ({"turn": {"activations": 4}}, "no result of its own"),
        ({"pad": {"activations": 4}}, "merged into 'conv'"),
        ({"act": {"weights": 4}}, "merged into 'conv'"),
        ({"conv": {"weights": 4}, "norm": {"weights": 12}}, "'norm', which is merged with 'conv'"),
        ({"conv": {"activations": 4}, "act": {"activations": 6}}, "'conv', which is merged with 'act'"),
        ({"fc": {"weights": 4}, "FC": {"weights": 6}}, "also set under 'fc'"),
        ({"fc": {"bias": 4}}, "has no bias"),
        ({"fc": {"weights": "s8/4", "scaling": "multiplier"}}, "spelt out"),
        ({"fc": {"activations": "ap_fixed<8,4>", "rounding": "half_up"}}, "state their own rounding"),
        ({"words": {"weights": "binary"}}, "is an embedding"),
        ({"input": {"input": 4, "activations": 6}}, "Give one or the other"),
    ],
)
def test_what_cannot_take_effect_is_refused(merged, layers, cause):
    with pytest.raises(fxnn.FxnnError, match=cause):
        quantize(*merged, config={"layers": layers})


def test_a_format_before_the_activation_is_the_accumulators(merged):
    layers = {"norm": {"activations": "s6/1"}, "act": {"activations": "u8/4"}}
    codes = quantize(*merged, config={"layers": layers}).trace(merged[1])["conv"]
    assert codes.max() > 8 and not (codes % 8).any()


def test_an_inputs_own_activations_beat_the_models_input(read):
    _, model, places = read
    name = places["InputLayer"][0]
    net = unwrapped(quantize(model, precision="s16/10", config={"layers": {name: {"activations": "s5/2"}}}))
    assert formats(net, name).output == "s5/2"

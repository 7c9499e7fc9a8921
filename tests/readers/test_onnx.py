"""Our float results against onnxruntime's."""

import numpy as np
import pytest
from simulation import proven
from support import assert_same, quantize

import fxnn
from fxnn.model.operations import Rearrange
from fxnn.readers.onnx.walking import LOWERINGS

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

CONSTANTS = {
    "W": (6, 4, 3, 2),
    "G": (6, 2, 3, 3),
    "T": (4, 3, 3, 2),
    "B": (6,),
    "C": (4,),
    "S": (4, 1, 1),
    "M": (168, 5),
}
CONSTANTS |= {"N": (5, 168), "L": (6, 3), "V": (5,), "K": (2, 4, 3)}


def ints(name, *values):
    return f"{name} = Constant<value_ints={list(values)}>() "


# Graphs in ONNX's text form, from x of shape (batch, 4, 7, 6) to y. These first ones are also proven in hardware.
HARDWARE_GRAPHS = [
    "y = ConvTranspose<group=2, strides=[2,1], output_shape=[14,6]>(x, T)",
    'y = ConvTranspose<strides=[2,2], auto_pad="SAME_UPPER">(x, T)',
    'y = ConvTranspose<strides=[2,1], auto_pad="SAME_LOWER">(x, T)',
    ints("k", 1)
    + "a = ReduceSum(x, k) b = ReduceMax(x, k) c = Max(a, b) "
    + ints("s", 1, 4, 1, 1)
    + "y = Expand(c, s)",
    ints("k", 1, 3) + "a = ReduceSum<keepdims=0>(x, k) " + ints("t", 1, 2) + "y = Tile(a, t)",
    ints("p", 0, 0, 2, 1, 0, 0, 0, 3) + 'a = Pad<mode="reflect">(x, p) y = Pad<mode="edge">(a, p)',
    ints("p", 0, 0, 2, -1, 0, 0, 0, 3) + "v = Constant<value_float=1.5>() y = Pad(x, p, v)",
    's = Constant<value_floats=[1.0,1.0,2.0,1.5]>() y = Resize<mode="linear">(x, , s)',
    ints("s", 9, 4) + 'y = Resize<mode="linear", axes=[2,3], coordinate_transformation_mode="align_corners">(x, , , s)',
    "s = Constant<value_floats=[1.0,1.0,1.6,0.5]>() y = Resize(x, , s)",
    "a = Neg(x) b = Abs(a) c = Min(b, S) y = Sum(c, S, x)",
    "a = Abs(x) o = Constant<value_float=1.0>() b = Add(a, o) y = Div(x, b)",
    "t = Constant<value_float=20.0>() g = Greater(x, t) a = Softplus(x) y = Where(g, x, a)",
    "y = InstanceNormalization(x, C, C)",
    "a, b = Split<axis=1, num_outputs=2>(x) y = Concat<axis=1>(b, a)",
    "y = DepthToSpace<blocksize=2>(x)",
    ints("p", 0, 0, 1, 0, 0, 0, 0, 0) + "a = Pad(x, p) y = SpaceToDepth<blocksize=2>(a)",
    "a = Transpose<perm=[2,3,0,1]>(x) i = Constant<value=int64[3,2]{0,1,6,5,2,2}>() b = GatherND(a, i) "
    "y = Transpose<perm=[1,2,0]>(b)",
    ints("k", 1, 2, 3) + "n = ReduceL2(W, k) w = Div(W, n) y = Conv(x, w)",
]
GRAPHS = [
    "y = Conv<pads=[1,0,2,1], strides=[2,1], dilations=[1,2]>(x, W, B)",
    'a = Conv<group=2, auto_pad="SAME_LOWER", strides=[2,2]>(x, G) y = Relu(a)',
    'a = Conv<auto_pad="SAME_UPPER">(x, W) y = GlobalMaxPool(a)',
    "s = Constant<value_ints=[0,4,-1]>() a = Reshape(x, s) y = Conv<pads=[2,0]>(a, K)",
    "y = ConvTranspose<strides=[2,3], pads=[1,0,1,1], output_padding=[1,0], dilations=[2,1]>(x, T)",
    "y = MaxPool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(x)",
    "y = MaxPool<kernel_shape=[2,2], strides=[3,3], pads=[1,1,1,1], ceil_mode=1>(x)",
    "y = AveragePool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(x)",
    "y = AveragePool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1], count_include_pad=1, ceil_mode=1>(x)",
    "a = GlobalAveragePool(x) b = HardSigmoid(a) y = Mul(x, b)",
    "k = Constant<value_ints=[-1,-2]>() a = ReduceMean<keepdims=0>(x, k) b = ReduceMax<keepdims=0>(x, k) y = Sub(a, b)",
    "v = Mul(C, C) y = BatchNormalization<epsilon=0.1>(x, C, C, C, v)",
    "a = Flatten(x) b = Gemm<alpha=0.5, beta=2.0>(a, M, V) c = Gemm<transB=1>(a, N) y = Mean(b, c, c)",
    "a = MatMul(x, L) b = Sub(S, a) c = Div(b, S) d = Add(c, S) y = Sum(a, d)",
    "s = Shape(x) z = Constant<value_int=0>() n = Gather(s, z) k = Constant<value_ints=[0]>() u = Unsqueeze(n, k) "
    "m = Constant<value_ints=[-1]>() t = Concat<axis=0>(u, m) y = Reshape(x, t)",
    "a = Transpose<perm=[0,2,3,1]>(x) b = Softmax<axis=1>(a) y = Concat<axis=-1>(a, b)",
    "k = Constant<value_ints=[2]>() a = Unsqueeze(x, k) b = Dropout(a) c = Identity(b) "
    "d = Cast<to=1>(c) y = Squeeze(d, k)",
    "p = Constant<value_ints=[0,0,1,2,0,0,0,1]>() a = Pad(x, p) y = Conv(a, W)",
    "p = Constant<value_ints=[0,0,1,0,0,0,-2,0]>() a = Pad(x, p) y = Conv(a, W)",
    "s = Constant<value_ints=[1,5]>() e = Constant<value_ints=[99,0]>() k = Constant<value_ints=[1,3]>() "
    "t = Constant<value_ints=[2,-2]>() y = Slice(x, s, e, k, t)",
    "s = Constant<value_floats=[1.0,1.0,2.0,3.0]>() "
    'y = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(x, , s)',
    "s = Constant<value_floats=[1.0,1.0,2.0,3.0]>() y = Resize(x, , s)",
    "a = LeakyRelu<alpha=0.2>(x) b = PRelu(a, S) y = ThresholdedRelu<alpha=0.1>(b)",
    "l = Constant<value_float=0.0>() h = Constant<value_float=1.5>() a = Clip(x, l, h) b = Clip(x, , h) y = Add(a, b)",
    'y = Gelu<approximate="tanh">(x)',
    "a = Flatten(x) b = Gemm(a, M, V) y = LogSoftmax(b)",
    "y = LogSoftmax<axis=1>(x)",
    "r = Relu(x) a = Concat<axis=1>(x, r) y = DepthToSpace<blocksize=2>(a)",
    'r = Relu(x) a = Concat<axis=1>(x, r) y = DepthToSpace<blocksize=2, mode="CRD">(a)',
    "i = Constant<value_int=-1>() k = Constant<value_ints=[2,0]>() a = Gather<axis=2>(x, i) y = Gather<axis=1>(a, k)",
    "a, b = Split<axis=1, num_outputs=2>(x) t = Constant<value_float=2.0>() c = Pow(a, t) "
    "d = Exp(b) e = Sqrt(d) y = Mul(c, e)",
    "a = Transpose<perm=[0,1,3,2]>(x) y = MatMul(x, a)",
    "a = LayerNormalization<epsilon=0.01>(x, B, B) b = RMSNormalization(x, B) y = Add(a, b)",
    "m = Constant<value=bool[6]{1,0,1,1,0,1}>() f = Constant<value_float=-1e9>() a = Where(m, x, f) b = Softmax(a) "
    "c = IsNaN(b) y = Where(c, f, b)",
    "a = Transpose<perm=[1,0,2,3]>(x) b = Tanh(a) y = Transpose<perm=[1,2,0,3]>(b)",
    "s = Constant<value_ints=[-1,6]>() a = Reshape(x, s) b = MatMul(a, L) "
    "t = Constant<value_ints=[-1,84]>() y = Reshape(b, t)",
    *HARDWARE_GRAPHS,
    ints("k", 1, 2, 3) + ints("o", 1) + "a = ReduceMean<keepdims=0>(x, k) b = Tanh(a) c = Unsqueeze(b, o) d = Neg(c) "
    "e = Concat<axis=1>(c, d) y = Softmax(e)",
    *(
        f"y = {name}(x)"
        for name in [
            "Celu",
            "Elu",
            "Erf",
            "Exp",
            "Gelu",
            "HardSwish",
            "Mish",
            "Selu",
            "Sigmoid",
            "Softplus",
            "Softsign",
            "Tanh",
        ]
    ),
]
OPSET_9_GRAPHS = ["y = Softmax<axis=2>(x)", "s = Constant<value=float[4]{1,1,2,2}>() y = Upsample(x, s)"]


def saved(folder, body, opset=20, batch="n", **options):
    text = f'<ir_version: 9, opset_import: ["" : {opset}]> g (float[{batch},4,7,6] x) => (y) {{ {body} }}'
    model, random = onnx.parser.parse_model(text), np.random.default_rng(0)
    for name, shape in CONSTANTS.items():
        if any(name in node.input for node in model.graph.node):
            model.graph.initializer.append(onnx.numpy_helper.from_array(random.normal(size=shape).astype("f"), name))
    onnx.save(model, folder / "model.onnx", **options)
    return folder / "model.onnx"


@pytest.mark.parametrize("body", GRAPHS + OPSET_9_GRAPHS)
def test_against_onnxruntime(tmp_path, body):
    path = saved(tmp_path, body, 9 if body in OPSET_9_GRAPHS else 23 if "RMS" in body else 20)
    x = np.random.default_rng(1).normal(size=(5, 4, 7, 6)).astype(np.float32)
    (expected,) = onnxruntime.InferenceSession(path).run(None, {"x": x})
    model = fxnn.load_model(path)
    assert model.predict(x).shape == expected.shape
    assert np.abs(model.predict(x) - expected).max() <= 1e-5 * np.ptp(expected)
    network = quantize(model, x, bits=20, config={"model": {"table_size": 65536}})
    assert np.abs(network.predict(x) - expected).max() <= 1e-3 * np.ptp(expected)
    assert_same(network.predict(x), network.predict(x, engine="numpy"))


def test_every_operator_is_tried():
    untried = {kind for kind in LOWERINGS if not any(f"= {kind}{c}" in "".join(GRAPHS + OPSET_9_GRAPHS) for c in "(<")}
    assert {kind for kind in untried if not kind.startswith("ai.")} == {
        "LSTM",
        "GRU",
        "RNN",
        "ArgMax",
        *("STFT", "Log", "ReduceSumSquare"),
    }  # See their tests.


def test_channels_first_costs_one_transpose_at_each_end(tmp_path):
    body = "a = Conv<pads=[1,1,1,1]>(x, W) b = Relu(a) c = MaxPool<kernel_shape=[1,1]>(b) y = Add(b, c)"
    layers = fxnn.load_model(saved(tmp_path, body)).layers
    assert [index for index, layer in enumerate(layers) if isinstance(layer.operation, Rearrange)] == [
        1,
        len(layers) - 1,
    ]


def test_weights_in_a_file_beside_the_model(tmp_path):
    path = saved(tmp_path, "y = Conv(x, W)", save_as_external_data=True, size_threshold=0, location="w.data")
    assert fxnn.load_model(path).output_shapes == [(6, 5, 5)]
    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "../w.data"
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "model.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(fxnn.FxnnError, match="outside"):
        fxnn.load_model(tmp_path / "inner" / "model.onnx")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a = Sin(x) y = Hardmax(a)", r"(?s)\(Sin\).*\(Hardmax\)"),
        ("a = Transpose<perm=[1,0,2,3]>(x) y = GlobalMaxPool(a)", "not the batch"),
        ("y = Softmax<axis=0>(x)", "axis"),
        ('s = Constant<value_floats=[1.0,1.0,2.0,2.0]>() y = Resize<mode="cubic">(x, , s)', "mode='cubic'"),
        ("s = Constant<value_floats=[2.0,1.0,2.0,2.0]>() y = Resize(x, , s)", "batch axis"),
        (ints("s", 0) + ints("e", 1) + "y = Slice(x, s, e, s)", "batch axis"),
        ("a = Cast<to=7>(x) t = Constant<value_int=2>() y = Div(a, t)", "cast to integers"),
        ("a = Relu(x) y = Conv(x, a)", "'a' is computed by the model"),
        ("a = ArgMax<axis=1>(x) b = Cast<to=1>(a) y = Relu(b)", "can only end a model"),
    ],
)
def test_refusals(tmp_path, body, message):
    with pytest.raises(fxnn.FxnnError, match=message):
        fxnn.load_model(saved(tmp_path, body))


@pytest.mark.parametrize("body", HARDWARE_GRAPHS)
@pytest.mark.long_after(2)
def test_in_hardware(tmp_path, body):
    x = np.random.default_rng(1).normal(size=(5, 4, 7, 6))
    proven(quantize(saved(tmp_path, body), x), tmp_path / "rtl", samples=2)


@pytest.mark.parametrize(
    "body",
    [
        ints("k", 2) + "a = ReduceMean(x, k) b = Squeeze(a) y = Softmax<axis=1>(b)",
        "y = Flatten<axis=0>(x)",
        "b = Cast<to=9>(S) f = Cast<to=1>(b) y = Mul(x, f)",
        "a = Cast<to=10>(x) b = Relu(a) y = Cast<to=1>(b)",
    ],
)
def test_a_batch_of_one(tmp_path, body):
    path, x = saved(tmp_path, body, batch=1), np.random.default_rng(1).normal(size=(1, 4, 7, 6)).astype(np.float32)
    (expected,) = onnxruntime.InferenceSession(path).run(None, {"x": x})
    result = fxnn.load_model(onnx.load(path)).predict(x)
    assert result.squeeze().shape == expected.squeeze().shape and np.abs(result - expected).max() < 2e-3


def test_dividing_integers_is_refused():
    text = "g (int64[n,3] x) => (y) { t = Constant<value_int=2>() a = Add(x, t) y = Div(a, t) }"
    with pytest.raises(fxnn.FxnnError, match=r"\(Div\).*truncates"):
        fxnn.load_model(onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 20]> {text}'))


def test_a_final_arg_max_gives_classes(tmp_path):
    path = saved(tmp_path, "a = Flatten(x) b = Gemm(a, M, V) y = ArgMax<axis=1>(b)")
    x = np.random.default_rng(1).normal(size=(9, 4, 7, 6)).astype(np.float32)
    (expected,) = onnxruntime.InferenceSession(path).run(None, {"x": x})
    network = quantize(path, x, 12)
    assert fxnn.load_model(path).predict(x).tolist() == network.predict(x).tolist() == expected.tolist()
    assert fxnn.evaluate(network, x, expected[:, 0]).accuracy == 1
    proven(network, tmp_path / "rtl", samples=2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("classes", "scaled"), [(["no", "yes"], False), ([3, 5, 8], True)])
def test_the_networks_of_scikit_learn(classes, scaled):
    skl2onnx = pytest.importorskip("skl2onnx")
    from sklearn import neural_network, pipeline, preprocessing

    x = np.random.default_rng(0).normal(3, 5, (60, 4)).astype(np.float32)
    steps = [preprocessing.StandardScaler()] * scaled + [neural_network.MLPClassifier(5, max_iter=20, random_state=0)]
    theirs = pipeline.make_pipeline(*steps).fit(x, np.resize(classes, len(x)))
    with pytest.warns(fxnn.FxnnWarning, match="output='class'"):
        model = fxnn.load_model(skl2onnx.to_onnx(theirs, x[:1]))
    assert np.abs(model.predict(x) - theirs.predict_proba(x)).max() < 1e-5
    assert np.abs(quantize(model, x, 16).predict(x) - theirs.predict_proba(x)).max() < 0.01


@pytest.mark.parametrize("is_dynamo", [False, True])
def test_layers_have_the_names_of_pytorchs_modules_and_answer_to_their_nodes(tmp_path, is_dynamo):
    proto = onnx.load(saved(tmp_path, "a = Conv(x, W) y = Softmax<axis=1>(a)"))
    proto.producer_name, conv = "pytorch", proto.graph.node[0]
    conv.name = "node_conv2d" if is_dynamo else "/block/block.0/conv/Conv"
    if is_dynamo:
        conv.metadata_props.add(key="pkg.torch.onnx.name_scopes", value="['', 'block', 'block.0.conv', 'conv2d']")
    for name in (conv.name.strip("/"), "block.0.conv"):
        network = quantize(proto, config={"layers": {name: {"weights": 3}}}, input_range="-1..1")
        assert np.abs(network.parameters()["block.0.conv"]["weights"]).max() <= 4


def test_a_convolution_keeps_its_name_when_the_exporter_merges_a_normalization(tmp_path):
    proto = onnx.load(saved(tmp_path, "y = Conv(x, W)"))
    proto.producer_name = "pytorch"
    conv = proto.graph.node[0]
    (kernel,) = (tensor for tensor in proto.graph.initializer if tensor.name == "W")
    kernel.name = conv.input[1] = "conv1.weight"
    conv.metadata_props.add(key="pkg.torch.onnx.name_scopes", value="['', 'bn1', '_native_batch_norm_legit']")
    assert list(quantize(proto, input_range="-1..1").parameters()) == ["conv1"]


@pytest.mark.long
def test_onnxs_own_cases_are_right_or_refused():
    from onnx_cases import verdicts

    found = verdicts()
    assert {name: each for name, each in found.items() if each not in ("right", "refused")} == {}
    assert list(found.values()).count("right") > 250

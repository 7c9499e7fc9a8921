"""Our float results against onnxruntime's."""

import numpy as np
import pytest
from support import assert_same, quantize

import fxnn
from fxnn.model.operations import Rearrange
from fxnn.readers.onnx.graph import LOWERINGS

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

# Graphs in ONNX's text form, from x of shape (batch, 4, 7, 6) to y.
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
OLD_GRAPHS = ["y = Softmax<axis=2>(x)", "s = Constant<value=float[4]{1,1,2,2}>() y = Upsample(x, s)"]


def saved(folder, body, opset=20, batch="n", **options):
    text = f'<ir_version: 9, opset_import: ["" : {opset}]> g (float[{batch},4,7,6] x) => (y) {{ {body} }}'
    model, random = onnx.parser.parse_model(text), np.random.default_rng(0)
    for name, shape in CONSTANTS.items():
        if any(name in node.input for node in model.graph.node):
            model.graph.initializer.append(onnx.numpy_helper.from_array(random.normal(size=shape).astype("f"), name))
    onnx.save(model, folder / "model.onnx", **options)
    return folder / "model.onnx"


@pytest.mark.parametrize("body", GRAPHS + OLD_GRAPHS)
def test_against_onnxruntime(tmp_path, body):
    path = saved(tmp_path, body, 9 if body in OLD_GRAPHS else 23 if "RMS" in body else 20)
    x = np.random.default_rng(1).normal(size=(5, 4, 7, 6)).astype(np.float32)
    (expected,) = onnxruntime.InferenceSession(path).run(None, {"x": x})
    model = fxnn.load_model(path)
    assert model.predict(x).shape == expected.shape
    assert np.abs(model.predict(x) - expected).max() <= 1e-5 * np.ptp(expected)
    network = quantize(model, x, bits=20, config={"model": {"table_size": 65536}})
    assert np.abs(network.predict(x) - expected).max() <= 1e-3 * np.ptp(expected)
    assert_same(network.predict(x), network.predict(x, engine="numpy"))


def test_every_operator_is_tried():
    untried = {kind for kind in LOWERINGS if not any(f"= {kind}{c}" in "".join(GRAPHS + OLD_GRAPHS) for c in "(<")}
    assert untried == {"LSTM", "GRU", "RNN"}  # Those are in test_sequence_layers.py.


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
        ('s = Constant<value_floats=[1.0,1.0,2.0,2.0]>() y = Resize<mode="linear">(x, , s)', "mode='linear'"),
    ],
)
def test_refusals(tmp_path, body, message):
    with pytest.raises(fxnn.FxnnError, match=message):
        fxnn.load_model(saved(tmp_path, body))

"""ONNX's int8 forms against onnxruntime, and QONNX's quantizers against its own functions."""

import numpy as np
import pytest
from support import assert_same, quantize

import fxnn

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

BRANCHED = """a = Conv<pads=[1,1,1,1]>(x, W, B) b = Relu(a) c = Conv<group=2, pads=[1,0,1,0]>(b, G) d = Add(b, c)
    e = LeakyRelu(d) f = Sigmoid(c) g = Mul(e, f) h = Concat<axis=1>(g, b) i = MaxPool<kernel_shape=[2,2]>(h)
    j = AveragePool<kernel_shape=[3,3]>(i) k = GlobalAveragePool(j) l = Flatten(k)
    m = Gemm<transB=1>(l, M, V) y = MatMul(m, L)"""
CONSTANTS = {"W": (4, 3, 3, 3), "B": (4,), "G": (4, 2, 3, 1), "M": (5, 8), "V": (5,), "L": (5, 6)}


def saved(folder, body, constants, inputs="float[n,3,6,5] x"):
    imports = '["" : 19, "onnx.brevitas" : 1]'
    model = onnx.parser.parse_model(
        f"<ir_version: 9, opset_import: {imports}> g ({inputs}) => (float[n,m] y) {{ {body} }}"
    )
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items())
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


@pytest.mark.parametrize(
    ("form", "activations", "per_channel"),
    [("QDQ", "QInt8", True), ("QDQ", "QUInt8", False), ("QOperator", "QUInt8", True), ("QOperator", "QUInt8", False)],
)
def test_against_onnxruntime(form, activations, per_channel, tmp_path):
    from onnxruntime import quantization as q

    random = np.random.default_rng(0)
    constants = {name: random.normal(0, 0.4, shape).astype(np.float32) for name, shape in CONSTANTS.items()}
    x = random.normal(size=(200, 3, 6, 5)).astype(np.float32)

    class Samples(q.CalibrationDataReader):
        batches = iter([{"x": x}])

        def get_next(self):
            return next(self.batches, None)

    path, options = tmp_path / "int8.onnx", onnxruntime.SessionOptions()
    types = {"activation_type": q.QuantType[activations], "per_channel": per_channel, "reduce_range": True}
    q.quantize_static(saved(tmp_path, BRANCHED, constants), path, Samples(), q.QuantFormat[form], **types)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    (expected,) = onnxruntime.InferenceSession(path, options).run(None, {"x": x})
    network = fxnn.quantize(path)
    assert not network.notes and len(np.unique(expected)) > 50
    # onnxruntime works in float32, and so may take a value that is all but a tie the other way.
    assert np.mean((network.predict(x).astype(np.float32) == expected).all(axis=1)) >= 0.98
    assert_same(network.predict(x), network.predict(x, engine="numpy"))


@pytest.mark.parametrize("mode", ["ROUND", "FLOOR", "CEIL", "DOWN", "HALF_UP", "HALF_DOWN"])
@pytest.mark.parametrize(
    ("bits", "signed", "narrow", "zero"), [(4, 1, 1, 0), (6, 0, 1, 3), (8, 1, 0, -4), (1, 1, 0, 0)]
)
def test_qonnx_quantizers(mode, bits, signed, narrow, zero, tmp_path):
    quant = pytest.importorskip("qonnx.custom_op.general.intquant").int_quant
    options = f'<signed={signed}, narrow={narrow}, rounding_mode="{mode}">'
    body = f"w = onnx.brevitas.Quant{options}(W, T, Z, N) a = MatMul(x, w) y = onnx.brevitas.Quant{options}(a, S, Z, N)"
    random = np.random.default_rng(0)
    constants = {
        "W": random.integers(-20, 20, (3, 4)) / 16,
        "T": [[0.125, 0.25, 0.125, 0.5]],
        "S": 0.25,
        "Z": zero,
        "N": bits,
    }
    c = {name: np.float32(value) for name, value in constants.items()}
    x = random.integers(-16, 16, (300, 3)).astype(np.float32) / 4
    rules = np.array(c["Z"]), np.array(c["N"]), signed, narrow, mode
    expected = quant(x @ quant(c["W"], c["T"], *rules), c["S"], *rules)
    network = quantize(saved(tmp_path, body, c, "float[n,3] x"), x)
    assert_same(network.predict(x), expected)
    assert_same(network.model.predict(x), expected)


@pytest.mark.parametrize("version", [1, 2])
def test_qonnx_truncation(version, tmp_path):
    trunc = pytest.importorskip("qonnx.custom_op.general.trunc")
    c = {name: np.array(value, np.float32) for name, value in {"S": 0.125, "Z": 0, "N": 8, "R": 1, "K": 5}.items()}
    body = f'y = onnx.brevitas.Trunc<rounding_mode="FLOOR">(x, S, Z, N, {"R, " * (version - 1)}K)'
    x = np.arange(-255, 255, dtype=np.float32).reshape(-1, 3) / 16
    if version == 1:
        expected = trunc.trunc_v1(x, c["S"], c["Z"], c["N"], c["K"], "FLOOR")
    else:
        expected = trunc.trunc_v2(x, c["S"], c["Z"], c["N"], 0, 1, c["R"], c["K"], "FLOOR")
    assert_same(quantize(saved(tmp_path, body, c, "float[n,3] x")).predict(x), expected)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a = QuantizeLinear(x, S, Z) y = Add(a, a)", "computes with integer codes"),
        ("a = QuantizeLinear(x, S, Z) y = Cast<to=2>(a)", "cannot hold all these codes"),
        ("a, s, z = DynamicQuantizeLinear(x) y = Cast<to=1>(a)", "computes with integer codes"),
        ("y = onnx.brevitas.FloatQuant(x, S)", "FloatQuant"),
        ("y = onnx.brevitas.BipolarQuant(x, C)", "for each channel"),
        ('y = onnx.brevitas.Quant<rounding_mode="UP">(x, S, O, N)', "rounding_mode='UP'"),
    ],
)
def test_refusals(body, message, tmp_path):
    constants = {
        "S": np.float32(0.1),
        "Z": np.int8(3),
        "O": np.float32(0),
        "N": np.float32(4),
        "C": np.float32([1, 2, 3]),
    }
    with pytest.raises(fxnn.FxnnError, match=message):
        fxnn.load_model(saved(tmp_path, body, constants, "float[n,3] x"))

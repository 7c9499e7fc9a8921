"""What PyTorch and onnxruntime's quantizers write, and operators on codes, against onnxruntime."""

import subprocess
import sys

import numpy as np
import pytest
from simulation import proven
from support import ROOT, assert_same, quantize

import fxnn

onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")
X = np.random.default_rng(0).normal(size=(100, 4, 2, 2)).astype(np.float32)


def runtime_results(model, x):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return np.concatenate([session.run(None, {"x": sample[None]})[0] for sample in x])


def on_codes(body, **constants):
    text = f"q = QuantizeLinear(x, S, Z) {body} y = DequantizeLinear(c, S, Z)"
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 19]> g (float[1,4,2,2] x) => (y) {{{text}}}')
    constants |= {"S": np.float32(0.02), "Z": np.int8(-3)}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items())
    return model


@pytest.mark.parametrize(
    ("body", "constants"),
    [
        ("c = Clip(q, L, H)", {"L": np.int8(-7), "H": np.int8(7)}),
        ("a = Cast<to=3>(q) c = Relu(a)", {}),
        ("c = Pad(q, P)", {"P": [0, 0, 1, 0, 0, 0, 0, 2]}),
        ("c = Pad(q, P, Z)", {"P": [0, 1, 0, 0, 0, 0, 0, 2]}),
        ('c = Pad<mode="edge">(q, P)', {"P": [0, 0, 1, 0, 0, 0, 0, 2]}),
        ("a, b = Split<axis=1, num_outputs=2>(q) c = Concat<axis=2>(b, a)", {}),
        ("a = QuantizeLinear(x, T, U) c = Concat<axis=1>(q, a)", {"T": np.float32(0.07), "U": np.int8(9)}),
        ("a = SpaceToDepth<blocksize=2>(q) b = Expand(a, E) c = Tile(b, E)", {"E": [1, 1, 2, 1]}),
        ("a = Transpose<perm=[1,0,2,3]>(q) b = Clip(a, Z) c = Transpose<perm=[1,0,2,3]>(b)", {}),
    ],
)
def test_operators_on_codes(body, constants):
    model = on_codes(body, **constants)
    network, expected = quantize(model, X), runtime_results(model, X)
    assert len(np.unique(expected)) > 10
    assert_same(network.predict(X).astype(np.float32), expected)


def test_a_clip_of_codes_narrows_activations_and_weights():
    body = "a = Clip(q, L, H) b = DequantizeLinear(a, S, Z) k = QuantizeLinear(W, T, O) l = Clip(k, L, H) "
    body += "w = DequantizeLinear(l, T, O) d = MatMul(b, w) c = QuantizeLinear(d, S, Z)"
    limits = {"L": np.int8(-7), "H": np.int8(7), "O": np.int8(0), "T": np.float32(0.13)}
    model = on_codes(body, W=X[0].reshape(2, 8), **limits)
    network = fxnn.quantize(model)
    assert_same(network.predict(X).astype(np.float32), runtime_results(model, X))
    assert network.input_formats[0].width == 4 and network.parameter_bits < 4 * 16 + 40


def test_a_relu_that_lies_in_a_zero_point_outlasts_requantizing():
    body = "a = DequantizeLinear(q, S, Z) b = MatMul(a, W) d = QuantizeLinear(b, T, Z) e = DequantizeLinear(d, T, Z) "
    body += "f = Add(e, B) g = QuantizeLinear(f, S, L) h = DequantizeLinear(g, S, L) c = QuantizeLinear(h, S, Z)"
    model = on_codes(body, W=X[0, 0] / 2, B=np.float32([0.2, -0.1]), T=np.float32(0.04), L=np.int8(-128))
    assert decibels(quantize(model, X / 2, 12).predict(X / 2), runtime_results(model, X / 2)) > 25


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """PyTorch runs in a process of its own."""
    pytest.importorskip("torch")
    folder, script = tmp_path_factory.mktemp("exports"), ROOT / "tests" / "helpers" / "quantized_torch.py"
    subprocess.run([sys.executable, script, folder, "0", "1"], check=True, capture_output=True)
    return folder


def decibels(ours, theirs):
    return 10 * np.log10(np.var(theirs) / np.mean(np.square(ours - theirs) + 1e-20))


def _check_converted(path, x, folder):
    network, expected = fxnn.quantize(path), runtime_results(onnx.load(path), x)
    assert not network.notes and np.mean(network.predict(x).astype(np.float32) == expected) > 0.99


def _check_attention(path, x, folder):
    """A softmax is within one code."""
    network, expected = fxnn.quantize(path), runtime_results(onnx.load(path), x)
    assert not network.notes and np.mean(network.predict(x).astype(np.float32) == expected) > 0.95
    proven(network, folder, samples=2)


def _check_kept_weights(path, x, folder):
    """The file leaves activations open."""
    model, expected = fxnn.load_model(path), runtime_results(onnx.load(path), x)
    stored = [onnx.numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer]
    network = quantize(model, x, activation_bits=10)
    ours = [np.sort(each["weights"], None) for each in network.parameters().values() if "weights" in each]
    for codes in (np.sort(each, None) for each in stored if each.dtype == np.int8 and each.size > 30):
        assert any(np.array_equal(codes, each) for each in ours)
    assert decibels(network.predict(x), expected) > 25 and decibels(quantize(model, x).predict(x), expected) > 25
    assert_same(network.predict(x), network.predict(x, engine="numpy"))
    proven(network, folder, samples=2)


@pytest.mark.long
def test_the_exports_of_real_quantizers(exports, tmp_path_factory):
    """One test, so that only one process makes the models."""
    checks = {"converted": _check_converted, "attention": _check_attention}
    for path in sorted(exports.glob("*.onnx")):
        check = checks.get(path.stem.split("-")[0], _check_kept_weights)
        check(path, np.load(path.with_suffix(".npy")), tmp_path_factory.mktemp(path.stem))
    assert len(list(exports.glob("*.onnx"))) == 14


@pytest.mark.long
def test_the_states_of_stacked_layers_as_inputs(tmp_path):
    pytest.importorskip("torch")
    script = ROOT / "tests" / "helpers" / "torch_cases.py"
    subprocess.run([sys.executable, script, "stacked_states"], check=True, cwd=tmp_path)

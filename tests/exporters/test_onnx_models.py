"""QDQ and QONNX models, run by onnxruntime and by qonnx's executor, and read back."""

import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from random_conversions import random_conversions
from random_networks import priced_network, random_network
from support import DEMO, as_list, cli, demo, dense, model_of, need, quantize, shared_model, shared_path

import fxnn
from fxnn.network.network import unwrapped

pytestmark = pytest.mark.filterwarnings("ignore:.*cannot express every step")
CORPUS = [
    *("hls4ml_jet3", "iris_sigmoid_k2", "hls4ml_conv1d", "housing_concat_k3_h5", "fashion_mlp", "fashion_cnn"),
    *("fpga_digit_detector", "onnx_torch_mnist_mlp", "mnist_cnn_k3", "mlperf_kws_dscnn", "mlperf_resnet8"),
]


def by_onnxruntime(model, inputs):
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {port.name: np.float32(x) for port, x in zip(model.graph.input, inputs)})


def by_qonnx(model, inputs):
    results = []
    for sample in zip(*inputs):
        found = execute_onnx(
            ModelWrapper(model), {port.name: np.float32(x[None]) for port, x in zip(model.graph.input, sample)}
        )
        results.append([found[port.name] for port in model.graph.output])
    return list(map(np.concatenate, zip(*results)))


RUNTIMES = {"qdq": by_onnxruntime, "qonnx": by_qonnx}


def predicted(network, inputs):
    return as_list(network.predict(inputs if len(inputs) > 1 else inputs[0]))


def assert_equal(results, expected):
    assert all(np.array_equal(np.float32(a), np.float32(b)) for a, b in zip(results, expected, strict=True))


@pytest.mark.parametrize("name", CORPUS)
@pytest.mark.long_after(2)
def test_both_forms_give_the_emulators_results_and_are_read_back(name):
    model, x, _ = shared_model(name)
    inputs = [np.float32(each[:60]).reshape(-1, *shape) for each, shape in zip(as_list(x), model.input_shapes)]
    network = quantize(model, inputs if len(inputs) > 1 else inputs[0], 6, output="logits")
    expected = predicted(network, inputs)
    for form, count in (("qdq", 60), ("qonnx", 2)):
        written = network.to_onnx(form)
        assert_equal(RUNTIMES[form](written, [each[:count] for each in inputs]), [each[:count] for each in expected])
        back = fxnn.quantize(written)
        codes = network.encode(inputs if len(inputs) > 1 else inputs[0])
        assert_equal(as_list(back.run(codes)), as_list(network.run(codes)))


@pytest.mark.parametrize("form", RUNTIMES)
@pytest.mark.parametrize(("function", "bits"), [("sigmoid", 8), ("tanh", 4), ("gelu", 6), ("elu", 8)])
def test_tables_are_read_back(tmp_path, form, function, bits):
    random = np.random.default_rng(0)
    layers = (dense(random.normal(size=(6, 6)) / 2, activation=function) for _ in range(2))
    x = np.float32(random.normal(size=(300, 6)))
    network = quantize(model_of(tmp_path, (6,), *layers), x, bits)
    written = network.to_onnx(form)
    assert_equal(RUNTIMES[form](written, [x[:4]]), [network.predict(x[:4])])
    back = fxnn.quantize(written)
    assert not back.diagnostics and np.array_equal(back.run(network.encode(x)), network.run(network.encode(x)))


def any_network(seed):
    makers = (lambda: random_network(seed, most_bits=8), lambda: random_network(seed, most_bits=8, levels=True))
    makers += (lambda: priced_network(seed), lambda: random_conversions(seed))
    return makers[seed % 4]()[0]


@pytest.mark.parametrize("form", RUNTIMES)
@pytest.mark.long_after(1)
def test_random_networks_are_exact_unless_the_file_says_otherwise(form):
    exact = 0
    for seed in range(140 if form == "qdq" else 40):
        network, random = any_network(seed), np.random.default_rng(seed)
        nodes, count = unwrapped(network).graph.inputs, 20 if form == "qdq" else 2
        inputs = [
            node.real_values(random.integers(node.format.min_code + 1, node.format.max_code + 1, (count, *node.shape)))
            for node in nodes
        ]
        written = network.to_onnx(form)
        results = RUNTIMES[form](written, inputs)
        # These inputs lie on their grid, so what the file says of inputs does not apply.
        if all(", an input" in remark for remark in written.doc_string.split("In ")[1:]):
            assert_equal(results, predicted(network, inputs))
            exact += 1
    assert exact >= (30 if form == "qdq" else 10)


def test_a_softmax_differs_by_no_more_than_the_warning_says():
    model, x, _ = demo()
    network = quantize(model, x, 6)
    with pytest.warns(fxnn.FxnnWarning, match=r"'digit_softmax', a softmax .* up to ([\d.e-]+)\.") as caught:
        written = network.to_onnx()
    bound = float(str(caught[0].message).partition("up to ")[2].split(". ")[0].rstrip("."))
    assert 0 < np.abs(by_onnxruntime(written, [x])[0] - network.predict(x)).max() <= bound < 0.05


def test_an_int8_model_gives_its_scores_to_one_code():
    _, x, _ = shared_model("tflite_kws")
    network = quantize(fxnn.load_model(shared_path("tflite_kws")))
    inputs = np.float32(x[:50]).reshape(-1, *network.model.input_shapes[0])
    (scores,) = by_onnxruntime(network.to_onnx(), [inputs])
    assert np.abs(scores - network.predict(inputs)).max() <= 1 / 256


def test_a_recurrent_layer_is_refused_by_name():
    model, x, _ = shared_model("stock_simple_rnn")
    with pytest.raises(fxnn.FxnnError, match=r"layer '.*': QDQ has no form for a recurrent layer"):
        quantize(model, x, 8).to_onnx()


def test_the_command_writes_both(tmp_path):
    printed = cli("export", *DEMO, "--output", "logits", "--format", "onnx,qonnx", "-o", tmp_path).stdout
    assert "onnxruntime" in printed and "hls4ml" in printed
    kinds = [
        {node.op_type for node in onnx.load(tmp_path / name).graph.node}
        for name in ("digits.onnx", "digits.qonnx.onnx")
    ]
    assert "QuantizeLinear" in kinds[0] - kinds[1] and "Quant" in kinds[1] - kinds[0]


@pytest.mark.long
def test_hls4ml_converts_the_jet_tagger(tmp_path):
    need("g++")
    hls4ml = pytest.importorskip("hls4ml")
    from qonnx.util.cleanup import cleanup_model

    model, x, _ = shared_model("hls4ml_jet3")
    network = quantize(model, x, 6, output="logits")
    with warnings.catch_warnings(action="ignore"):
        cleaned = cleanup_model(ModelWrapper(network.to_onnx("qonnx")))
        config = hls4ml.utils.config_from_onnx_model(cleaned, granularity="name", default_precision="fixed<32,12>")
        converted = hls4ml.converters.convert_from_onnx_model(cleaned, output_dir=str(tmp_path), hls_config=config)
        converted.compile()
    on_grid = network.input_formats[0].decode(network.encode(x))
    assert_equal([converted.predict(np.ascontiguousarray(on_grid, np.float32))], [network.predict(x)])

"""No reader passes over an option or an operand: a lowering reads it, or declares it inert, or the layer is refused."""

import ast
import inspect
from types import SimpleNamespace

import numpy as np
import pytest
from support import dense, layer, model_of

import fxnn
from fxnn.model.building.builder import Value
from fxnn.readers.keras import functions as keras_functions
from fxnn.readers.keras import lowerings as keras_layers
from fxnn.readers.keras.call import keras_options
from fxnn.readers.lowering_table import Lowering, Options, operand_parameters
from fxnn.readers.onnx.walking import LOWERINGS as ONNX_OPERATORS
from fxnn.readers.onnx.walking import QUANTIZED
from fxnn.readers.tflite import walking as tflite_reader

onnx = pytest.importorskip("onnx")
written_tflite = pytest.importorskip("written_tflite")

TABLES = (keras_layers.LOWERINGS, keras_functions.FUNCTIONS, ONNX_OPERATORS, QUANTIZED, tflite_reader.LOWERINGS)
X = [[-4.0, 2.0]]


def onnx_model(body, opset=20):
    text = f'<ir_version: 9, opset_import: ["" : {opset}]> g (float[n,2] x) => (y) {{ {body} }}'
    return fxnn.load_model(onnx.parser.parse_model(text))


def tflite_model(folder, kind, *table, operands=1, **options):
    graph = written_tflite.Graph()
    graph.operator(kind, [graph.input((1, 2))] * operands, graph.tensor((1, 2)), *table, **options)
    return fxnn.load_model(graph.saved(folder))


LEAKY = {  # For each reader, its table, the layer's kind and option, and a model with the slope 1/4.
    "keras": (TABLES[0], "LeakyReLU", "alpha", lambda path: model_of(path, (2,), layer("LeakyReLU", alpha=0.25))),
    "onnx": (ONNX_OPERATORS, "LeakyRelu", "alpha", lambda _: onnx_model("y = LeakyRelu<alpha=0.25>(x)")),
    "tflite": (
        TABLES[4],
        "LEAKY_RELU",
        "Alpha",
        lambda path: tflite_model(path, "LEAKY_RELU", "LeakyRelu", alpha=0.25),
    ),
}


@pytest.mark.parametrize("is_declared", [False, True])
@pytest.mark.parametrize("reader", LEAKY)
def test_a_lowering_that_does_not_read_an_option_refuses_the_layer(reader, is_declared, tmp_path, monkeypatch):
    table, kind, option, load = LEAKY[reader]
    assert load(tmp_path).predict(X).tolist() == [[-1, 2]]

    def careless(node, x: Value):
        return node.builder.scale(x, 1)

    monkeypatch.setitem(table, kind, Lowering(careless, (option,) * is_declared))
    with pytest.raises(fxnn.FxnnError, match=rf"layer '\w+' \({kind}\): {option}=0.25 is not supported"):
        load(tmp_path)


def test_every_lowering_uses_each_operand_that_it_names():
    """One whose name starts with an underscore is declared inert."""
    functions = {lowering.function for table in TABLES for lowering in table.values()}
    unused = []
    for function in functions:
        names = (node for node in ast.walk(ast.parse(inspect.getsource(function))) if isinstance(node, ast.Name))
        used = {node.id for node in names if isinstance(node.ctx, ast.Load)}
        operands = (parameter.name for parameter in operand_parameters(function))
        unused += [(function.__name__, name) for name in operands if name not in used and not name.startswith("_")]
    assert len(functions) > 100 and unused == []


def test_no_onnx_operator_takes_more_operands_than_onnx_defines():
    schemas = {schema.name: schema for schema in onnx.defs.get_all_schemas() if schema.max_input < 100}
    table = {kind: each for kind, each in (ONNX_OPERATORS | QUANTIZED).items() if kind in schemas}
    assert {"LSTM", "QLinearConv", "Relu"} < set(table)
    for kind, lowering in table.items():
        count = max(schemas[kind].max_input, len(operand_parameters(lowering.function))) + 1
        with pytest.raises(fxnn.FxnnError, match=r"its input \d+ is not supported"):
            lowering.apply(SimpleNamespace(kind=kind, options=Options({})), *[np.ones(1)] * count)


@pytest.mark.parametrize("kind", sorted(kind for kind in {*ONNX_OPERATORS, *QUANTIZED} if "." not in kind))
def test_every_onnx_operator_refuses_an_unknown_attribute_even_at_zero(kind):
    with pytest.raises(fxnn.FxnnError, match=rf"'y' \({kind}\): novelty=0 is not supported"):
        onnx_model(f"y = {kind}<novelty=0>(x)")


@pytest.mark.parametrize(
    ("body", "opset", "message"),
    [
        ("y = Relu(x, x)", 20, r"\(Relu\): its input 2 is not supported"),
        ("y = Sigmoid<alpha=2.0>(x)", 20, r"\(Sigmoid\): alpha=2.0"),
        ("y = ArgMax<axis=1, select_last_index=1>(x)", 20, "select_last_index=1"),
        ("c = Constant<value_float=1.0>() d = Neg(c, c) y = Add(x, d)", 20, r"\(Neg\): its input 2"),
        ("c = Constant<value_float=1.0>() d = Cast<to=17>(c) y = Add(x, d)", 20, r"\(Cast\): a cast to=17"),
        ("c = Constant<value=float[2]{1,2}>() d = Mul<broadcast=1, axis=0>(c, c) y = Add(x, d)", 6, "broadcast=1"),
        ("c = Constant<value=float[2]{1,2}>() y, m, v, a, b = BatchNormalization(x, c, c, c, c)", 9, "in training"),
        ("y = Dropout<is_test=0>(x)", 6, "is_test=0"),
    ],
)
def test_what_onnx_nodes_have_left_over_is_refused(body, opset, message):
    with pytest.raises(fxnn.FxnnError, match=message):
        onnx_model(body, opset)


def test_an_onnx_attribute_at_its_default_is_accepted():
    assert onnx_model("y = ArgMax<axis=1, select_last_index=0>(x)").predict(X).tolist() == [[1]]


@pytest.mark.parametrize("kind", sorted(tflite_reader.LOWERINGS))
def test_every_tflite_operator_refuses_an_option_that_it_does_not_know(kind, tmp_path):
    with pytest.raises(fxnn.FxnnError, match=rf"'{kind.lower()}_0' \({kind}\): Radius=2 is not supported"):
        tflite_model(tmp_path, kind, "LocalResponseNormalization", radius=2)


def test_a_further_tflite_operand_is_refused(tmp_path):
    with pytest.raises(fxnn.FxnnError, match=r"\(RELU\): its input 2 is not supported"):
        tflite_model(tmp_path, "RELU", operands=2)


def test_an_option_of_a_later_tflite_schema_is_refused(tmp_path):
    """The options of SOFTMAX have one field. Here the table of CONCATENATION, with its second, stands in for them."""
    graph = written_tflite.Graph()
    graph.operator("SOFTMAX", [graph.input((1, 2))], graph.tensor((1, 2)), "Concatenation", fusedActivationFunction=1)
    graph.graph.operators[0].builtinOptionsType = written_tflite.schema.BuiltinOptions.SoftmaxOptions
    with pytest.raises(fxnn.FxnnError, match=r"\(SOFTMAX\): option_2='set' is not supported"):
        fxnn.load_model(graph.saved(tmp_path))


@pytest.mark.parametrize("kind", sorted(keras_layers.LOWERINGS))
def test_every_keras_layer_refuses_an_unknown_option_even_at_zero(kind, tmp_path):
    with pytest.raises(fxnn.FxnnError, match=rf"'layer0' \({kind}\): novelty=0 is not supported"):
        model_of(tmp_path, (2,), layer(kind, [0], novelty=0))


def test_the_options_of_keras_that_fxnn_does_not_know_are_off_by_default(keras):
    """The reader relies on that, since it has no Keras to ask."""
    classes = {kind: getattr(keras.layers, kind, None) for kind in keras_layers.LOWERINGS}
    assert sum(map(bool, classes.values())) > 50
    for kind, keras_class in classes.items():
        for method in (keras_class.__init__, keras_class.call) if keras_class else ():
            parameters = inspect.signature(method).parameters.values()
            defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
            keras_layers.LOWERINGS[kind].check(keras_options(defaults))


def wrapped(kind, **config):
    return {"class_name": kind, "config": config}


RNN_WEIGHTS = (np.ones((2, 1)), np.ones((1, 1)), np.ones(1))


@pytest.mark.parametrize(
    "culprit",
    [
        layer("Bidirectional", *RNN_WEIGHTS * 2, layer=wrapped("SimpleRNN", units=1, novelty=0)),
        layer("RNN", *RNN_WEIGHTS, cell=wrapped("SimpleRNNCell", units=1, novelty=0)),
        layer("TimeDistributed", layer=wrapped("Flatten"), novelty=0),
        layer("TimeDistributed", layer=wrapped("Flatten", novelty=0)),
        layer("TimeDistributed", layer=wrapped("GlobalMaxPooling1D", novelty=0)),
        dense(np.eye(2), activation=wrapped("ReLU", novelty=0)),
        layer("QActivation", activation="quantized_relu(4)", novelty=0),
        layer("QActivation", activation="binary(novelty=0)"),
        layer("QDense", np.eye(2), units=2, use_bias=False, novelty_quantizer="binary"),
    ],
)
def test_options_inside_keras_wrappers_and_quantizers_are_checked(culprit, tmp_path):
    with pytest.raises(fxnn.FxnnError, match=r"'layer0'.*novelty\w*=.* is not supported"):
        model_of(tmp_path, (3, 2), culprit)

"""A TFLite file's states, scales and signature, and where tflite-micro departs from the file."""

import warnings

import numpy as np
import pytest
from random_tflite import converted, micro_results, random_codes
from support import assert_same, quantize

import fxnn

pytest.importorskip("tflite_micro")
written_tflite = pytest.importorskip("written_tflite")
Graph = written_tflite.Graph

GRID, OTHER_GRID = (0.05, -9), (0.03, 7)
CODES = np.arange(-128, 128).astype(np.int8).reshape(-1, 2, 2, 4)
SHAPE = (1, 2, 2, 4)


def loaded(folder, content):
    """The model, and the notes on it."""
    (folder / "model.tflite").write_bytes(content)
    with warnings.catch_warnings(record=True, action="always", category=fxnn.FxnnWarning) as caught:
        model = fxnn.load_model(folder / "model.tflite")
    return model, [each.message.diagnostic for each in caught if each.category is fxnn.FxnnWarning]


def lstm(graph, x, hidden, cell, grid=None):
    """It is in int8 if its result has a grid."""
    random = np.random.default_rng(0)

    def constant(shape):
        if not grid:
            return graph.constant(np.float32(random.normal(size=shape)))
        return graph.constant(random.integers(-99, 99, shape, np.int8 if len(shape) == 2 else np.int32), (0.01, 0))

    shapes = [(2, 2)] * 8 + [None] * 3 + [(2,)] * 4 + [None] * 2
    operands = [x, *(constant(shape) if shape else -1 for shape in shapes), hidden, cell, -1, -1, -1, -1]
    options = {"fusedActivationFunction": 4, "cellClip": 10.0}
    kind = "UNIDIRECTIONAL_SEQUENCE_LSTM"
    return graph.operator(kind, operands, graph.tensor((1, 3, 2), grid), "UnidirectionalSequenceLSTM", **options)


def int8_lstm(graph, hidden, grid):
    cell = graph.tensor((1, 2), (2.0**-11, 0), isVariable=True, type=written_tflite.schema.TensorType.INT16)
    lstm(graph, graph.input((1, 3, 2), GRID), hidden, cell, grid)


@pytest.mark.long
def test_an_lstm_starts_from_the_state_that_the_model_computes(tmp_path):
    keras = pytest.importorskip("tf_keras")
    keras.utils.set_random_seed(0)
    x, layers = keras.Input((4, 3), batch_size=1), keras.layers
    states = [layers.Dense(2)(layers.Flatten()(x)) for _ in range(2)]
    theirs = keras.Model(x, layers.LSTM(2, return_sequences=True)(x, initial_state=states))
    samples = np.random.default_rng(0).normal(size=(5, 1, 4, 3)).astype(np.float32)
    model, _ = loaded(tmp_path, converted(theirs, kind="float32"))
    assert np.abs(model.predict(samples[:, 0]) - np.concatenate([theirs(each) for each in samples])).max() < 1e-5


def test_an_lstm_starts_from_a_constant_state(tmp_path):
    """The oracle is the same LSTM with its states as inputs."""
    states, x = np.float32([[[0.5, -0.25]], [[30, -1]]]), np.ones((1, 3, 2), np.float32)
    fixed, fed = Graph(), Graph()
    lstm(fixed, fixed.input((1, 3, 2)), *map(fixed.constant, states))
    lstm(fed, fed.input((1, 3, 2)), fed.input((1, 2)), fed.input((1, 2)))
    results = fxnn.load_model(fixed.saved(tmp_path)).predict(x)
    model = fxnn.load_model(fed.saved(tmp_path))
    assert np.abs(results - model.predict([x, *states])).max() < 1e-6
    assert np.abs(results - model.predict([x, *0 * states])).max() > 0.1


@pytest.mark.parametrize("kind", ["MINIMUM", "MAXIMUM"])
def test_a_limit_must_have_the_scale_of_its_input(kind, tmp_path):
    alike, unlike = Graph(), Graph()
    for graph, grid in ((alike, GRID), (unlike, OTHER_GRID)):
        graph.operator(kind, [graph.input(SHAPE, GRID), graph.constant(np.int8([20]), grid)], graph.tensor(SHAPE, GRID))
    assert_same(fxnn.quantize(alike.saved(tmp_path)).run(CODES), alike.reference_results(CODES))
    with pytest.raises(fxnn.FxnnError, match=rf"\({kind}\): its limit has another scale"):
        fxnn.load_model(unlike.saved(tmp_path))


def _shared_state(graph):
    states = [graph.tensor((1, 2), isVariable=True) for _ in range(2)]
    lstm(graph, lstm(graph, graph.input((1, 3, 2)), *states), *states)


def _bias_in_another_file(graph):
    operands = [graph.input((1, 2)), graph.constant(np.eye(2, dtype=np.float32)), graph.tensor((2,), externalBuffer=1)]
    graph.operator("FULLY_CONNECTED", operands, graph.tensor((1, 2)), "FullyConnected")


def _open_length(graph):
    graph.operator("RELU", [graph.input((1, 1, 2), shapeSignature=[1, -1, 2])], graph.tensor((1, 1, 2)))


def _tiled_batch(graph):
    graph.operator("TILE", [graph.input((2, 2)), graph.constant(np.int32([3, 1]))], graph.tensor((6, 2)))


def _diagonal_lstm(graph):
    lstm(graph, graph.input((1, 3, 2)), *(graph.tensor((1, 2), isVariable=True) for _ in range(2)))
    graph.graph.operators[0].builtinOptions.diagonalRecurrentTensors = True


def _custom_quantization(graph):
    result = graph.operator("RELU", [graph.input(SHAPE, GRID)], graph.tensor(SHAPE, GRID))
    quantization = graph.graph.tensors[result].quantization
    quantization.detailsType, quantization.details = 1, written_tflite.schema.CustomQuantizationT()


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (_shared_state, "state 'tensor0' of an earlier layer"),
        (_bias_in_another_file, "'tensor2' is neither stored in the file nor computed"),
        (lambda graph: int8_lstm(graph, graph.input((1, 2), GRID), GRID), "int8 LSTM with an initial state"),
        (_open_length, "fixed lengths"),
        (_tiled_batch, "batch axis"),
        (_diagonal_lstm, "DiagonalRecurrentTensors=True"),
        (_custom_quantization, "in a custom way"),
    ],
)
def test_refusals(write, message, tmp_path):
    write(graph := Graph())
    with pytest.raises(fxnn.FxnnError, match=message):
        fxnn.load_model(graph.saved(tmp_path))


@pytest.mark.parametrize(("write", "is_advised"), [(_tiled_batch, True), (_bias_in_another_file, False)])
def test_a_fixed_batch_is_advised_only_where_the_batch_is_at_fault(write, is_advised, tmp_path):
    write(graph := Graph())
    graph.graph.tensors[2].name = "batch_normalization/beta"
    with pytest.raises(fxnn.FxnnError) as caught:
        fxnn.load_model(graph.saved(tmp_path))
    assert ("batch_size=1" in str(caught.value)) == is_advised


@pytest.mark.parametrize(
    ("kind", "grid", "departs"),
    [("RELU6", OTHER_GRID, True), ("RELU6", GRID, False), ("TANH", (0.01, 0), True), ("TANH", (1 / 128, 0), False)],
)
def test_a_note_tells_when_tflite_micro_departs_from_litert(kind, grid, departs, tmp_path):
    graph = Graph()
    graph.operator(kind, [graph.input(SHAPE, GRID)], graph.tensor(SHAPE, grid))
    model, notes = loaded(tmp_path, graph.content())
    results = fxnn.quantize(model).run(CODES)
    assert_same(results, graph.reference_results(CODES))
    assert (results != micro_results(graph.content(), CODES)).any() == departs
    assert [(each.code, each.layer) for each in notes] == [("tflite-micro-departs", f"{kind.lower()}_0")] * departs


@pytest.mark.parametrize("zero_point", [0, 2])
def test_a_note_tells_when_tflite_micro_ignores_the_zero_point_of_weights(zero_point, tmp_path):
    graph, weights = Graph(), np.int8([3, -1, 4, 0]).reshape(1, 1, 1, 4)
    operands = [
        graph.input(SHAPE, GRID),
        graph.constant(weights, (0.1, zero_point)),
        graph.constant(np.int32([0]), GRID),
    ]
    graph.graph.tensors[operands[2]].quantization.zeroPoint = [0]
    graph.operator("CONV_2D", operands, graph.tensor((1, 2, 2, 1), GRID), "Conv2D", strideH=1, strideW=1)
    model, notes = loaded(tmp_path, graph.content())
    results = fxnn.quantize(model).run(CODES)
    assert np.abs(results[..., 0] + 9 - (CODES + 9.0) @ (weights.ravel() - zero_point) / 10).max() < 0.75
    assert (results != micro_results(graph.content(), CODES)).any() == bool(zero_point) == bool(notes)


def test_a_note_tells_when_the_state_of_an_lstm_has_another_scale_than_its_result(tmp_path):
    """So it is after a Bidirectional layer. The oracle is tflite-micro with one scale for both."""
    alike, unlike, grid = Graph(), Graph(), (1 / 128, 0)
    for graph, of_state in ((alike, grid), (unlike, (1 / 200, 9))):
        int8_lstm(graph, graph.tensor((1, 2), of_state, isVariable=True), grid)
    codes = random_codes((3, 2), 0)
    expected = micro_results(alike.content(), codes)
    model, notes = loaded(tmp_path, unlike.content())
    assert_same(fxnn.quantize(model).run(codes), expected)
    assert np.abs(micro_results(unlike.content(), codes) - np.int64(expected)).max() > 10
    assert [each.code for each in notes] == ["tflite-micro-departs"] and not loaded(tmp_path, alike.content())[1]


def test_a_note_tells_when_a_reversal_changes_the_scale(tmp_path):
    """So the converter writes an unrolled Bidirectional layer."""
    graph = Graph()
    graph.operator(
        "REVERSE_V2", [graph.input(SHAPE, GRID), graph.constant(np.int32([1]))], graph.tensor(SHAPE, (0.1, 0))
    )
    model, (note,) = loaded(tmp_path, graph.content())
    assert np.abs(fxnn.quantize(model).run(CODES) - (CODES[:, ::-1] + 9.0) / 2).max() <= 0.5
    assert note.code == "tflite-micro-departs"
    assert_same(micro_results(graph.content(), CODES), CODES[:, ::-1])


def test_a_note_names_the_signature_that_is_read(tmp_path):
    graph, schema = Graph(), written_tflite.schema
    x = graph.input((1, 2))
    y = graph.operator("RELU", [x], graph.tensor((1, 2)))
    ports = {"inputs": [schema.TensorMapT("level", x)], "outputs": [schema.TensorMapT("above", y)]}
    graph.model.subgraphs.append(schema.SubGraphT())
    graph.model.signatureDefs = [
        schema.SignatureDefT(signatureKey="train", subgraphIndex=1),
        schema.SignatureDefT(signatureKey="infer", **ports),
    ]
    model, (note,) = loaded(tmp_path, graph.content())
    assert note.code == "tflite-signatures" and "'infer'" in note.cause
    assert model.inputs[0].name == "level" and model.predict([[-1, 2]]).tolist() == [[0, 2]]


def branches(keras, names):
    """Output n is n + 1 times the difference of the inputs, plus n."""
    inputs = [keras.Input((2,), batch_size=1, name=name) for name in ("in_2", "in_10")]
    difference = keras.layers.Subtract()(inputs)
    return inputs, [keras.layers.Rescaling(n + 2, n + 1, name=name)(difference) for n, name in enumerate(names)]


def assert_in_order(model, count):
    x = [np.float32([[5, 7]]), np.float32([[1, 2]])]
    assert [layer.name for layer in model.inputs] == ["in_2", "in_10"]
    expected = [[[4 * (n + 2) + n + 1, 5 * (n + 2) + n + 1]] for n in range(count)]
    assert [each.tolist() for each in model.predict(x)] == expected


def test_a_list_of_outputs_keeps_its_order_past_ten(keras, tmp_path):
    names = [f"head_{n}" for n in range(12)]
    model, notes = loaded(tmp_path, converted(keras.Model(*branches(keras, names)), kind="float32"))
    assert_in_order(model, 12)
    is_numbered = keras.__name__ == "keras"  # Keras 2 gives the names of its layers, and Keras 3 only numbers.
    assert list(model.outputs) == ([f"output_{n}" for n in range(12)] if is_numbered else names)
    assert [each.code for each in notes] == ["tflite-order-of-inputs", "tflite-order-of-outputs"][: 2 - is_numbered]


def test_named_outputs_come_in_the_order_of_their_names(keras, tmp_path):
    inputs, (age, size) = branches(keras, ["age", "size"])
    model, notes = loaded(tmp_path, converted(keras.Model(inputs, {"size": size, "age": age}), kind="float32"))
    assert_in_order(model, 2)
    assert model.outputs == ("age", "size") and "'age', 'size'" in notes[-1].cause
    with warnings.catch_warnings(action="ignore"):
        cut = fxnn.load_model(tmp_path / "model.tflite", outputs="size")
    assert cut.predict([np.ones((1, 2)), np.zeros((1, 2))]).tolist() == [[5, 5]]
    x = list(np.random.default_rng(0).normal(size=(2, 20, 2)))
    for name in ("age", model.by_name["age"].owner):
        network = quantize(model, x, config={"layers": {name: {"activations": 5}}})
        assert [each.width for each in network.output_formats] == [5, 16]

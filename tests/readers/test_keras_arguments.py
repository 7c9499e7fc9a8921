"""What a Keras layer is called with besides its input."""

import numpy as np
import pytest
from random_keras import assert_matches, random_inputs, saved_forms

import fxnn
from fxnn.readers.keras import custom

MASK = np.array([[1, 0, 1], [1, 1, 0], [0, 1, 1]], bool)


def test_a_constant_attention_mask(keras, tmp_path):
    keras.utils.set_random_seed(0)
    x = keras.Input((3, 4))
    by_head = pytest.importorskip("tensorflow").constant(np.stack([MASK, MASK.T])[None])
    calls = [(MASK[None], False), (MASK, True), (by_head, False)]
    attention = keras.layers.MultiHeadAttention
    outputs = [attention(2, 3)(x, x, attention_mask=mask, use_causal_mask=is_causal) for mask, is_causal in calls]
    model = keras.Model(x, outputs)
    assert_matches(model, saved_forms(model, tmp_path), random_inputs(model, 0))


def test_other_constant_masks(tmp_path):
    keras = pytest.importorskip("keras")
    x, layers = keras.Input((3, 3)), keras.layers
    queries, keys = keras.ops.array(MASK[:1]), keras.ops.array(MASK[1:2])
    outputs = [
        layers.Softmax(axis=1)(x, mask=MASK[None]),
        layers.Attention()([x, x], mask=[queries, keys]),
        layers.MultiHeadAttention(2, 3)(x, x, value_mask=keys, use_causal_mask=True),
    ]
    model = keras.Model(x, outputs)
    assert_matches(model, saved_forms(model, tmp_path), random_inputs(model, 0))


@pytest.mark.parametrize(
    "use",
    [
        lambda L, x, mask: L.GRU(3, name="culprit")(x, None, mask),
        lambda L, x, mask: L.GRU(3, name="culprit")(x, mask, mask),
        lambda L, x, mask: L.LSTM(3, name="culprit")(x, [mask, mask], mask),
    ],
)
def test_a_mask_given_by_position_is_not_taken_for_a_state(use):
    keras = pytest.importorskip("keras")
    x, mask = keras.Input((3, 4)), keras.Input((3,))
    with pytest.raises(fxnn.FxnnError, match=r"'culprit'.*masks are not supported"):
        fxnn.load_model(keras.Model([x, mask], use(keras.layers, x, mask)))


def test_a_state_given_by_position():
    keras = pytest.importorskip("keras")
    x, state = keras.Input((3, 4)), keras.Input((3,))
    model = keras.Model([x, state], keras.layers.GRU(3)(x, state, None))
    assert_matches(model, [model], random_inputs(model, 0))


def test_a_mask_for_a_nested_model_is_refused(keras):
    x, mask = keras.Input((3, 4)), keras.Input((3,), dtype="bool")
    inner = keras.Sequential([keras.Input((3, 4)), keras.layers.GlobalAveragePooling1D()], name="culprit")
    with pytest.raises(fxnn.FxnnError, match=r"'culprit'.*masks are not supported"):
        fxnn.load_model(keras.Model([x, mask], inner(x, mask=mask)))


def test_a_nested_model_with_named_inputs_and_no_mask(keras):
    starts = {name: keras.Input((3,), name=name) for name in "ab"}
    inner = keras.Model(starts, keras.layers.Subtract()([starts["a"], starts["b"]]))
    x = keras.Input((3,))
    model = keras.Model(x, inner({"a": x, "b": keras.layers.ReLU()(x)}, training=False))
    assert fxnn.load_model(model).predict([[-1, 2, -3]]).tolist() == [[-1, 0, -3]]


def test_a_maximum_that_starts_from_zero_is_refused():
    keras = pytest.importorskip("keras")
    x = keras.Input((3, 4))
    with pytest.raises(fxnn.FxnnError, match=r"\(Max\): initial=0 is not supported"):
        fxnn.load_model(keras.Model(x, keras.ops.max(x, 1, initial=0)))


def test_a_registered_lowering_must_read_the_arguments_of_its_call(keras, monkeypatch):
    class Times(keras.layers.Layer):
        def call(self, x, factor=1.0):
            return x * factor

    monkeypatch.setattr(custom, "_REGISTERED", {})
    x = keras.Input((2,))
    model = keras.Model(x, Times(name="culprit")(x, factor=3.0))
    fxnn.register_layer("Times")(lambda layer, x: layer.apply("Rescaling", x, scale=1))
    with pytest.raises(fxnn.FxnnError, match=r"'culprit'.*factor=.*layer.arguments"):
        fxnn.load_model(model)
    fxnn.register_layer("Times")(lambda layer, x: layer.apply("Rescaling", x, scale=layer.arguments["factor"]))
    assert fxnn.load_model(model).predict([[1, -2]]).tolist() == [[3, -6]]

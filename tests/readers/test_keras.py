"""Our float results against those of Keras 3 and Keras 2 themselves."""

import numpy as np
import pytest
from random_keras import Maker, assert_matches, random_inputs, saved_forms
from support import as_list, quantize

import fxnn
from fxnn.readers.keras.lowerings import CURVES, LOWERINGS, RECTIFIERS, SYNONYMS, TRAINING_ONLY

# The others are tried in test_sequence_layers.py and in tests/sound.
_ELSEWHERE = {"EinsumDense", "MelSpectrogram", "STFTSpectrogram"}
KINDS = sorted({kind for kind, each in LOWERINGS.items() if ".sequences." not in each.function.__module__} - _ELSEWHERE)


@pytest.mark.parametrize("round", range(2))
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.long_after(10)
def test_random_models_in_every_container(keras, kind, round, tmp_path):
    if not hasattr(keras.layers, kind):
        keras = pytest.importorskip("tf_keras")
    seed = 2 * KINDS.index(kind) + round
    # On a CPU, only Keras 3 runs channels first.
    model = Maker(keras, seed, round == 1 and keras.__name__ == "keras" and "Transpose" not in kind).model(kind)
    x = random_inputs(model, seed)
    ours, expected = assert_matches(model, saved_forms(model, tmp_path, saved_model=round == 0), x)
    network = quantize(ours, x, bits=24, config={"model": {"table_size": 65536}})
    for mine, theirs in zip(as_list(network.predict(x)), expected, strict=True):
        assert np.abs(mine - theirs).max() <= 3e-3 * max(np.ptp(theirs), 1)


def test_every_activation(keras):
    names = [name for name in (*CURVES, *RECTIFIERS, *SYNONYMS, "log_softmax") if hasattr(keras.activations, name)]
    x = np.linspace(-9, 9, 2001, dtype=np.float32)[None]
    start = keras.Input((x.size,))
    model = keras.Model(start, [keras.layers.Activation(name)(start) for name in names])
    assert_matches(model, [model], x)
    not_elementwise = {"softmax", "sparsemax", "glu", "threshold", "linear"}
    public = {name for name in dir(keras.activations) if not name.startswith("_")}
    assert public - {"get", "serialize", "deserialize"} - not_elementwise <= set(names)


def test_training_only_layers_vanish(keras):
    arguments = {"ActivityRegularization": (), "Identity": (), "RandomFlip": (), "RandomGrayscale": (0.9,)}
    arguments |= {"RandomTranslation": (0.2, 0.2), "RandomHue": (0.3, (0, 1)), "RandomPosterization": (2,)}
    arguments |= dict.fromkeys(["RandomColorJitter", "RandomErasing", "RandomGaussianBlur", "RandomPerspective"], ())
    kinds = [kind for kind in TRAINING_ONLY if hasattr(keras.layers, kind) and kind[-2:] not in ("1D", "3D")]
    layers = [getattr(keras.layers, kind)(*arguments.get(kind, (0.3,))) for kind in kinds]
    model = keras.Sequential([keras.Input((6, 6, 3)), *layers, keras.layers.Dense(2)])
    x = random_inputs(model, 0)
    ours = fxnn.load_model(model)
    assert len(ours.layers) == 2
    assert np.allclose(ours.predict(x), model(x, training=False), atol=1e-5)


def test_layer_as_activation_and_dict_inputs(keras, tmp_path):
    inputs = {"b": keras.Input((3,), name="b"), "a": keras.Input((4,), name="a")}
    joined = keras.layers.Concatenate()([inputs["b"], inputs["a"]])
    model = keras.Model(inputs, keras.layers.Dense(5, activation=keras.layers.LeakyReLU(0.1))(joined))
    x = random_inputs(model, 0)
    for source in saved_forms(model, tmp_path):
        assert np.allclose(fxnn.load_model(source).predict(x), model(dict(zip("ab", x))), atol=1e-5)


def test_nested_models_called_more_than_once(keras, tmp_path):
    def block(*names):
        inputs = [keras.Input((3,), name=name) for name in names]
        joined = keras.layers.Concatenate()(inputs) if len(inputs) > 1 else inputs[0]
        return keras.Model(inputs if len(inputs) > 1 else inputs[0], keras.layers.Dense(3)(joined))

    a, b, one, two = keras.Input((3,)), keras.Input((3,)), block("i"), block("z", "y")
    first, second = one(a), one(b)
    outputs = [first, keras.layers.Subtract()([first, second]), one(second), two({"y": a, "z": b})]
    model = keras.Model([a, b], outputs)
    assert_matches(model, saved_forms(model, tmp_path), [x := random_inputs(model, 0)[0], x[::-1]])


def test_everything_unsupported_is_listed_at_once(keras, tmp_path):
    class Twice(keras.layers.Layer):
        def call(self, x):
            return 2 * x

    start = keras.Input((4, 4))
    x = keras.layers.UnitNormalization(name="unit")(start)
    x = keras.layers.AdditiveAttention(name="attend")([x, x])
    x = Twice(name="twice")(keras.layers.Lambda(lambda x: x + 1, name="plus")(x))
    x = keras.layers.Dropout(0.5, name="noisy")(keras.layers.Dense(4, name="fine")(x), training=True)
    x = keras.layers.UpSampling2D(interpolation="bilinear", name="smooth")(keras.layers.Reshape((2, 2, 4))(x))
    for source in saved_forms(keras.Model(start, x), tmp_path):
        with pytest.raises(fxnn.FxnnError) as error:
            fxnn.load_model(source)
        message = str(error.value)
        assert all(word in message for word in ("'unit'", "'attend'", "'plus'", "'twice'", "training=True", "bilinear"))
        assert "'fine'" not in message


def test_registered_lowering(keras, tmp_path, monkeypatch):
    monkeypatch.setattr("fxnn.readers.keras.custom._REGISTERED", {})

    class Mix(keras.layers.Layer):
        def build(self, shape):
            self.matrix = self.add_weight(name="matrix", shape=(shape[-1], 3), initializer="random_normal")

        def call(self, x):
            return (x @ self.matrix) ** 2

    @fxnn.register_layer("Mix")
    def lower(layer, x):
        x = layer.apply("Dense", x, weights=layer.weights, units=3, use_bias=False)
        return layer.table(x, np.square, -2, 2)

    model = keras.Sequential([keras.Input((4,)), Mix(), keras.layers.Dense(2)])
    x = random_inputs(model, 0)
    ours, (expected,) = assert_matches(model, saved_forms(model, tmp_path), x)
    quantize(ours, x, bits=16).save(tmp_path / "net.fxnn")
    assert np.abs(fxnn.load(tmp_path / "net.fxnn").predict(x) - expected).max() < 0.01 * np.ptp(expected)

"""Keras models that take one step in each call, against Keras's own stateful calls."""

import numpy as np
import pytest
from simulation import proven
from support import assert_same, quantize

keras = pytest.importorskip("keras")
pytestmark = pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")
L = keras.layers
MODELS = {
    "stacked": ((1, 2), lambda: [L.GRU(4, stateful=True), L.Dense(3), L.RepeatVector(1), L.LSTM(2, stateful=True)]),
    "vector": ((3,), lambda: [L.Dense(3), L.Reshape((1, 3)), L.GRU(4, stateful=True), L.Dense(1)]),
    "spectrum": ((8, 2), lambda: [L.Conv1D(2, 3, padding="same"), L.Reshape((1, 16)), L.GRU(4, stateful=True)]),
    "partly stateful": ((1, 2), lambda: [L.GRU(3, stateful=True, return_sequences=True), L.LSTM(2)]),
    # Keras pads each call anew, so the convolution remembers nothing.
    "causal": ((1, 2), lambda: [L.Conv1D(3, 2, padding="causal"), L.SimpleRNN(4, stateful=True)]),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.long_after(1)
def test_each_sample_is_a_step(name, tmp_path):
    keras.utils.set_random_seed(0)
    shape, layers = MODELS[name]
    model = keras.Sequential([keras.Input(shape, batch_size=1), *layers()])
    x = np.random.default_rng(0).normal(size=(60, *shape)).astype(np.float32)
    network, signal = quantize(model, x, 14), x[:, 0] if shape[0] == 1 else x
    expected = np.concatenate([model(sample[None]) for sample in x])
    assert np.abs(network.stream().predict(signal) - expected).max() < 0.01
    assert_same(network.stream().predict(signal), network.stream("numpy").predict(signal))
    proven(network, tmp_path)

"""Saves one small model in each format of the Keras that is installed, for tests/samples/keras_releases.zip."""

import sys
from pathlib import Path

import keras
import numpy as np

layers = keras.layers
keras.utils.set_random_seed(0)
start = keras.Input((6, 2))
inner = keras.Sequential([layers.Dense(3), layers.Dense(2, "tanh")])
x = layers.Conv1D(3, 2, activation="relu")(layers.Conv1D(2, 2)(start))
x = layers.BatchNormalization(gamma_initializer="glorot_normal")(inner(x))
x = layers.GRU(2)(layers.MultiHeadAttention(1, 2)(x, x) + x)
model = keras.Model(start, layers.Dense(2)(layers.Dense(4)(-x[:, ::-1])))

folder = Path(sys.argv[1], ".".join(keras.__version__.split(".")[:2]))
folder.mkdir(parents=True)
model.save(folder / "whole.keras", **({"save_format": "keras_v3"} if folder.name == "2.12" else {}))
if folder.name not in ("3.0", "3.1", "3.2"):  # Those fail on a nested model.
    model.save(folder / "whole.h5")
model.save_weights(str(folder / "split.weights.h5"))
(folder / "split.json").write_text(model.to_json())
samples = np.random.default_rng(0).normal(size=(4, 6, 2)).astype(np.float32)
np.savez(folder / "expected.npz", x=samples, y=model(samples))

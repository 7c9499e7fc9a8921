"""Makes the demo's model and test set: `python -m fxnn.demo.train`. Needs TensorFlow and scikit-learn."""

import keras
import numpy as np
from sklearn.datasets import load_digits

from fxnn.demo import DATA, MODEL

TEST_SAMPLES = 800


def main() -> None:
    keras.utils.set_random_seed(0)
    images, labels = load_digits(return_X_y=True)
    test, train = np.split(np.random.default_rng(0).permutation(len(labels)), [TEST_SAMPLES])
    layers = [
        keras.Input((64,), name="pixels"),
        keras.layers.Dense(32, activation="relu", name="hidden"),
        keras.layers.Dense(10, activation="softmax", name="digit"),
    ]
    model = keras.Sequential(layers, name="digits")
    trainer = keras.Sequential([model])  # Keeps the optimizer's state out of the saved file.
    trainer.compile(keras.optimizers.AdamW(3e-3, weight_decay=0.05), "sparse_categorical_crossentropy")
    trainer.fit(images[train] / 16, labels[train], epochs=100, verbose=0)
    model.save(MODEL)
    np.savez_compressed(DATA, x=images[test].astype(np.uint8), y=labels[test].astype(np.uint8))


if __name__ == "__main__":
    main()

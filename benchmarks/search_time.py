"""The seconds that a search takes on one thread, for seeded random dense networks of 5, 10 and 20 layers."""

import time
import warnings

import keras
import numpy as np
from common import spread
from threadpoolctl import threadpool_limits

import fxnn

SEEDS, WIDTH = (0, 1, 2), 64


def searched(layers: int, seed: int) -> tuple[float, float]:
    """The seconds, and the parameter bits as a share of those of the best uniform width."""
    keras.utils.set_random_seed(seed)
    hidden = (keras.layers.Dense(WIDTH, "relu", kernel_initializer="he_normal") for _ in range(layers - 1))
    model = fxnn.load_model(keras.Sequential([keras.Input((WIDTH,)), *hidden, keras.layers.Dense(10, "softmax")]))
    x = np.random.default_rng(seed).normal(size=(4000, WIDTH)).astype(np.float32)
    start = time.perf_counter()
    found = fxnn.search(model, x, max_loss=5, seed=seed, threads=1)
    return time.perf_counter() - start, found.parameter_bits / found.uniform_parameter_bits


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        searched(2, 0)  # The first search also imports its modules.
        for count in (5, 10, 20):
            seconds, shares = zip(*(searched(count, each) for each in SEEDS))
            print(
                f"{count} layers: {spread(seconds, '.2f')} s; {spread(shares, '.0%')} of the uniform bits", flush=True
            )

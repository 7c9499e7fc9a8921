"""Parameters a second written to .mem, at growing sizes."""

import tempfile
from functools import partial

import numpy as np
from common import best_times

import fxnn
from fxnn.model.building.builder import Builder
from fxnn.model.operations import Linear


def dense_network(inputs: int, neurons: int) -> fxnn.Network:
    builder = Builder()
    builder.origin = ("dense", "Dense")
    kernel = np.random.default_rng(0).uniform(-0.9, 0.9, (inputs, neurons)).astype(np.float32)
    result = builder.linear(builder.input((inputs,)), Linear(kernel, None, neurons))
    return fxnn.quantize(builder.model("model", [result], ()), precision="s8/7")


if __name__ == "__main__":
    for millions in (1, 4, 16, 64):
        with tempfile.TemporaryDirectory() as folder:
            (seconds,) = best_times(partial(fxnn.export, dense_network(1000, 1000 * millions), folder, "mem"), rounds=3)
        print(f"{millions} million 8-bit weights: {seconds:.3f} s, {millions / seconds:.0f} million a second")

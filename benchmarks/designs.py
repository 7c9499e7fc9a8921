"""The designs that the hardware benchmarks share."""

from typing import Any

import numpy as np
from common import SHARED, entry, load, model_path

import fxnn
from fxnn._support.geometry import Window
from fxnn.hardware.figures import Estimate
from fxnn.model import operations as ops
from fxnn.model.activations import Rectifier
from fxnn.model.building.builder import Builder, Value
from fxnn.vhdl_gen.tools.synthesis import Synthesis


def random_model(seed: int) -> fxnn.Model:
    """A padded convolution, a residual block or two branches, a strided convolution, pooling and a classifier."""
    random, builder = np.random.default_rng(seed), Builder()

    def linear(name: str, x: Value, channels: int, size: int = 0, stride: int = 1, relu: bool = True) -> Value:
        builder.origin = (name, "Conv2D" if size else "Dense")
        window = Window.with_mode("same", x.shape[:-1], (size, size), (stride, stride), (1, 1)) if size else None
        shape = (*([size, size] if size else []), x.shape[-1], channels)
        kernel = (random.normal(size=shape) / np.sqrt(np.prod(shape[:-1]))).astype(np.float32)
        bias = random.normal(0, 0.1, channels).astype(np.float32)
        result = builder.linear(x, ops.Linear(kernel, bias, channels, window))
        return builder.activation(result, Rectifier()) if relu else result

    builder.origin = ("image", "InputLayer")
    x = builder.input((*random.integers(9, 21, 2).tolist(), int(random.integers(1, 4))))
    x = linear("stem", x, int(random.integers(3, 9)), int(random.choice([3, 5])), int(random.integers(1, 3)))
    branch = linear("branch", x, x.shape[-1], 3)
    builder.origin = ("merge", "Merge")
    x = builder.merge([x, branch], ops.Sum((1, 1))) if seed % 2 else builder.concatenate([x, branch], 2)
    x = linear("strided", x, int(random.integers(4, 13)), 3, 2)
    builder.origin = ("pool", "Pool")
    x = builder.pool(x, Window.with_mode("same", x.shape[:-1], (2, 2), (2, 2), (1, 1)), True)
    x = builder.global_pool(x, False, False) if random.random() < 0.5 else builder.reshape(x, (-1,))
    x = linear("classes", x, int(random.integers(3, 11)), relu=False)
    return builder.model(f"random{seed}", [builder.softmax(x, 0)], ())


def network_of(name: str, bits: int, **settings: Any) -> fxnn.Network:
    """`name` is a shared model's, or `random` and a seed."""
    if name.startswith("random"):
        model = random_model(int(name.removeprefix("random")))
        x = np.random.default_rng(0).normal(size=(100, *model.input_shapes[0]))
    elif entry(name).get("dataset"):
        model, x, _ = load(name)
    else:
        model, x = fxnn.load_model(model_path(name)), np.load(SHARED / "models" / name / "reference.npz")["x"]
    return fxnn.quantize(model, x[:250], bits, config={"model": settings})


def cells_beside(found: Synthesis, estimate: Estimate) -> str:
    """Yosys's counts, each with its estimate in brackets."""
    return ", ".join(
        f"{key} {getattr(found, key):g} ({getattr(estimate, key):g})" for key in ("lut", "ff", "dsp", "bram")
    )

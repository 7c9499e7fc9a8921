"""Saves seeded random QKeras models, each with inputs and QKeras's outputs: random_qkeras.py FOLDER FIRST LAST.

It is a program of its own, since QKeras needs Keras 2 in place of Keras 3.
"""

import os
import sys
from pathlib import Path

import numpy as np

KERNELS = (
    "quantized_bits(4)",
    "quantized_bits(6, 1, alpha=1)",
    "quantized_bits(5, 0, 1, alpha=0.5)",
    "quantized_bits(3, 0, alpha='auto')",
    "quantized_bits(4, 0, keep_negative=False, alpha=1)",
    "quantized_bits(1, alpha=1)",
    "binary(alpha=1)",
    "binary",
    "binary(use_01=True, alpha='auto')",
    "stochastic_binary",
    "ternary",
    "ternary(alpha=1, threshold=0.2)",
    "ternary(alpha='auto')",
    "stochastic_ternary",
    "quantized_po2(4)",
    "quantized_po2(4, 1)",
    "quantized_po2(4, log2_rounding='floor')",
    "quantized_po2(3, quadratic_approximation=True)",
)
BIASES = ("quantized_bits(6)", "quantized_bits(8, 2, 1)", "quantized_po2(4, 1)", "ternary(alpha=1)", None)
ACTIVATIONS = (
    "quantized_relu(4, 1)",
    "quantized_relu(6, 2)",
    "quantized_relu(1)",
    "quantized_relu(5, 2, negative_slope=0.25)",
    "quantized_relu(4, 2, negative_slope=0.125)",
    "quantized_relu(6, 3, relu_upper_bound=3, is_quantized_clip=False)",
    "quantized_bits(6, 2)",
    "quantized_bits(3, 1, 1)",
    "quantized_bits(5, 1, alpha=2)",
    "quantized_tanh(4)",
    "quantized_tanh(5, symmetric=True, use_real_tanh=True)",
    "quantized_sigmoid(4)",
    "quantized_sigmoid(6, True, True)",
    "binary(alpha=1)",
    "binary(use_01=True, alpha=1)",
    "binary_tanh",
    "ternary(alpha=1)",
    "ternary(alpha=0.5, threshold=0.75)",
    "quantized_po2(4)",
    "quantized_relu_po2(3, 4)",
    "quantized_relu_po2(3, 1, negative_slope=0.25)",
)


def random_qkeras(seed):
    import qkeras as q
    import tf_keras as keras

    random = np.random.default_rng(seed)

    def pick(choices):
        return choices[random.integers(len(choices))]

    def weighted(kind, *sizes, kernels=("kernel",), **options):
        quantizers = {f"{name}_quantizer": pick(KERNELS) for name in kernels}
        return kind(*sizes, **quantizers, bias_quantizer=pick(BIASES), **options)

    def window():
        return {"padding": pick(("same", "valid")), "strides": pick((1, 2))}

    def activated(x):
        normalization = pick((None, None, keras.layers.BatchNormalization, q.QBatchNormalization))
        return q.QActivation(pick(ACTIVATIONS))(normalization()(x) if normalization else x)

    first = keras.Input((9, 8, 2))
    x = q.QActivation(pick(("quantized_bits(6, 1)", "quantized_relu(4, 1)", "ternary(alpha=1)")))(first)
    convolution = pick(
        (
            weighted(q.QConv2D, 4, 3, **window()),
            weighted(q.QConv2DBatchnorm, 4, 3, **window()),
            weighted(q.QDepthwiseConv2D, 3, kernels=["depthwise"], depth_multiplier=2, **window()),
            weighted(q.QDepthwiseConv2DBatchnorm, 3, kernels=["depthwise"], **window()),
            weighted(q.QSeparableConv2D, 4, 3, kernels=["depthwise", "pointwise"], **window()),
        )
    )
    x = activated(convolution(x))
    average = q.QAveragePooling2D(2, average_quantizer="quantized_bits(4)", activation="quantized_bits(6, 2)")
    x = pick((keras.layers.MaxPooling2D(2), average, keras.layers.Dropout(0.1)))(x)
    x = activated(weighted(q.QConv1D, 3, 2, padding="causal")(keras.layers.Reshape((-1, x.shape[-1]))(x)))
    x = weighted(q.QDense, 8, activation=pick(ACTIVATIONS[:3]))(keras.layers.Flatten()(x))
    model = keras.Model(first, weighted(q.QDense, 5)(x))
    for variable in (variable for variable in model.weights if variable.shape.rank):
        is_positive = "variance" in variable.name
        variable.assign(
            random.uniform(0.5, 2, variable.shape) if is_positive else random.normal(0, 0.4, variable.shape)
        )
    return model


def pruned(model):
    """Its dense layers lose half their weights, by masks that are not applied yet."""
    import tensorflow_model_optimization as tfmot
    import tf_keras as keras

    def wrapped(layer):
        return tfmot.sparsity.keras.prune_low_magnitude(layer) if type(layer).__name__ == "QDense" else layer

    model = keras.models.clone_model(model, clone_function=wrapped)
    for mask in (variable for variable in model.weights if "mask" in variable.name):
        mask.assign(np.random.default_rng(0).integers(0, 2, mask.shape))
    return model


if __name__ == "__main__":
    os.environ["TF_USE_LEGACY_KERAS"] = "1"
    folder = Path(sys.argv[1])
    for seed in range(int(sys.argv[2]), int(sys.argv[3]) + 1):
        model = pruned(random_qkeras(seed)) if seed % 5 == 4 else random_qkeras(seed)
        model.save(folder / f"{seed}.h5")
        x = np.random.default_rng(seed).normal(size=(50, *model.input_shape[1:])).astype(np.float32)
        np.savez(folder / f"{seed}.npz", x=x, y=model(x, training=False).numpy())

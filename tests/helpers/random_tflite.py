"""Seeded random int8 models from TensorFlow's converter, and tflite-micro's codes for them."""

import contextlib
import io

import numpy as np


class _Grower:
    def __init__(self, seed):
        import keras

        self.layers, self.random = keras.layers, np.random.default_rng(seed)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def options(self):
        return {"activation": self.pick(None, "relu", "relu6"), "bias_initializer": "random_normal"}

    def window(self, x):
        size, padding = (self.pick(1, 2, 3), self.pick(1, 3)), self.pick("same", "valid")
        spacing = self.pick({}, {"strides": 2}, {"dilation_rate": 2})
        return {"kernel_size": size, "padding": padding if min(x.shape[1:3]) > 4 else "same"} | spacing

    def convolution(self, x):
        return self.layers.Conv2D(self.pick(3, 8, 17), **self.window(x), **self.options())(x)

    def depthwise(self, x):
        return self.layers.DepthwiseConv2D(depth_multiplier=self.pick(1, 2), **self.window(x), **self.options())(x)

    def pool(self, x):
        kind, size = self.pick(self.layers.MaxPooling2D, self.layers.AveragePooling2D), self.pick(2, 3, (2, 3))
        return kind(size, self.pick(1, 2), self.pick("same", "valid") if min(x.shape[1:3]) > 3 else "same")(x)

    def branches(self, x):
        other = self.layers.Conv2D(x.shape[-1], 3, padding="same", **self.options())(x)
        layers = self.layers
        merged = self.pick(layers.Add, layers.Add, layers.Subtract, layers.Multiply, layers.Concatenate)()([x, other])
        return self.pick(lambda y: y, layers.ReLU())(merged)

    def single(self, x):
        layers = self.layers
        normalization = layers.BatchNormalization(beta_initializer="random_normal", gamma_initializer="glorot_normal")
        transposed = layers.Conv2DTranspose(4, 3, self.pick(1, 2), self.pick("same", "valid"), **self.options())
        moves = [layers.ZeroPadding2D(((1, 0), (2, 1))), layers.Permute((2, 1, 3))]
        moves += [layers.Cropping2D(((0, 1), (1, 0)))] * (min(x.shape[1:3]) > 2)
        curves = [layers.LeakyReLU(0.2), layers.Activation("tanh"), layers.Activation("sigmoid")]
        return self.pick(normalization, normalization, transposed, *moves, *curves)(x)

    def head(self, x):
        layers = self.layers
        x = self.pick(layers.Flatten, layers.GlobalAveragePooling2D, layers.GlobalAveragePooling2D)()(x)
        return layers.Dense(6, bias_initializer="random_normal")(layers.Dense(12, **self.options())(x))


def random_keras(seed):
    import keras

    keras.utils.set_random_seed(seed)
    grower = _Grower(seed)
    x = first = keras.Input((grower.pick(9, 12), grower.pick(8, 11), grower.pick(1, 3)), batch_size=1)
    for _ in range(grower.pick(3, 4, 5)):
        x = grower.pick(grower.convolution, grower.depthwise, grower.pool, grower.branches, grower.single)(x)
    return keras.Model(first, grower.head(x))


def converted(model, seed=0, kind="int8", ports="int8"):
    """`kind` is int8, float32, float16, or `weights` for those alone in int8."""
    import tensorflow as tf

    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [] if kind == "float32" else [tf.lite.Optimize.DEFAULT]
    converter.target_spec.supported_types = [tf.float16] if kind == "float16" else []
    if kind == "int8":
        random = np.random.default_rng(seed)
        samples = random.normal(random.normal(), 2, (16, 1, *model.input_shape[1:])).astype(np.float32)
        converter.representative_dataset = lambda: ([sample] for sample in samples)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = getattr(tf, ports)
        converter._experimental_disable_per_channel_quantization_for_dense_layers = bool(seed % 2)
    with contextlib.redirect_stdout(io.StringIO()):
        return converter.convert()


def micro_results(content, inputs):
    from tflite_micro.python.tflite_micro import runtime

    interpreter, results = runtime.Interpreter.from_bytes(content, arena_size=1 << 22), []
    for sample in inputs:
        interpreter.reset()  # An LSTM would start from the last sample's state.
        interpreter.set_input(sample[None], 0)
        interpreter.invoke()
        results.append(interpreter.get_output(0)[0].copy())
    return np.array(results)


def random_codes(shape, seed, count=64):
    return np.random.default_rng(seed).integers(-128, 128, (count, *shape)).astype(np.int8)

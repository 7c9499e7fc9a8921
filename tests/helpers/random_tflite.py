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

    def newer(self, x):
        """What TFLite spells out in several operators, or approximates."""
        import keras

        layers, ops, axis = self.layers, keras.ops, self.pick(1, 2, 3, (1, 3))
        random = {"beta_initializer": "random_normal", "gamma_initializer": "glorot_normal"}
        size = (self.pick(5, 8, 13), self.pick(4, 9))
        choices = [
            layers.Activation("hard_swish"),
            layers.LayerNormalization(self.pick(3, 3, 2), **random) if x.shape[3] > 2 else layers.ReLU(),
            layers.UpSampling2D((self.pick(1, 2), self.pick(2, 3)), interpolation="bilinear"),
            layers.Resizing(*size, self.pick("bilinear", "nearest")),
            lambda y: y - ops.mean(y, axis, keepdims=True) if min(y.shape[1:]) > 1 else y,
            layers.Dense(5, **self.options()),
            lambda y: ops.concatenate(ops.split(y, [1], 2)[::-1], 2) if y.shape[2] > 1 else y,
        ]
        return self.pick(*choices)(x)

    def head(self, x):
        layers = self.layers
        x = self.pick(layers.Flatten, layers.GlobalAveragePooling2D, layers.GlobalAveragePooling2D)()(x)
        return layers.Dense(6, bias_initializer="random_normal")(layers.Dense(12, **self.options())(x))


def random_keras(seed, has_newer=False):
    import keras

    keras.utils.set_random_seed(seed)
    grower = _Grower(seed)
    x = first = keras.Input((grower.pick(9, 12), grower.pick(8, 11), grower.pick(1, 3)), batch_size=1)
    for _ in range(grower.pick(3, 4, 5)):
        x = grower.pick(grower.convolution, grower.depthwise, grower.pool, grower.branches, grower.single)(x)
        x = grower.newer(x) if has_newer else x
    return keras.Model(first, grower.head(x))


def random_unrolled(seed):
    import keras

    keras.utils.set_random_seed(seed)
    grower = _Grower(seed)
    layers, options = grower.layers, {"unroll": True, "bias_initializer": "random_normal"}
    kinds = layers.LSTM, layers.GRU, layers.SimpleRNN
    first = kinds[seed % 3](4, return_sequences=True, go_backwards=grower.pick(False, True), **options)
    return keras.Sequential([keras.Input((4, 3), batch_size=1), first, grower.pick(*kinds)(3, **options)])


def converted(model, seed=0, kind="int8", ports=None):
    """`kind` is int8, int16, float32, float16, or `weights` for those alone in int8."""
    import tensorflow as tf

    return _converted(tf.lite.TFLiteConverter.from_keras_model(model), model.input_shape[1:], seed, kind, ports)


def converted_function(function, shape, seed=0, kind="int8", module=None):
    """The module holds any variables."""
    import tensorflow as tf

    module = module or tf.Module()
    module.function = tf.function(function, input_signature=[tf.TensorSpec(shape)], autograph=False)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([module.function.get_concrete_function()], module)
    converter._experimental_variable_quantization = kind == "int8" and seed % 3 != 2
    return _converted(converter, shape[1:], seed, kind, None)


def _converted(converter, shape, seed, kind, ports):
    import tensorflow as tf

    converter.optimizations = [] if kind == "float32" else [tf.lite.Optimize.DEFAULT]
    converter.target_spec.supported_types = [tf.float16] if kind == "float16" else []
    if kind in ("int8", "int16"):
        random, sets = np.random.default_rng(seed), tf.lite.OpsSet
        samples = random.normal(random.normal(), 2, (16, 1, *shape)).astype(np.float32)
        converter.representative_dataset = lambda: ([sample] for sample in samples)
        wide = sets.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = [
            wide if kind == "int16" else sets.TFLITE_BUILTINS_INT8,
            sets.TFLITE_BUILTINS,
        ]
        converter.inference_input_type = converter.inference_output_type = getattr(tf, ports or kind)
        converter._experimental_disable_per_channel_quantization_for_dense_layers = bool(seed % 2)
    with contextlib.redirect_stdout(io.StringIO()):
        return converter.convert()


def micro_results(content, inputs, is_stream=False):
    from tflite_micro.python.tflite_micro import runtime

    interpreter, results = runtime.Interpreter.from_bytes(content, arena_size=1 << 22), []
    for sample in inputs:
        if not is_stream:
            interpreter.reset()  # An LSTM would start from the last sample's state.
        interpreter.set_input(sample[None], 0)
        interpreter.invoke()
        results.append(interpreter.get_output(0)[0].copy())
    return np.array(results)


def litert_results(content, inputs, is_stream=False):
    from ai_edge_litert.interpreter import Interpreter

    interpreter, results = Interpreter(model_content=content), []
    interpreter.allocate_tensors()
    for sample in inputs:
        if not is_stream:
            interpreter.reset_all_variables()
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], sample[None])
        interpreter.invoke()
        results.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0])
    return np.array(results)


def saved(folder, content):
    (folder / "model.tflite").write_bytes(content)
    return folder / "model.tflite"


def random_codes(shape, seed, count=64, dtype=np.int8):
    limits = np.iinfo(dtype)
    return np.random.default_rng(seed).integers(limits.min, limits.max + 1, (count, *shape)).astype(dtype)

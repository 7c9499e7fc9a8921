"""Seeded random TFLite files that hold one call of a stream, and keep their past in variables."""

import numpy as np
from random_tflite import converted_function


class _Streaming:
    """Its tensors are (1, steps, 1, channels), as microWakeWord's are."""

    def __init__(self, seed):
        import tensorflow as tf

        self.tf, self.seed, self.module = tf, seed, tf.Module()
        self.module.pasts = []

    def __call__(self, x):
        """TensorFlow calls it more than once, and each call must build the same."""
        self.random, self.count = np.random.default_rng(self.seed), 0
        steps = x.shape[1]
        x = self.tf.nn.relu(self.convolution(self.remembered(x[:, :, None], 2), steps + 2, steps))
        for _ in range(self.pick(1, 2)):
            x = self.pick(self.separable, self.mixed, self.residual, self.dilated, self.gated)(x)
        x = self.remembered(x, 3)
        x = self.tf.reduce_mean(x, [1, 2]) if self.pick(False, True) else self.tf.reshape(x, [1, -1])
        return x @ self.weights(x.shape[1], 3)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def weights(self, *shape):
        return np.float32(self.random.normal(0, 1 / np.sqrt(np.prod(shape[:-1])), shape))

    def variable(self, *shape):
        if self.count == len(self.module.pasts):
            self.module.pasts.append(self.tf.Variable(np.zeros(shape, np.float32), name=f"past_{self.count}"))
        self.count += 1
        return self.module.pasts[self.count - 1]

    def remembered(self, x, steps):
        """With so many steps before it. The variable holds only those, or the whole window."""
        holds_window = x.shape[1] == 1 and self.pick(False, True)
        past = self.variable(1, steps + holds_window, 1, x.shape[3])
        window = self.tf.concat([past[:, 1:] if holds_window else past, x], 1)
        past.assign(window[:, -past.shape[1] :])
        return window

    def convolution(self, x, taps, stride=1, dilation=1, channels=6):
        kernel = self.weights(taps, 1, x.shape[3], channels)
        return (
            self.tf.nn.conv2d(x, kernel, [stride, 1], "VALID", dilations=[dilation, 1]) + self.weights(1, channels)[0]
        )

    def depthwise(self, x):
        return self.tf.nn.depthwise_conv2d(x, self.weights(x.shape[1], 1, x.shape[3], 1), [1] * 4, "VALID")

    def separable(self, x):
        return self.tf.nn.relu(self.convolution(self.depthwise(self.remembered(x, 4)), 1))

    def mixed(self, x):
        short, long = self.tf.split(self.remembered(x, 4), 2, axis=3)
        return self.tf.concat([self.depthwise(short[:, -2:]), self.depthwise(long)], 3)

    def residual(self, x):
        return x + self.convolution(self.remembered(x, 2), 3)

    def dilated(self, x):
        return self.convolution(self.remembered(x, 4), 3, dilation=2)

    def gated(self, x):
        """A recurrent cell."""
        tf, state = self.tf, self.variable(1, 6)
        both = tf.concat([tf.reshape(x, [1, 6]), state], 1)
        gate, candidate = tf.split(both @ self.weights(12, 12), 2, axis=1)
        new = state + tf.sigmoid(gate) * (tf.tanh(candidate) - state)
        state.assign(new)
        return tf.reshape(new, [1, 1, 1, 6])


def random_stream(seed, kind="int8"):
    """The file, and the shape of one call's input."""
    streaming, shape = _Streaming(seed), (1 + seed % 3, 4)
    streaming(streaming.tf.zeros((1, *shape)))
    for past in streaming.module.pasts:
        past.assign(streaming.tf.zeros_like(past))
    return converted_function(streaming, (1, *shape), seed, kind, streaming.module), shape


def wake_word_codes(calls):
    """Noise about levels that change now and then."""
    random = np.random.default_rng(0)
    levels = random.normal(0, 50, (calls // 10, 1, 40)).repeat(10, axis=0)
    return np.clip(levels + random.normal(0, 20, (calls, 3, 40)), -128, 127).astype(np.int8)


def with_outputs(content, *tensors):
    """The same file, with those tensors as its outputs."""
    import flatbuffers
    from ai_edge_litert.schema_py_generated import ModelT

    model, builder = ModelT.InitFromPackedBuf(content, 0), flatbuffers.Builder()
    model.subgraphs[0].outputs, model.signatureDefs = list(tensors), []
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())

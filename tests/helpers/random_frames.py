"""Seeded random fully convolutional Keras models, which leave the size of their frames open."""

import numpy as np


def _blocks(keras, pick):
    L = keras.layers

    def conv(x, channels=None, **options):
        size, activation = pick(1, 2, 3, (1, 3), (3, 5)), pick("relu", "relu", None, "leaky_relu", "tanh")
        options = {"padding": "same", "activation": activation, "bias_initializer": "random_normal"} | options
        return L.Conv2D(channels or pick(2, 3), size, **options)(x)

    def down_and_up(x):
        down = pick(L.MaxPooling2D(2), L.AveragePooling2D(2), lambda x: conv(x, strides=2))
        up = pick(L.UpSampling2D(2), L.Conv2DTranspose(2, pick(2, 3), 2, "same"))
        return L.Concatenate()([x, up(conv(down(x)))])

    return [
        conv,
        lambda x: conv(x, dilation_rate=pick(2, 3)),
        lambda x: L.DepthwiseConv2D(3, padding="same")(x),
        lambda x: pick(L.Add, L.Subtract)()([x, conv(conv(x), x.shape[-1])]),
        lambda x: L.Multiply()([x, conv(x, x.shape[-1], activation="sigmoid")]),
        lambda x: L.MaxPooling2D(3, 1, "same")(conv(x, activation=None)),
        down_and_up,
        down_and_up,
    ]


def random_filter(seed):
    """Its frames' sides must be multiples of 2."""
    import keras

    random = np.random.default_rng(seed)
    keras.utils.set_random_seed(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    blocks = _blocks(keras, pick)
    x = start = keras.Input((None, None, pick(1, 1, 3)))
    for _ in range(pick(1, 2)):
        x = pick(*blocks)(x)
    x = pick(blocks[0], blocks[0], keras.layers.UpSampling2D(2), keras.layers.MaxPooling2D(2))(x)
    return keras.Model(start, keras.layers.Conv2D(pick(1, 3), pick(1, 3), padding="same")(x), name="filter")


def frames(count, *shape):
    return np.random.default_rng(0).random((count, *shape), np.float32)

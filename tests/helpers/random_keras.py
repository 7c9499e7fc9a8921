"""Seeded random Keras models over the supported layers and their options."""

import warnings

import numpy as np
from random_networks import pick
from support import as_list

import fxnn
from fxnn.readers.keras.lowerings import CURVES, RECTIFIERS, SYNONYMS, TRAINING_ONLY


class Maker:
    """Each method gives a list of layers, or of functions, that fit a tensor of this shape."""

    def __init__(self, keras, seed, channels_first):
        self.keras, self.layers, self.random = keras, keras.layers, np.random.default_rng(seed)
        self.format = "channels_first" if channels_first else "channels_last"

    def pick(self, *choices):
        return pick(self.random, choices)

    def sizes(self, rank, low, high):
        return tuple(self.random.integers(low, high + 1, rank).tolist())

    def activation_name(self):
        names = [name for name in (*CURVES, *RECTIFIERS, *SYNONYMS, "softmax") if hasattr(self.keras.activations, name)]
        # Rounding noise would be blown up by a jump or by an exponential; those have a test of their own.
        return self.pick(None, "relu", self.pick(*(n for n in names if n not in ("hard_shrink", "exponential"))))

    def makers(self, shape):
        """For each class, a function that makes it with random options."""
        layers, pick, rank = self.layers, self.pick, len(shape) - 1
        axis = int(self.random.integers(1, len(shape) + 1))
        statistics = {"mean": self.random.normal(size=shape[-1]).tolist(), "variance": [2.0] * shape[-1]}
        makers = {
            "Dense": lambda: layers.Dense(pick(2, 5), self.activation_name(), use_bias=pick(True, False)),
            "Activation": lambda: layers.Activation(self.activation_name() or "linear"),
            "ReLU": lambda: layers.ReLU(pick(None, 1.5), pick(0.0, 0.25), pick(0.0, 0.375)),
            "LeakyReLU": lambda: layers.LeakyReLU(0.15),
            "PReLU": lambda: layers.PReLU(shared_axes=pick(None, [axis])),
            "ELU": lambda: layers.ELU(0.7),
            "Softmax": lambda: layers.Softmax(axis),
            "BatchNormalization": lambda: layers.BatchNormalization(
                pick(-1, axis), center=pick(True, False), scale=pick(True, False)
            ),
            "Normalization": lambda: pick(
                layers.Normalization(axis=pick(-1, axis)), layers.Normalization(**statistics)
            ),
            "Rescaling": lambda: layers.Rescaling(pick(0.5, -2.0), pick(0.0, 0.25)),
            "Flatten": lambda: layers.Flatten(data_format=self.format if rank else None),
            "Reshape": lambda: layers.Reshape(pick((-1, shape[-1]), (1, shape[0], -1))),
            "Permute": lambda: layers.Permute((self.random.permutation(len(shape)) + 1).tolist()),
            "Dropout": lambda: getattr(layers, pick(*TRAINING_ONLY[2:5]))(0.3),
        }
        if hasattr(layers, "ThresholdedReLU"):
            makers["ThresholdedReLU"] = lambda: layers.ThresholdedReLU(0.375)
        if rank in (1, 2):
            makers |= {name.replace("#", str(rank)): make for name, make in self.spatial_makers(shape, rank).items()}
        return makers

    def spatial_makers(self, shape, rank):
        pick, first = self.pick, self.format == "channels_first"
        channels, spatial = (shape[0], shape[1:]) if first else (shape[-1], shape[:-1])
        size, layout = self.sizes(rank, 1, 3), {"data_format": self.format}
        padding = pick("valid", "same") if min(spatial) >= 5 else "same"
        stepping = pick({"strides": pick(1, 2)}, {"dilation_rate": self.sizes(rank, 1, 2)})
        options = {"padding": padding, "activation": self.activation_name(), "use_bias": pick(True, False)} | layout
        groups = pick(*(n for n in (1, 1, 2, channels) if channels % n == 0))
        causal = {"padding": pick(padding, "causal")} if rank == 1 and not first else {}
        strides = self.sizes(rank, 1, 3)
        transposing = pick(
            {"strides": strides},
            {"strides": 2, "output_padding": pick(0, 1)} if min(spatial) > 1 else {},
        )
        flat = {} if rank == 1 else layout

        def of(name):
            return getattr(self.layers, name.replace("#", str(rank)))

        def sides(high):
            return self.sizes(2, 0, high) if rank == 1 else (self.sizes(2, 0, high), self.sizes(2, 0, high))

        arguments = {
            "Conv#D": lambda make: make(groups * pick(1, 3), size, groups=groups, **(options | stepping | causal)),
            "DepthwiseConv#D": lambda make: make(size, depth_multiplier=pick(1, 2), **options, **stepping),
            "SeparableConv#D": lambda make: make(3, size, depth_multiplier=pick(1, 2), **options, **stepping),
            "Conv#DTranspose": lambda make: make(2, size, **options, **transposing),
            "MaxPooling#D": lambda make: make(size, pick(None, strides), padding, **layout),
            "AveragePooling#D": lambda make: make(size, pick(None, strides), padding, **layout),
            "GlobalMaxPooling#D": lambda make: make(keepdims=pick(True, False), **layout),
            "GlobalAveragePooling#D": lambda make: make(keepdims=pick(True, False), **layout),
            "ZeroPadding#D": lambda make: make(sides(2), **flat),
            "Cropping#D": lambda make: make(sides(int(min(shape if rank == 1 else spatial) > 2)), **flat),
            "UpSampling#D": lambda make: make(2 if rank == 1 else size, **flat),
        }
        if first:  # TensorFlow cannot run this on a CPU.
            del arguments["Conv#DTranspose"]
        return {name: lambda name=name, call=call: call(of(name)) for name, call in arguments.items()}

    def any_layer(self, x):
        return self.pick(*self.makers(tuple(x.shape[1:])).values())()

    def merged(self, kind, x):
        twice = self.layers.Dense(x.shape[-1], "tanh")
        parts = [x, twice(twice(x))]
        if kind == "Concatenate":
            return self.layers.Concatenate(int(self.random.integers(1, len(x.shape))))(parts)
        if len(x.shape) == 4 and self.random.random() < 0.5:
            parts[1] = self.layers.GlobalAveragePooling2D(keepdims=self.pick(True, False))(parts[1])
        return getattr(self.layers, kind)()(parts + [x] * (kind != "Subtract" and self.pick(0, 1)))

    def nested(self, x):
        start = self.keras.Input(x.shape[1:])
        inner = [self.layers.Dense(3), self.layers.BatchNormalization(), self.layers.Dense(2)]
        inner[0].trainable = self.pick(True, False)
        if self.pick(True, False):
            return self.keras.Sequential([start, *inner])(x)
        return self.keras.Model(start, inner[2](inner[1](inner[0](start))))(x)

    def model(self, kind):
        """A model that has this class of layer, among others."""
        rank = int(kind[kind.index("D", 3) - 1]) if any(f"{n}D" in kind for n in "12") else int(self.random.integers(3))
        channels, spatial = (self.pick(1, 2, 4),), self.sizes(rank, 5, 7)
        shape = channels + spatial if self.format == "channels_first" else spatial + channels
        inputs = [self.keras.Input(shape if rank else (5,))]
        makers = self.makers(tuple(inputs[0].shape[1:]))
        if kind in makers:
            stack = [makers[kind]()]
            x = stack[0](inputs[0])
            for _ in range(2):
                stack.append(self.any_layer(x))
                x = stack[-1](x)
            if self.random.random() < 0.3:
                return self.with_random_weights(self.keras.Sequential([self.keras.Input(inputs[0].shape[1:]), *stack]))
        else:
            x = self.merged(kind, inputs[0])
        outputs = [self.pick(self.nested, lambda x: x + 2 * x, lambda x: self.any_layer(x)(x))(x)]
        if self.random.random() < 0.3:
            inputs.insert(0, self.keras.Input((3,)))
            outputs.append(self.layers.Dense(2)(self.layers.Concatenate()([self.layers.Flatten()(x), inputs[0]])))
        model = self.keras.Model(*(part if len(part) > 1 else part[0] for part in (inputs, outputs)))
        return self.with_random_weights(model)

    def with_random_weights(self, model):
        for weight in model.weights:
            values = self.random.normal(size=tuple(weight.shape)) / 2
            if "count" not in weight.name:
                weight.assign((np.abs(values) + 0.5 if "variance" in weight.name else values).astype(np.float32))
        for layer in model.layers:
            if isinstance(layer, self.layers.Normalization):
                layer.finalize_state()
        return model


def saved_forms(model, folder, saved_model=False):
    with warnings.catch_warnings(action="ignore"):
        model.save(folder / "whole.keras")
        model.save(folder / "whole.h5")
        (folder / "split").mkdir()
        (folder / "split" / "model.json").write_text(model.to_json())
        is_keras_2 = type(model).__module__.startswith("tf_keras")
        model.save_weights(folder / "split" / ("old.h5" if is_keras_2 else "new.weights.h5"))
        forms = [model, folder / "whole.keras", folder / "whole.h5", folder / "split" / "model.json"]
        if is_keras_2 and saved_model:
            model.save(folder / "saved", save_traces=False)
            forms.append(folder / "saved")
    return forms


def assert_matches(model, sources, x):
    expected = [np.asarray(y) for y in as_list(model(x))]
    for source in sources:
        ours = fxnn.load_model(source)
        for mine, theirs in zip(as_list(ours.predict(x)), expected, strict=True):
            assert mine.shape == theirs.shape
            assert np.abs(mine - theirs).max() <= 1e-4 * max(np.ptp(theirs), 1), source
    return ours, expected


def random_inputs(model, seed):
    x = [np.random.default_rng(seed).normal(size=(16, *item.shape[1:])).astype(np.float32) for item in model.inputs]
    return x if len(x) > 1 else x[0]

"""Saves seeded random HGQ2 models, each with inputs and HGQ2's outputs: random_hgq.py FOLDER FIRST LAST.

It needs an environment of its own, with hgq2 0.2.0, quantizers 1 and Keras 3.15. Seeds from 100 have einsum layers.
It made the numbered files in tests/samples/hgq, whose zip archives were then compressed.
"""

import sys
from pathlib import Path

import numpy as np

ROUNDINGS = ("RND", "TRN", "RND_CONV", "S_RND", "TRN_ZERO", "RND_ZERO", "RND_MIN_INF", "RND_INF")


def random_hgq(seed):
    import keras
    from hgq import layers as q
    from hgq.config import QuantizerConfig

    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    def formats(place, **options):
        rules = {"round_mode": pick(*ROUNDINGS), "overflow_mode": pick("WRAP", "SAT", "SAT_SYM")}
        return QuantizerConfig(pick("kif", "kbi"), place, **rules, **options)

    def inputs():
        axes = pick({}, {}, {"heterogeneous_axis": (-1,)}, {"heterogeneous_axis": ()})
        return formats("datalane", **axes | {"homogeneous_axis": None} if axes else {})

    def weighted():
        return {"iq_conf": inputs(), "kq_conf": formats("weight"), "bq_conf": formats("bias")}

    def convolutional(x):
        x = q.QConv2D(3, 2, padding=pick("same", "valid"), activation=pick("relu", None), **weighted())(x)
        x = pick(q.QMaxPooling2D, q.QAveragePooling2D)(2, iq_conf=inputs())(x)
        x = keras.layers.Flatten()(q.QBatchNormalization(**weighted())(x))
        return q.QAdd(iq_confs=[inputs(), inputs()])(
            [q.QDense(5, activation="relu", **weighted())(x), q.QDense(5, **weighted())(x)]
        )

    def of_particles(x):
        x = q.QEinsumDenseBatchnorm("bnc,cC->bnC", (4, 3), "relu", "C", **weighted())(x)
        x = q.QAdd(iq_confs=[inputs(), inputs()])([x, q.QMeanPow2(inputs(), 1, keepdims=True)(x)])
        mixed = q.QEinsumDense("bnc,nN->bNc", (2, 3), bias_axes=pick("N", None), **weighted())(x)
        if seed % 2:
            mixed = q.QEinsum("bnc,bmc->bnm", iq_confs=[inputs(), inputs()])([x, mixed])
        return q.QSum(inputs(), 1, 0.5)(mixed)

    has_particles = seed >= 100
    first = keras.Input((4, 3) if has_particles else (6, 5, 2))
    x = of_particles(first) if has_particles else convolutional(first)
    model = keras.Model(first, q.QDense(4, enable_oq=seed % 2 == 1, oq_conf=inputs(), **weighted())(x))
    ranges = {"k": (0.3, 1.5), "i": (0, 3), "f": (-1, 5), "b": (1, 6), "moving_variance": (0.5, 2)}
    for variable in (variable for variable in model.weights if variable.ndim):
        values = random.uniform(*ranges.get(variable.name, (-1, 1)), variable.shape)
        variable.assign(np.rint(values) if variable.name == "k" else values)
    return model


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for seed in range(int(sys.argv[2]), int(sys.argv[3]) + 1):
        model = random_hgq(seed)
        model.save(folder / f"{seed}.keras")
        x = np.random.default_rng(seed).integers(-256, 256, (20, *model.input_shape[1:])).astype(np.float32) / 64
        np.savez_compressed(folder / f"{seed}.npz", x=x, y=np.array(model(x, training=False)))

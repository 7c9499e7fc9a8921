"""Fine-tuning at the narrowest widths beside Brevitas's, for the least logic, and of ResNet-18. Name some, or run all.

Every run has one thread, so that two can share two cores.
"""

import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import imagenet
import numpy as np
import torch
from common import SHARED, chosen, load, model_path, spread
from in_brevitas import trained
from training_sets import training_set

import fxnn
from fxnn.network.network import unwrapped
from fxnn.vhdl_gen.tools.synthesis import synthesize
from fxnn.vhdl_gen.tools.verification import verify

SEEDS = (0, 1, 2)
MODELS = "fashion_mlp", "fashion_cnn", "mlperf_resnet8"
WIDTHS = ("odd2", 2), ("binary", 4)
MINUTES, JET_MINUTES, RESNET_MINUTES = 10, 4.8, 40
IMAGES = 500


def rounded(name: str, weights: str, activations: int, x: np.ndarray, seed: int) -> fxnn.Network:
    settings = {"weight_bits": weights, "activation_bits": activations, "scaling": "multiplier"}
    return fxnn.quantize(model_path(name), x, **settings, seed=seed)


def narrow(name: str, weights: str, activations: int, seed: int) -> dict[str, float]:
    (x, y), (_, x_test, y_test) = training_set(name), load(name)
    start = rounded(name, weights, activations, x, seed)
    tuned = fxnn.finetune(start, x, y, MINUTES, x_test=x_test, y_test=y_test, seed=seed, threads=1)
    before, after = tuned.before, tuned.evaluation
    accuracies = {"float": after.float_accuracy, "rounded": before.accuracy, "tuned": after.accuracy}
    shares = accuracies | {"agreement": after.agreement, "won back": 1 - after.loss / before.loss}
    return {key: 100 * share for key, share in shares.items()}


def in_brevitas(name: str, weights: str, activations: int, seed: int) -> dict[str, float]:
    """The network only gives it the width of each tensor."""
    (x, y), (model, x_test, y_test) = training_set(name), load(name)
    twin = trained(unwrapped(rounded(name, weights, activations, x, seed)), x, y, MINUTES, seed)
    classes, expected = twin.classes(x_test), model.predict(x_test).argmax(axis=1)
    return {"tuned": 100 * np.mean(classes == y_test), "agreement": 100 * np.mean(classes == expected)}


def jets(name: str, bits: int | None, max_loss: float, seed: int) -> dict[str, float]:
    """The even rows tune, without their labels, and the odd ones measure."""
    x = np.load(SHARED / "data" / "jets1000.npz")["x"]
    began = time.perf_counter()
    start = fxnn.quantize(model_path(name), x[::2], bits, output="logits", seed=seed)
    tuned = fxnn.finetune(
        start, x[::2], minutes=JET_MINUTES, objective="luts", max_loss=max_loss, x_test=x[1::2], seed=seed, threads=1
    )
    minutes = (time.perf_counter() - began) / 60
    with tempfile.TemporaryDirectory() as folder:
        estimate = fxnn.generate(tuned, folder)
        if verify(Path(folder)).mismatches:
            raise RuntimeError("the design differs from the emulator")
        sizes = {"LUTs": synthesize(Path(folder)).lut, "estimate": estimate.lut, "latency": estimate.latency_cycles}
    print("  front:", [(each.evaluation.hardware.lut, each.evaluation.agreement) for each in tuned.front])
    return {"agreement": 100 * tuned.evaluation.agreement} | sizes | {"minutes": minutes}


def resnet18(seed: int) -> dict[str, float]:
    """The even images tune, without their labels, and the odd ones measure. There is one for each even class."""
    x = imagenet.images(IMAGES)
    tuning, testing = np.arange(IMAGES).reshape(-1, 2).T
    began = time.perf_counter()
    start = imagenet.at_4_bits(x[tuning], seed)
    tuned = fxnn.finetune(
        start, x[tuning], minutes=RESNET_MINUTES, x_test=x[testing], y_test=2 * testing, seed=seed, threads=1
    )
    before, after = tuned.before, tuned.evaluation
    drops = {"rounded": before.loss, "tuned": after.loss, "from": after.loss_interval[0], "to": after.loss_interval[1]}
    agreements = {"agreement, rounded": 100 * before.agreement, "agreement, tuned": 100 * after.agreement}
    return drops | agreements | {"minutes": (time.perf_counter() - began) / 60}


CASES = {
    **{f"{name}-{pair[0]}": partial(narrow, name, *pair) for name in MODELS for pair in WIDTHS},
    **{f"brevitas-{name}-{pair[0]}": partial(in_brevitas, name, *pair) for name in MODELS for pair in WIDTHS},
    "hls4ml_jet3": partial(jets, "hls4ml_jet3", 8, 4.5),
    "hls4ml_jet3_bn": partial(jets, "hls4ml_jet3_bn", None, 7),  # Its input needs more than 8 bits.
    "resnet18": resnet18,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    for label in chosen(CASES):
        runs = []
        for each_seed in SEEDS:
            runs.append(CASES[label](each_seed))
            print(
                f"  seed {each_seed}: {', '.join(f'{key} {value:.2f}' for key, value in runs[-1].items())}", flush=True
            )
        print(f"{label}: {'; '.join(key + ' ' + spread([run[key] for run in runs], ',.1f') for key in runs[0])}")

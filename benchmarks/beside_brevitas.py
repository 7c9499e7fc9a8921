"""Agreement with float beside Brevitas's post-training methods. Name some models, or run all.

Both tools have the same samples and the same width in every tensor. Brevitas keeps its scales, biases and logits in
float, and each of its figures is that of the better of two ways to scale activations, judged on the test samples.
"""

import warnings

import numpy as np
from accuracy import MODELS, SEEDS
from common import chosen, load, split, spread
from in_brevitas import ACTIVATIONS, METHODS, Twin, fitted

import fxnn
from fxnn.network.network import unwrapped

WIDTHS = ((4, 4), (3, 3), ("odd2", 4))


def agreements(name: str, weights: int | str, activations: int, seed: int) -> dict[str, float]:
    model, x, _ = load(name)
    calibrating, testing = (x[rows] for rows in split(len(x), seed))
    expected = model.predict(testing).argmax(axis=1)
    network = fxnn.quantize(
        model, calibrating, config={"model": {"weights": weights, "activations": activations, "scaling": "multiplier"}}
    )
    assert np.mean(Twin(unwrapped(network), None).classes(testing) == expected) > 0.999
    by_default = fxnn.quantize(model, calibrating, weight_bits=weights, activation_bits=activations)
    ours = {"default": by_default, "multiplier": network}
    found = {key: np.mean(each.predict(testing).argmax(axis=1) == expected) for key, each in ours.items()}
    for method in METHODS:
        twins = (fitted(unwrapped(network), calibrating, method, scales) for scales in ACTIVATIONS)
        found[method] = max(np.mean(twin.classes(testing) == expected) for twin in twins)
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(f"| Model | Widths | fxnn | With multipliers | {' | '.join(METHODS)} |")
    for model_name in chosen(MODELS):
        for pair in WIDTHS:
            runs = [agreements(model_name, *pair, seed) for seed in SEEDS]
            cells = [spread([100 * run[tool] for run in runs], ".1f") for tool in runs[0]]
            print(f"| {model_name} | {pair[0]}/{pair[1]} | {' | '.join(cells)} |", flush=True)

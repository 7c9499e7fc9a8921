"""Agreement with the float model's class at narrow widths, and what search saves. Name some cases, or run all.

Each seed splits the data anew, into samples that calibrate and samples that measure.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from common import chosen, load, split, spread

import fxnn

SEEDS, SEARCH_SEEDS = (0, 1, 2), range(5)
MODELS = ("fashion_mlp", "fashion_cnn", "mlperf_kws_dscnn", "mlperf_resnet8")
USUAL = ((8, 8), (6, 6), (4, 8), (4, 4))
NARROW = ((4, 4), (3, 3), ("odd2", 4), ("odd2", 2), ("binary", 4))
TWOS_COMPLEMENT = ((2, 4), ("ternary", 4), (1, 4))


def agreements(name: str, weights: int | str, activations: int, settings: dict[str, Any]) -> list[float]:
    (model, x, _), found = load(name), []
    config = {"model": {"weights": weights, "activations": activations} | settings}
    for seed in SEEDS:
        calibrating, testing = (x[rows] for rows in split(len(x), seed))
        network = fxnn.quantize(model, calibrating, config=config)
        found.append(100 * np.mean(network.predict(testing).argmax(axis=1) == model.predict(testing).argmax(axis=1)))
    return found


def table(names: Sequence[str], widths: Sequence[tuple[int | str, int]], **settings: Any) -> Iterator[str]:
    yield f"| {settings} | {' | '.join(f'{weights}/{activations}' for weights, activations in widths)} |"
    for name in names:
        yield f"| {name} | {' | '.join(spread(agreements(name, *pair, settings), '.1f') for pair in widths)} |"


def plainer_methods() -> Iterator[str]:
    for settings in ({"method": "nearest"}, {"method": "nearest", "scaling": "tensor"}):
        yield from table(MODELS, [(4, 4)], **settings)


def searches() -> Iterator[str]:
    for name in MODELS[:2]:
        found = [fxnn.search(*load(name), max_loss=0.5, seed=seed) for seed in SEARCH_SEEDS]
        for seed, each in zip(SEARCH_SEEDS, found):
            widths = ", ".join(str(own["weights"]) for own in each.config.layers.values() if "weights" in own)
            widths = widths or f"{each.config.model['weights']} throughout"
            uniform = f"{each.uniform_parameter_bits:,} ({each.uniform_levels or each.uniform_bits})"
            loss = "{:z.2f} ({:z.2f} to {:z.2f})".format(each.loss, *each.loss_interval)
            yield f"| {name} | {seed} | {widths} | {each.parameter_bits:,} | {uniform} | {loss} |"
        bits = [each.parameter_bits for each in found]
        yield f"{name}: the most bits are {max(bits) / min(bits) - 1:.1%} above the fewest"


def shift_add_losses() -> Iterator[str]:
    for name in ("iris_sigmoid_k2", "fashion_mlp", "fashion_cnn", "mnist_cnn_k3"):
        (model, x, y), cells = load(name), []
        for weights, bias in (("lv20", "sv24"), ("lv8", "sv24"), (8, None)):
            losses = []
            for calibrating, testing in (split(len(x), seed) for seed in SEEDS):
                network = fxnn.quantize(model, x[calibrating], config={"model": {"weights": weights, "bias": bias}})
                losses.append(fxnn.evaluate(network, x[testing], y[testing]).loss)
            cells.append(f"{weights}: {spread(losses, 'z.2f')}")
        yield f"{name}: points lost with {', '.join(cells)}"


CASES: dict[str, Callable[[], Iterator[str]]] = {
    "usual": lambda: table((*MODELS, "fpga_digit_detector"), USUAL),
    "plainer": plainer_methods,
    "narrow": lambda: table(MODELS, NARROW, scaling="multiplier"),
    "narrow-shifts": lambda: table(MODELS, NARROW[1:]),
    "other-levels": lambda: table(MODELS, TWOS_COMPLEMENT, scaling="multiplier"),
    "search": searches,
    "shift-add": shift_add_losses,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", fxnn.FxnnWarning)
    for case in chosen(CASES):
        for line in CASES[case]():
            print(line, flush=True)

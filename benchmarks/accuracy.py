"""Agreement with the float model's class at narrow widths, and what search saves."""

import sys
import warnings

import numpy as np
from common import load

import fxnn

CALIBRATION = {"fashion_mlp": 1000, "fashion_cnn": 1000, "fpga_digit_detector": 1000}
CALIBRATION |= {"mlperf_resnet8": 250, "mlperf_kws_dscnn": 250}
WIDTHS = ((8, 8), (6, 6), (4, 8), (4, 4))
NEAREST = {"model": {"method": "nearest", "scaling": "tensor"}}


def agreement_row(name: str, seed: int) -> str:
    model, x, _ = load(name)
    calibrating, testing = np.split(x[np.random.default_rng(seed).permutation(len(x))], [CALIBRATION[name]])
    expected, cells = model.predict(testing).argmax(axis=1), []
    for weights, activations in WIDTHS:
        options = {"weight_bits": weights, "activation_bits": activations}
        networks = (fxnn.quantize(model, calibrating, config=config, **options) for config in (None, NEAREST))
        ours, nearest = (100 * np.mean(network.predict(testing).argmax(axis=1) == expected) for network in networks)
        cells.append(f"{ours:.2f} ({nearest:.1f})")
    return f"| {name} | {' | '.join(cells)} |"


def main(seed: int) -> None:
    print("Percent; in brackets, rounding to nearest with one scale for each tensor.")
    print(f"| weights/activations | {' | '.join(f'{w}/{a}' for w, a in WIDTHS)} |")
    for name in CALIBRATION:
        print(agreement_row(name, seed), flush=True)
    for name in ("fashion_mlp", "fashion_cnn"):
        found = fxnn.search(*load(name), max_loss=0.5, seed=seed)
        print(
            f"{name}: search {found.parameter_bits:,} bits, uniform {found.uniform_bits} bits "
            f"{found.uniform_parameter_bits:,}: {1 - found.parameter_bits / found.uniform_parameter_bits:.0%} fewer; "
            f"held-out loss {found.loss:.2f} points"
        )
    for name in ("iris_sigmoid_k2", "fashion_mlp", "fashion_cnn", "mnist_cnn_k3"):
        print(f"{name}: points lost with {', '.join(shift_add_losses(name))}")


def shift_add_losses(name: str) -> list[str]:
    model, x, y = load(name)
    start, losses = 1000 if len(x) > 1000 else 0, []
    for weights, bias in (("lv20", "sv24"), ("lv8", "sv24"), (8, None)):
        network = fxnn.quantize(model, x[:1000], config={"model": {"weights": weights, "bias": bias}})
        losses.append(f"{weights}: {fxnn.evaluate(network, x[start:], y[start:]).loss:.2f}")
    return losses


if __name__ == "__main__":
    warnings.simplefilter("ignore", fxnn.FxnnWarning)
    main(int(sys.argv[1]) if sys.argv[1:] else 0)

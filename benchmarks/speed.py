"""Times fxnn beside hls4ml, APyTypes and fxpmath, and prints ratios. Name some parts, or run all.

The peers come from `pip install '.[benchmark]'`. Unless said: one thread, float32 in, scores out.
"""

import contextlib
import io
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from common import SHARED, best_times, chosen, load, model_path

import fxnn


def encoding() -> None:
    import fxpmath

    x = np.random.default_rng(0).normal(0, 8, 10_000_000).astype(np.float32)
    (ours,) = best_times(partial(fxnn.Fixed(16, 10).encode, x))
    (theirs,) = best_times(lambda: fxpmath.Fxp(x[:100_000], True, 16, 10, rounding="around"), rounds=2)
    print(f"encode against fxpmath: {100 * theirs / ours:,.0f}×")


def apytypes_mlp() -> None:
    import apytypes

    model, x, _ = load("fashion_mlp")
    network = fxnn.quantize(model, precision="s16/10")
    fixed = partial(apytypes.APyFixedArray.from_float, int_bits=6, frac_bits=10)
    layers = [[fixed(found[key] / 1024) for key in ("weights", "bias")] for found in network.parameters().values()]

    def run() -> None:  # With no activations, which only flatters it.
        values = fixed(x[:1000])
        for weights, bias in layers:
            values = (values @ weights + bias).cast(int_bits=6, frac_bits=10)

    apytypes.reset_thread_pool(1)
    ours, theirs = best_times(partial(network.predict, x[:1000], threads=1), run, rounds=3)
    print(f"fashion_mlp at s16/10: APyTypes {1000 / theirs:,.0f}/s, fxnn {theirs / ours:.1f}×")


def process_seconds(*arguments: object, rounds: int = 5) -> float:
    command = [sys.executable, *map(str, arguments)]
    return best_times(lambda: subprocess.run(command, check=True, capture_output=True), rounds=rounds)[0]


def sweep_seconds() -> float:
    data = ["--data", SHARED / "data" / "fashion_mnist_test.npz", "--scale", "1/255"]
    return process_seconds("-m", "fxnn", "sweep", model_path("fashion_cnn"), *data, "--bits", "2..16", rounds=3)


def sweep_against_hls4ml() -> None:
    import hls4ml
    import keras

    _, x, _ = load("fashion_cnn")
    model, start = keras.models.load_model(model_path("fashion_cnn")), time.perf_counter()
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        config = hls4ml.utils.config_from_keras_model(model, default_precision="fixed<16,6>", backend="Vitis")
        theirs = hls4ml.converters.convert_from_keras_model(
            model, hls_config=config, output_dir=str(Path(folder, "hls")), backend="Vitis", io_type="io_stream"
        )
        theirs.compile()
        compiled = time.perf_counter()
        theirs.predict(x)
    end, ours = time.perf_counter(), sweep_seconds()
    print(f"hls4ml, one width of fashion_cnn: {compiled - start:.0f} s to compile, {len(x) / (end - compiled):,.0f}/s")
    print(f"fxnn sweep --bits 2..16, the whole process: {ours:.1f} s, {ours / (end - start):.3f} of that")


def starting() -> None:
    numpy = process_seconds("-c", "import numpy")
    for arguments in (("-c", "import fxnn"), ("-m", "fxnn", "--help")):
        print(f"{' '.join(arguments[1:])}: {process_seconds(*arguments) / numpy:.2f}× the time of import numpy")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    CASES = {part.__name__: part for part in (encoding, apytypes_mlp, starting, sweep_against_hls4ml)}
    for case in chosen(CASES):
        CASES[case]()

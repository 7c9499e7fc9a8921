"""Models that came quantized, beside their own frameworks. Name some cases, or run all.

The seeded models are those of the tests, and more of them.
"""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from common import SHARED, chosen, model_path

import fxnn
from fxnn.vhdl_gen.tools.synthesis import synthesize
from fxnn.vhdl_gen.tools.verification import verify

HELPERS = Path(__file__).resolve().parents[1] / "tests" / "helpers"
SEEDS = range(50)


def random_tflite_case() -> str:
    sys.path.append(str(HELPERS))
    from random_tflite import converted, micro_results, random_codes, random_keras

    differing = total = 0
    with tempfile.TemporaryDirectory() as folder:
        for seed in SEEDS:
            path = Path(folder, "model.tflite")
            path.write_bytes(converted(random_keras(seed), seed))
            network = fxnn.quantize(path)
            codes = random_codes(network.model.input_shapes[0], seed)
            expected = micro_results(path.read_bytes(), codes)
            differing, total = differing + int((network.run(codes) != expected).sum()), total + expected.size
    return f"{differing} of {total:,} codes of {len(SEEDS)} models differ from tflite-micro's"


def random_qkeras_case() -> str:
    counts = []
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, str(HELPERS / "random_qkeras.py"), folder, str(SEEDS[0]), str(SEEDS[-1])]
        subprocess.run(command, check=True, capture_output=True)
        for seed in SEEDS:
            x, y = np.load(f"{folder}/{seed}.npz").values()
            errors = np.abs(fxnn.quantize(f"{folder}/{seed}.h5").predict(x) - y)
            counts.append(int((errors > 1e-5 * max(np.abs(y).max(), 1)).any(axis=1).sum()))
    return (
        f"{sum(counts)} of {len(x) * len(SEEDS):,} samples differ, in {np.count_nonzero(counts)} of {len(SEEDS)} models"
    )


def hardware_case(name: str, multipliers: int | None = None) -> str:
    x = np.load(SHARED / "models" / name / "reference.npz")["x"]
    with tempfile.TemporaryDirectory() as folder:
        figures = fxnn.generate(fxnn.quantize(model_path(name), x), folder, multipliers=multipliers, x=x)
        proof, cells = verify(Path(folder), simulator="verilator"), synthesize(Path(folder))
    assert figures
    return (
        f"{proof.mismatches} of {proof.samples} samples differ; interval {proof.interval_cycles:,} "
        f"({figures.interval_cycles:,}); {cells.lut:,} LUTs ({figures.lut:,}); {cells.dsp} DSP ({figures.dsp})"
    )


CASES: dict[str, Callable[[], str]] = {
    "random-tflite": random_tflite_case,
    "random-qkeras": random_qkeras_case,
    **{name: partial(hardware_case, name) for name in ("qkeras_jet3", "qonnx_tfc_1w1a", "hgq2_mnist")},
    **{name: partial(hardware_case, name, 64) for name in ("tflite_kws", "tflite_resnet8")},
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for label in chosen(CASES):
        print(f"{label}: {CASES[label]()}", flush=True)

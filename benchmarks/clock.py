"""Routes designs on the smallest part that holds them, and proves each in Verilator. Name some, or run all."""

import tempfile
import warnings
from pathlib import Path
from typing import Any

from common import chosen, spread
from designs import cells_beside, network_of

import fxnn
from fxnn.vhdl_gen.tools.synthesis import synthesize
from fxnn.vhdl_gen.tools.verification import verify

ECP5 = ("lfe5u-12f", "lfe5u-25f", "lfe5u-45f", "lfe5u-85f")
# The model, its bits, its multipliers, the parts to try, and its settings.
CASES: dict[str, tuple[str, int, Any, tuple[str, ...], dict[str, str]]] = {
    "cnn": ("fashion_cnn", 6, 16, ECP5, {}),
    "digits": ("fpga_digit_detector", 6, 16, ECP5, {}),
    "mlp": ("fashion_mlp", 8, 32, ECP5, {}),
    "kws": ("mlperf_kws_dscnn", 8, 64, ECP5, {}),
    **{f"random{seed}": (f"random{seed}", 8, 16, ECP5, {}) for seed in (101, 102, 103)},
    "up5k": ("fashion_cnn", 6, "fit", ("ice40up5k",), {"output": "class"}),
}


def run(name: str, bits: int, multipliers: Any, parts: tuple[str, ...], settings: dict[str, str]) -> str:
    network = network_of(name, bits, **settings)
    with tempfile.TemporaryDirectory() as folder:
        options = {"architecture": "dataflow", "multipliers": multipliers, "force": True}
        estimates = (fxnn.generate(network, folder, part=part, **options) for part in parts)
        estimate = next(estimate for estimate in estimates if estimate.fits)
        proof = verify(Path(folder), simulator="verilator")
        found = synthesize(Path(folder), route=True, seeds=(1, 2, 3))
    cycles = (estimate.latency_cycles, estimate.interval_cycles)
    return (
        f"{found.part}: {spread(found.clocks_mhz, '.0f')} MHz, limited {found.critical_path}; "
        f"{proof.mismatches} of {proof.samples} samples differ; cycles {cycles}, "
        f"simulated {(proof.latency_cycles, proof.interval_cycles)}; {cells_beside(found, estimate)}"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", fxnn.FxnnWarning)
    for label in chosen(CASES):
        print(f"{label} on the {run(*CASES[label])}", flush=True)

"""Fits designs to a part, proves each in Verilator, and counts its cells or routes it. Name some, or run all."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from common import chosen, model_path, spread
from designs import cells_beside, network_of

import fxnn
from fxnn.hardware.figures import Estimate
from fxnn.vhdl_gen.tools.synthesis import synthesize
from fxnn.vhdl_gen.tools.verification import verify

PLAIN_MULTIPLIERS = 28  # One for each DSP block of an lfe5u-25f.
RATES = 40


def proven(folder: Path, estimate: Estimate) -> str:
    proof = verify(folder, samples=4, simulator="verilator")
    return (
        f"{estimate.multipliers} multipliers; {proof.mismatches} of {proof.samples} samples differ; latency and "
        f"interval {estimate.latency_cycles, estimate.interval_cycles}, "
        f"simulated {proof.latency_cycles, proof.interval_cycles}"
    )


def counted(folder: Path, name: str, bits: int | None, part: str) -> str:
    network = network_of(name, bits) if bits else fxnn.quantize(fxnn.load_model(model_path(name)))
    estimate = fxnn.generate(network, folder, architecture="dataflow", multipliers="fit", part=part)
    return f"{part}: {proven(folder, estimate)}; {cells_beside(synthesize(folder), estimate)}"


def routed(folder: Path, name: str) -> str:
    network, part = network_of(name, 4), "lfe5u-25f"
    plain = fxnn.generate(network, folder, multipliers=PLAIN_MULTIPLIERS, part=part)
    estimate = fxnn.generate(network, folder, multipliers="fit", part=part)
    found = synthesize(folder, route=True, seeds=(1, 2, 3))
    return (
        f"{plain.interval_cycles / estimate.interval_cycles:.1f} times as fast as {plain.interval_cycles} cycles; "
        f"{proven(folder, estimate)}; {spread(found.clocks_mhz, '.0f')} MHz, limited {found.critical_path}; "
        f"{cells_beside(found, estimate)}"
    )


def rates(folder: Path, name: str) -> str:
    """At rates from that of the smallest design to that of the fastest, in equal ratios."""
    network = network_of(name, 8)

    def reached(**options: float | str) -> float:
        return fxnn.generate(network, folder, part="xc7z020", **options).samples_per_second

    least = reached(rate=1e-3)
    asked = np.geomspace(least, reached(multipliers="fit"), RATES + 1)[1:]
    ratios = np.array([reached(rate=rate) / rate for rate in asked])
    beyond = [f"{ratio:.2f} at {rate / least:.2f}" for ratio, rate in zip(ratios, asked) if ratio > 1.5]
    return f"{spread(ratios, '.2f')} times the rate asked; over 1.5, at so many times the least rate: {beyond}"


CASES = {
    **{f"resnet8-{bits}": partial(counted, name="mlperf_resnet8", bits=bits, part="xc7z020") for bits in (8, 4)},
    "kws": partial(counted, name="tflite_kws", bits=None, part="lfe5u-25f"),
    **{name: partial(routed, name=name) for name in ("fashion_cnn", "fpga_digit_detector", "random101")},
    **{f"rates-{name}": partial(rates, name=name) for name in ("fashion_mlp", "fashion_cnn", "random102")},
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", fxnn.FxnnWarning)
    for label in chosen(CASES):
        with tempfile.TemporaryDirectory() as scratch:
            print(f"{label}: {CASES[label](Path(scratch))}", flush=True)

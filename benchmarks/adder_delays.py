"""Routes fully parallel designs with two to six adders in a stage, and fits a family's `Delays` to their rates.

Name some parts, or run all. The model is random, and no other benchmark reports on it.
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np
from designs import chosen

import fxnn
from fxnn.hardware.targets.target import Target
from fxnn.model.activations import Rectifier
from fxnn.model.builder import Builder
from fxnn.model.operations import Linear
from fxnn.vhdl_gen.tools.synthesis import synthesize

SIZES = {"lfe5u-25f": (20, 16, 6), "ice40hx8k": (12, 10, 4), "ice40up5k": (12, 10, 4)}
SEEDS = (1, 2, 3)
BITS, SUM_BITS = 5, 15


def random_network(sizes: tuple[int, ...]) -> fxnn.Network:
    random, builder = np.random.default_rng(100), Builder()
    builder.origin = ("x", "InputLayer")
    x = builder.input(sizes[:1])
    for index, neurons in enumerate(sizes[1:]):
        builder.origin = (f"dense{index}", "Dense")
        kernel, bias = (random.normal(size=shape).astype(np.float32) for shape in ((*x.shape, neurons), neurons))
        x = builder.activation(builder.linear(x, Linear(kernel, bias, neurons)), Rectifier())
    config = {"model": {"input": BITS}, "layers": {f"dense{index}": {"activations": BITS}}}
    return fxnn.quantize(builder.model("random", [x], ()), random.normal(size=(300, sizes[0])), BITS, config=config)


def period_ns(network: fxnn.Network, part: str, adders: int) -> float:
    """At the highest clock for which fxnn puts so many adders in a stage."""
    clocks = np.arange(300, 1, -0.5).tolist()
    clock_mhz = next(mhz for mhz in clocks if Target.of(part, mhz).adders_in_a_stage(SUM_BITS) >= adders)
    with tempfile.TemporaryDirectory() as folder:
        fxnn.generate(network, folder, multipliers="full", part=part, clock_mhz=clock_mhz)
        result = synthesize(Path(folder), route=True, seeds=SEEDS)
    print(f"  {adders} adders, for {clock_mhz:g} MHz: {result.clocks_mhz} MHz, {result.critical_path}", flush=True)
    return 1000 / min(result.clocks_mhz)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in chosen(SIZES):
        counts, carry = (2, 3, 4, 6), Target.of(name).family.delays.carry
        periods = [period_ns(random_network(SIZES[name]), name, count) for count in counts]
        adder, rest = np.polyfit(counts, periods, 1)
        print(f"{name}: Delays({rest - carry * SUM_BITS:.1f}, {adder:.1f}, {carry})", flush=True)

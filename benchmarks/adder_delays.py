"""Routes fully parallel designs with two to six adders in a stage, and fits a family's `Delays` to their rates.

Name some parts, or run all. `wires` places larger designs on the ECP5, for the delay that grows with a layer's size.
The models are random, and no other benchmark reports on them.
"""

import tempfile
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
from common import chosen
from placing import without_routing

import fxnn
from fxnn.formats.integers import signed_digits
from fxnn.hardware.targets.target import Target
from fxnn.model.activations import Rectifier
from fxnn.model.building.builder import Builder
from fxnn.model.operations import Linear
from fxnn.network.network import unwrapped
from fxnn.vhdl_gen.tools.synthesis import synthesize

SIZES = {"lfe5u-25f": (20, 16, 6), "ice40hx8k": (12, 10, 4), "ice40up5k": (12, 10, 4)}
LARGE_SIZES, LARGE_PART = ((32, 32, 8), (48, 48, 12), (64, 56, 16)), "lfe5u-85f"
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


def wire_delay(adders: int = 4) -> float:
    delays, roots, each = Target.of(LARGE_PART).family.delays, [], []
    forced = mock.patch.object(Target, "adders_in_a_stage", return_value=adders)
    for network in map(random_network, LARGE_SIZES):
        with tempfile.TemporaryDirectory() as folder, forced, without_routing():
            fxnn.generate(network, folder, multipliers="full", part=LARGE_PART, clock_mhz=55)
            (clock_mhz,) = synthesize(Path(folder), route=True).clocks_mhz
        roots.append(np.sqrt(signed_digits(unwrapped(network).graph.weighted_sums[0].matrix).sum()))
        each.append((1000 / clock_mhz - delays.stage - delays.carry * SUM_BITS) / adders)
        print(f"  {roots[-1] ** 2:,.0f} digits: {each[-1]:.2f} ns an adder", flush=True)
    return float(np.dot(roots, each) / np.dot(roots, roots))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in chosen([*SIZES, "wires"]):
        if name == "wires":
            print(f"wires: {wire_delay():.3f}", flush=True)
            continue
        counts, carry = (2, 3, 4, 6), Target.of(name).family.delays.carry
        periods = [period_ns(random_network(SIZES[name]), name, count) for count in counts]
        adder, rest = np.polyfit(counts, periods, 1)
        print(f"{name}: Delays({rest - carry * SUM_BITS:.1f}, {adder:.1f}, {carry})", flush=True)

"""alkaid's design for the same integers, proven in Verilator and taken through fxnn's own Yosys script."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from alkaid.codegen import RTLModel
from alkaid.trace import FVArray, trace
from alkaid.trace.ops import quantize, relu
from alkaid.types import CombLogic

import fxnn
from fxnn.graph import primitives as p
from fxnn.hardware.targets.target import Target
from fxnn.network.network import unwrapped
from fxnn.vhdl_gen.manifest.schema import Hardware
from fxnn.vhdl_gen.tools.netlist import NETLIST
from fxnn.vhdl_gen.tools.synthesis import Synthesis, mapped, routed

_SAMPLES = 200


def logic_of(network: fxnn.Network) -> object:
    """Of a chain of dense layers. Every value is an integer code, as in fxnn."""
    first, *nodes = unwrapped(network).graph.nodes
    low, high = (np.full(first.shape, float(end)) for end in (first.result.low, first.result.high))
    inputs = values = FVArray.from_lhs(low, high, np.ones(first.shape), solver_options={"hard_dc": 2})
    for node in nodes:
        if isinstance(node, p.Dot):
            values = (values @ node.matrix.astype(float)) * 2.0**node.sum_shifts + node.aligned_bias.astype(float)
        elif isinstance(node, p.Requantize):
            values, format = values * 2.0**-node.shifts, node.format
            values = relu(values) if node.low == 0 else values
            if node.shifts.any() or format.width < node.sources[0].width:
                values = quantize(values, format.signed, format.width - format.signed, 0, "SAT", "RND")
        else:
            raise ValueError(f"alkaid is given no {node.op} here")
    return trace(inputs, values)


def synthesized(source: fxnn.Network | CombLogic, stages: int, target: Target, seeds: Sequence[int] = ()) -> Synthesis:
    """It has a register before the first stage, and one after each. With `seeds` it is routed too.

    Logic that is given as it stands is not proven here.
    """
    logic = logic_of(source) if isinstance(source, fxnn.Network) else source
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = RTLModel(logic, folder, "peer", n_stages=stages, ternary_fuse=False)
        model.write()
        sources = [path for path in sorted(folder.glob("src/**/*.v")) if "wrapper" not in path.name]
        (folder / NETLIST).write_text("\n".join(path.read_text() for path in sources))
        if isinstance(source, fxnn.Network):
            _prove(model, source)
        hardware = Hardware(part=target.code, clock_mhz=target.clock_mhz, top="peer")
        cells = mapped(folder, hardware, target, in_harness=bool(seeds))
        return routed(cells, folder, hardware, target, seeds) if seeds else cells


def _prove(model: RTLModel, network: fxnn.Network) -> None:
    source = unwrapped(network).graph.inputs[0].result
    codes = np.random.default_rng(0).integers(source.low, source.high, (_SAMPLES, *source.shape), endpoint=True)
    model.compile(nproc=1, openmp=False)
    if not np.array_equal(model.predict(codes.astype(np.float64)), network.run(codes)):
        raise RuntimeError("alkaid's design differs from the emulator")

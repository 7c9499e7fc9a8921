"""Proves a generated design in a simulator."""

from support import need

import fxnn
from fxnn.vhdl_gen.tools.verification import verify


def proven(network, folder, simulator="ghdl", samples=None, **options):
    need("ghdl", "iverilog" if simulator == "icarus" else simulator)
    estimate = fxnn.generate(network, folder, **options)
    result = verify(folder, samples, simulator=simulator)
    assert result, result.first_difference
    assert (result.latency_cycles, result.interval_cycles) == (estimate.latency_cycles, estimate.interval_cycles)
    return estimate


def proven_on_the_npu(network, folder, samples=None):
    """Its cycles are only estimated."""
    need("ghdl", "verilator")
    fxnn.generate(network, folder, architecture="npu")
    result = verify(folder, samples, simulator="verilator")
    assert result, result.first_difference

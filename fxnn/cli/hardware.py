"""Commands that write an accelerator, and prove and measure it."""

from __future__ import annotations

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fxnn._support.errors import CheckError
from fxnn.cli import options
from fxnn.cli.display import print_json, print_table, say, shares
from fxnn.cli.help import Command
from fxnn.cli.models import check_entry, say_check

if TYPE_CHECKING:
    from fxnn.vhdl_gen.tools.gates.netlist import Gates

_DESIGN_OPTIONS = (
    "architecture", "multipliers", "rate", "latency", "memory", "reloadable", "part", "clock_mhz", "board",
    "stream_width", "stream", "hop", "source", "video", "pixels_per_cycle", "language", "force",
    "name", "bus_clock", "package",
)  # fmt: skip


@click.command(cls=Command)
@options.network
@options.destination("DIR", "The folder to write.", required=True)
@click.option(
    "--architecture",
    metavar="dataflow|npu",
    help="Hardware for each layer, or one core for all.  [default: dataflow if it fits]",
)
@options.hardware
@click.option(
    "--memory", default="package", metavar="package|mem", help="Keep weights in the package, or in .mem files."
)
@click.option("--reloadable", is_flag=True, help="Let a host rewrite the weights over AXI4-Lite.")
@click.option("--board", metavar="NAME|FILE", help="Add a board's pins and serial link, and fill its part.")
@click.option("--stream-width", type=int, metavar="BITS", help="Give each port 8, 16, ... or 1024 bits, for AXI DMA.")
@options.stream
@click.option("--hop", metavar="STEPS|TIME", help="Run a model for clips on a sliding window, such as every 250ms.")
@click.option("--source", metavar="serial|i2s", help="i2s takes a stream from a microphone on the board's pins.")
@click.option("--video", is_flag=True, help="Take and give images as AXI4-Stream video.")
@click.option("--pixels-per-cycle", type=int, metavar="N", help="Work on N pixels at once, or N steps of a stream.")
@click.option("--bus-clock", is_flag=True, help="Put the ports on a clock of their own.")
@click.option(
    "--package", metavar="ip-xact|fusesoc|litex", help="Also describe the design for Vivado, FuseSoC or LiteX."
)
@options.name
@click.option(
    "--language", default="vhdl", metavar="vhdl|verilog", help="The language; Verilog needs GHDL.  [default: vhdl]"
)
@click.option("--blocks", metavar="DIR", help="A library of your own entities; see fxnn blocks init.")
@click.option(
    "--force", is_flag=True, help="Replace other files or designs, and write one that is too large or too slow."
)
@options.together(options.accepted_loss, options.strict, options.as_json)
def generate(out: str, as_json: bool, **shared: Any) -> None:
    """Write an accelerator in VHDL or Verilog, with its testbench.

    \b
    Examples:
      fxnn generate model.keras --data test.npz --scale 1/255 --multipliers 32 -o rtl
      fxnn generate model.keras --data test.npz --scale 1/255 --board icebreaker -o rtl
      fxnn generate net.fxnn --part lfe5u-25f --clock-mhz 100 --multipliers fit -o rtl
      fxnn generate net.fxnn --part xc7a35t --rate 5000 --latency 1ms -o rtl
      fxnn generate net.fxnn --multipliers full --output logits -o rtl
      fxnn generate filter.keras --input-range 0..1 --input-shape 1080,1920,1 --video -o video
      fxnn generate spotter.fxnn --board ulx3s-25f --source i2s --hop 64ms -o spotter
      fxnn generate rules.json --data table.csv -o classifier
    """
    from fxnn.analysis.measuring.remarks import encoding_lines, raw_input_hint, wide_tensor_lines
    from fxnn.cli.job import Job
    from fxnn.hardware.demands import Demand
    from fxnn.hardware.figures import hardware_table, use_line
    from fxnn.hardware.targets.target import Target
    from fxnn.network.network import Network
    from fxnn.vhdl_gen import block_config, generation
    from fxnn.vhdl_gen.backends.registry import FIRST_CHOICE, find_backend
    from fxnn.vhdl_gen.boards.rates import rate_text
    from fxnn.vhdl_gen.manifest.reading import read_design
    from fxnn.vhdl_gen.packaging import package_names

    chosen = {key: shared.pop(key) for key in _DESIGN_OPTIONS}
    # These refuse a wrong option before any long work.
    package_names(chosen["package"])
    Target.of(chosen["part"], chosen["clock_mhz"])
    is_causal = (chosen["stream"] or str(chosen["source"]).lower() == "i2s") and not chosen["hop"]
    Demand.of(chosen["rate"], chosen["latency"], chosen["multipliers"])
    job = Job(shared | {"stream": is_causal})
    if job.quantizes:
        find_backend((chosen["architecture"] or FIRST_CHOICE).lower()).check_weights(job.model.weight_count)
    if shared["blocks"] and job.quantizes:
        job.config = block_config(shared["blocks"], job.model, job.config)
    network, check = job.checked()
    with shares("sharing adders") as progress:
        figures = generation.generate(
            Network(network), out, blocks=shared["blocks"], x=job.data, progress=progress, **chosen
        )
    hardware = read_design(Path(out)).hardware
    if as_json:
        print_json({"architecture": hardware.architecture} | (asdict(figures) if figures else {}) | check_entry(check))
        return
    if not figures:
        say_check(check)
        say(f"Wrote {out}; files.txt lists its sources. If it has a testbench, prove it with: fxnn verify {out}")
        return
    demand = Demand.of(chosen["rate"], chosen["latency"], chosen["multipliers"], hardware.is_stream)
    print_table(*hardware_table(figures))
    say(
        f"\nAn answer takes {figures.latency_cycles:,} cycles (the latency), and a sample can start every "
        f"{figures.interval_cycles:,} (the initiation interval)."
    )
    if hardware.hop:
        say(f"A sample is a hop of {hardware.hop:,} steps, and gives the result for the clip that ends with it.")
    say(rate_text(figures, hardware))
    if demand and demand.is_met_by(figures):
        say(f"You asked for {demand.text()}, and this is the smallest design found. It has {demand.text(figures)}.")
    say(use_line(figures))
    if npu := hardware.npu:
        taken = f"{npu.memory_bytes:,} bytes of the {npu.memory.title}"
        say(f"It is an NPU with {npu.core.lanes} x {npu.core.terms} multipliers, and takes {taken}.")
    elif chosen["board"] and figures.fits and not (chosen["architecture"] or demand):
        say("It is a dataflow design, with blocks for each layer, since that fits.")
    for line in (*wide_tensor_lines(network), *encoding_lines(network), *raw_input_hint(network, job.data)):
        say(line)
    say_check(check)
    say(f"\nWrote {out}; its README.md describes the ports. Prove it with: fxnn verify {out}")
    if chosen["board"]:
        say(f"Make its bitstream with: fxnn build {out}")
        if Path(out, "build").is_dir():
            say(f"Until then, {Path(out, 'build')} holds that of the last build.")


@click.command(cls=Command)
@click.argument("folder", metavar="DIR")
@click.option(
    "--samples", type=click.IntRange(1, 10**6), metavar="N", help="The number of samples to run.  [default: all]"
)
@click.option(
    "--simulator",
    metavar="ghdl|icarus|verilator",
    help="verilator runs a netlist, much faster.  "
    "[default: ghdl for VHDL, icarus for Verilog, verilator for gates, an NPU and an FFT]",
)
@click.option("--gates", is_flag=True, help="Simulate the part's own cells, as synthesis leaves them.")
@click.option("--whole-frame", is_flag=True, help="Run frames of the design's own size, and not small ones.")
@click.option("--reload", metavar="NEW.fxnn", help="Check that this network suits the design, load it, and run it.")
@options.together(options.data_file, options.seed, options.as_json)
def verify(
    folder: str,
    samples: int | None,
    simulator: str | None,
    reload: str | None,
    gates: bool,
    whole_frame: bool,
    as_json: bool,
    **shared: Any,
) -> None:
    """Simulate a design, and compare every bit with the emulator.

    \b
    Examples:
      fxnn verify rtl
      fxnn verify rtl --simulator verilator --data test.npz --scale 1/255
      fxnn verify rtl --reload retrained.fxnn
      fxnn verify rtl --gates
      fxnn verify rtl --whole-frame
    """
    from fxnn._support.geometry import shape_text
    from fxnn.cli.job import Job
    from fxnn.network.storage import load
    from fxnn.vhdl_gen.boards.gates import verify_gates
    from fxnn.vhdl_gen.manifest.reading import read_design
    from fxnn.vhdl_gen.tools import verification

    job = Job.for_design(folder, shared, reload if reload and read_design(Path(folder)).hardware.npu else None)
    new = load(reload) if reload else None
    click.echo("Synthesizing and simulating; a large design takes minutes..." if gates else "Simulating...", err=True)
    check = verify_gates if gates else partial(verification.verify, whole_frame=whole_frame)
    result = check(Path(folder), samples, job.data, simulator, job.seed, new)
    if as_json:
        print_json(asdict(result))
    elif result:
        say(f"All {result.samples:,} samples equal the emulator's, bit for bit.")
        for name, cycles in (("Latency", result.latency_cycles), ("Initiation interval", result.interval_cycles)):
            if cycles is not None and not result.small_frame:
                say(f"{name}: {cycles:,} cycle{'s' if cycles != 1 else ''}.")
        if result.small_frame:
            say(f"They are small frames, of {shape_text(result.small_frame)}. To run whole ones, add --whole-frame.")
    if result.gates and not as_json:
        _say_coverage(result.gates)
    if not result:
        count = f"{result.mismatches:,} of {result.samples:,} samples differ from the emulator's."
        raise CheckError(f"{folder}: {count} {result.first_difference or ''}".rstrip())


def _say_coverage(gates: Gates) -> None:
    netlists = {
        "synth": "that `fxnn synth` makes, under stalls",
        "build": "that `fxnn build` places, on its serial pins",
    }
    say(f"\nSimulated the {gates.family} cells {', and those '.join(netlists[name] for name in gates.netlists)}.")
    say(f"With Yosys's models: {', '.join(gates.yosys_models)}.")
    if gates.own_models:
        say(f"With fxnn's own models, since Yosys has none: {', '.join(gates.own_models)}.")
    say(f"Not simulated: {'; '.join((*gates.not_simulated, 'placement, routing and delays'))}.")


@click.command(cls=Command)
@click.argument("folder", metavar="DIR")
@click.option("--family", metavar="xc7|xcup|ecp5|ice40|ice40up", help="The cells to map to.  [default: the design's]")
@click.option("--route", is_flag=True, help="Place and route too, on an ECP5 or iCE40, and give the clock rate.")
@options.together(options.placement_seed, options.strict, options.as_json)
def synth(folder: str, family: str | None, route: bool, seed: int, as_json: bool) -> None:
    """Synthesize a design with GHDL and Yosys, and count its cells.

    \b
    Example:
      fxnn synth rtl --route
    """
    from fxnn._support.publishing import read_manifest
    from fxnn.vhdl_gen.tools.synthesis import RESULTS, synthesize

    click.echo("Synthesizing; a large design takes minutes...", err=True)
    result = synthesize(Path(folder), family, route, [seed])
    if as_json:
        print_json(asdict(result))
    else:
        counts = (f"{count:,g}" for count in (result.lut, result.ff, result.dsp, result.bram, result.latches))
        print_table(("LUTs", "flip-flops", "DSP", "block RAM", "latches"), [list(counts)])
        say(f"\nBy Yosys, for {result.family}; a vendor's tool will differ.")
        if result.clock_mhz:
            verdict = "meets" if result.meets_clock else "misses"
            say(f"Routed on the {result.part} at {result.clock_mhz:.1f} MHz, which {verdict} the design's clock.")
            say(f"The critical path is {result.critical_path}.")
        if read_manifest(Path(folder, RESULTS)):  # Otherwise a warning has said that they were not kept.
            say(f"The logs and netlists are in {Path(folder, RESULTS)}.")
    if result.latches:
        raise CheckError(f"{folder}: the design has {result.latches} latches. Assign every signal in every branch.")


@click.group()
def blocks() -> None:
    """Work with a library of your own VHDL blocks."""


@blocks.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@options.destination("DIR", "The library's folder.", required=True)
@options.force
def init(files: tuple[str, ...], out: str, force: bool) -> None:
    """Draft blocks.yaml and a top-level template from existing entities and their packages.

    \b
    Example:
      fxnn blocks init layer_pkg.vhd layer_relu.vhd -o my_blocks
    """
    from fxnn.vhdl_gen.own_blocks.drafting import draft_library

    written, undecided = draft_library(list(map(Path, files)), Path(out), force)
    say(f"Wrote {', '.join(written)} to {out}.")
    say(f"Check the guesses and formats in blocks.yaml{f', and replace its {undecided} TODOs' if undecided else ''}.")
    say(f"Then: fxnn generate MODEL --blocks {out} -o rtl")

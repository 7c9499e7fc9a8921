"""Commands that list parts and boards, make a bitstream, and try it."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fxnn._support.errors import CheckError, FxnnError, warn
from fxnn.cli import options
from fxnn.cli.display import counting, print_json, print_table, say
from fxnn.cli.help import Command
from fxnn.cli.models import check_entry, say_check

if TYPE_CHECKING:
    from fxnn.network.integer import IntegerNetwork
    from fxnn.vhdl_gen.boards.trial import Heard


@click.command(cls=Command)
@options.as_json
def parts(as_json: bool) -> None:
    """List the FPGAs for --part, and the boards for --board."""
    from fxnn.hardware.targets.parts import RESOURCES, known_parts
    from fxnn.vhdl_gen.boards.board import known_boards

    boards = [
        {"name": board.name, "part": board.part.code, "clock_mhz": board.clock_mhz, "baud": board.baud or None}
        | {"tools": "Vivado" if board.part.family.tool == "vivado" else "open"}
        for board in known_boards()
    ]
    if as_json:
        entries = [vars(part) | {"family": part.family.name} for part in known_parts()]
        print_json({"parts": entries, "boards": boards})
        return
    rows = [
        (
            part.name,
            part.family.title,
            part.code,
            *(f"{getattr(part, key):,}" for key in RESOURCES),
            part.family.block_name,
        )
        for part in known_parts()
    ]
    print_table(("part", "family", "order code", "LUTs", "flip-flops", "DSP", "block RAM", "of"), rows, text_columns=3)
    say("\n--part takes a name or any order code of that part. With a name, the scripts get the code shown here.\n")
    board_rows = [
        (board["name"], board["part"], board["tools"], f"{board['clock_mhz']:g}", board["baud"] or "DMA")
        for board in boards
    ]
    print_table(("board", "part", "tools", "MHz", "baud"), board_rows, text_columns=3)
    say("\n--board takes one of these names, or the file of a board of your own.")


@click.command(cls=Command)
@click.argument("folder", metavar="DIR")
@click.option("--program", is_flag=True, help="Then load it into the board, with openFPGALoader.")
@options.together(options.placement_seed, options.as_json)
def build(folder: str, program: bool, seed: int, as_json: bool) -> None:
    """Make the bitstream of a design that was generated with --board. It fails if timing is missed.

    \b
    Example:
      fxnn build rtl --program
    """
    from fxnn.vhdl_gen.boards import building

    command = building.programming_command(Path(folder)) if program else None
    result = building.build(Path(folder), seed, partial(click.echo, err=True))
    if not as_json:
        say(f"The bitstream is {result.bitstream}.")
        say(f"It runs at {result.board_clock_mhz:g} MHz, and meets timing up to {result.clock_mhz:.1f} MHz.")
    if command:
        click.echo("Programming...", err=True)
        building.program(command, Path(folder), Path(result.bitstream))
    if as_json:
        print_json(asdict(result))
    elif command:
        say(f"The board is programmed. Try it with: fxnn run {folder} --data FILE --port DEVICE")


@click.command(cls=Command)
@click.argument("folder", metavar="DIR")
@click.option("--port", metavar="DEVICE", help="The board's serial port, such as /dev/ttyUSB1 or COM4.")
@click.option("--simulate", is_flag=True, help="Simulate the board in Verilator, bit by bit on its serial pins.")
@click.option(
    "--samples",
    type=click.IntRange(1, 10**7),
    metavar="N",
    help="Send only the first N samples.  [default: all, on a board]",
)
@click.option("--network", metavar="OTHER.fxnn", help="Load this network into an NPU, with no new bitstream.")
@options.together(options.data_file, options.classes, options.strict, options.as_json)
def run(
    folder: str,
    port: str | None,
    simulate: bool,
    samples: int | None,
    network: str | None,
    as_json: bool,
    **shared: Any,
) -> None:
    """Send samples to a board, and check its answers.

    A stream takes the samples as one recording. A design with a microphone shows its results as they come or, in a
    simulation, hears the samples on its pins.

    \b
    Examples:
      fxnn run rtl --data test.npz --port /dev/ttyUSB1
      fxnn run rtl --data test.npz --simulate --samples 100
    """
    from fxnn.analysis.results import doubts_of
    from fxnn.cli.job import Job
    from fxnn.network.storage import load
    from fxnn.vhdl_gen.boards.trial import listen_to_board, try_board, with_serial_line

    if simulate == (port is not None):
        raise FxnnError("give either --port DEVICE, for a board, or --simulate.")
    hardware = with_serial_line(Path(folder))
    other = load(network) if network else None
    job = Job.for_design(folder, shared, network)
    data, has_microphone = job.data, bool(hardware.serial and hardware.serial.microphone)
    if port and has_microphone and data is None:
        assert job.saved
        _show_results(islice(listen_to_board(Path(folder), port, other), samples), job.saved, as_json)
        return
    if simulate:
        click.echo("Simulating in Verilator...", err=True)
    trial = try_board(Path(folder), data, samples, port, partial(counting, "Samples"), other)
    warn(*doubts_of(trial.check) if trial.check else ())
    if as_json:
        figures = {key: value for key, value in asdict(trial).items() if key != "check"}
        print_json(figures | {"accuracy": trial.check.accuracy if trial.check else None} | check_entry(trial.check))
    else:
        if not trial.mismatches:
            say(f"All {trial.samples:,} answers equal the emulator's, bit for bit.")
        clock = " of simulated time" if simulate else ""
        rate = f"{trial.samples_a_second:,.1f} {'steps' if hardware.is_stream else 'samples'} a second{clock}"
        if has_microphone:
            say(f"It heard {rate}, with {trial.overruns or 'no'} overrun{'s' * (trial.overruns > 1)}.")
        else:
            say(f"{rate}, including the time on the serial line.")
        if trial.resent_frames:
            say(f"Frames that had to be sent again: {trial.resent_frames:,}.")
        say_check(trial.check)
    if trial.overruns:
        raise CheckError(
            f"{folder}: it lost sound, since it cannot keep up with its microphone. Generate a faster one."
        )
    if trial.mismatches:
        raise CheckError(
            f"{folder}: {trial.mismatches:,} of {trial.samples:,} answers differ from the emulator's. "
            f"{trial.first_difference} To find the layer, run: fxnn verify {folder}"
        )


def _show_results(results: Iterable[Heard], network: IntegerNetwork, as_json: bool) -> None:
    """A line for each. Ctrl-C is how a user ends it."""
    names = network.contract.classes
    click.echo("Listening; press Ctrl-C to stop.", err=True)
    with suppress(KeyboardInterrupt):
        for outputs, is_after_overrun in results:
            if as_json:
                click.echo(json.dumps({"outputs": [each.tolist() for each in outputs], "overrun": is_after_overrun}))
                continue
            values = outputs[0].reshape(-1)
            line = " ".join(f"{value:.3g}" for value in values)
            if network.output == "class" or (len(values) > 1 and len(values) == outputs[0].shape[-1]):
                best = int(values[0] if network.output == "class" else values.argmax())
                score = "" if network.output == "class" else f" ({values[best]:.2f})"
                line = f"{names[best] if best < len(names) else best}{score}"
            say(line + "  [overrun: sound was lost]" * is_after_overrun)


@click.command(name="compile", cls=Command)
@click.argument("network", metavar="NET.fxnn")
@click.option("--design", required=True, metavar="DIR", help="The folder of the NPU that is to run it.")
@options.destination("FILE.bin", "The image to write.", required=True)
@options.together(options.force, options.as_json)
def compile_image(network: str, design: str, out: str, force: bool, as_json: bool) -> None:
    """Compile a network for an NPU that is already built.

    \b
    Example:
      fxnn compile other.fxnn --design rtl -o other.bin
    """
    from fxnn.hardware.figures import hardware_table
    from fxnn.network.storage import load
    from fxnn.vhdl_gen.designs import write_image

    hardware = write_image(load(network), Path(design), Path(out), force)
    assert hardware.estimate and hardware.npu
    if as_json:
        print_json(asdict(hardware.estimate) | {"memory_bytes": hardware.npu.memory_bytes})
        return
    print_table(*hardware_table(hardware.estimate))
    say(f"\nWrote {out}. With its activations it takes {hardware.npu.memory_bytes:,} bytes of memory.")

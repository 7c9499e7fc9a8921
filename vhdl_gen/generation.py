"""Writes a network as VHDL, with its testbench and tool scripts."""

import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fxnn._support.diagnostics import Option, doubt, note, ruin
from fxnn._support.errors import CheckError, FxnnError, check_choice, warn
from fxnn._support.files import PathLike
from fxnn._support.identifiers import own_name
from fxnn._support.progress import reporting
from fxnn.hardware.blocks.movement.ports import STREAM_WIDTHS
from fxnn.hardware.demands import Demand
from fxnn.hardware.design import Shell
from fxnn.hardware.figures import Estimate, rounded
from fxnn.hardware.targets.target import Target
from fxnn.network.integer import IntegerNetwork
from fxnn.network.network import Network, unwrapped
from fxnn.network.quantized import as_quantized
from fxnn.vhdl_gen.architectures import planned
from fxnn.vhdl_gen.backends.interface import Draft, Request
from fxnn.vhdl_gen.backends.registry import FIRST_CHOICE, find_backend
from fxnn.vhdl_gen.boards import wrapping
from fxnn.vhdl_gen.boards.board import Board, find_board
from fxnn.vhdl_gen.boards.link import Link
from fxnn.vhdl_gen.boards.microphone import microphone_for, microphone_shell
from fxnn.vhdl_gen.boards.rates import link_cycles, rate_text, with_link_counted
from fxnn.vhdl_gen.bus_clock import with_bus_clock
from fxnn.vhdl_gen.emit.contract import contract_sections, contract_values, worked_example
from fxnn.vhdl_gen.emit.rendering import SCRIPTS, memory_shapes, publish_design
from fxnn.vhdl_gen.framing import as_built, check_framing, framed_shell, samples_as_built
from fxnn.vhdl_gen.manifest.ownership import model_digest
from fxnn.vhdl_gen.naming import with_own_units
from fxnn.vhdl_gen.own_blocks import streaming
from fxnn.vhdl_gen.own_blocks.binding import Binding
from fxnn.vhdl_gen.own_blocks.chaining import chained_design
from fxnn.vhdl_gen.own_blocks.library import Library
from fxnn.vhdl_gen.packaging import package_names, with_packages
from fxnn.vhdl_gen.testbench import with_testbench
from fxnn.vhdl_gen.tools.verification import verify
from fxnn.vhdl_gen.verilog.translation import in_verilog


@reporting("Generating")
def generate(
    network: Network,
    folder: PathLike,
    *,
    name: str | None = None,
    architecture: str | None = None,
    multipliers: int | str | Mapping[str, int | str] | None = None,
    rate: float | None = None,
    latency: str | None = None,
    memory: str = "package",
    reloadable: bool = False,
    part: str | None = None,
    clock_mhz: float | None = None,
    board: PathLike | None = None,
    stream_width: int | None = None,
    stream: bool = False,
    hop: int | str | None = None,
    source: str | None = None,
    video: bool = False,
    pixels_per_cycle: int | None = None,
    bus_clock: bool = False,
    language: str = "vhdl",
    package: str | Iterable[str] | None = None,
    blocks: PathLike | None = None,
    markers: Mapping[str, str] | None = None,
    x: Any = None,
    force: bool = False,
    progress: Callable[[str, float], None] | None = None,
) -> Estimate | None:
    """Writes a VHDL or Verilog design that gives the network's integers, and returns its `Estimate`.

    A design that does not fit its part, or that cannot meet the rate or the latency, raises an `FxnnError` that says
    how near the part can come.

    Args:
        network: A result of `quantize`, `finetune` or `load`.
        folder: Where the design, its testbench and its README go.
        name: Starts the name of every entity, package and file, so that two designs can share a library.
        architecture: The back end. "dataflow" gives each layer hardware of its own, and "npu" has one core that runs a
            program from memory. The default is the first if that fits the part.
        multipliers: The products a cycle for the whole design, "full" to wire in every weight, or "fit" for the fastest
            design that the part holds. A dict gives a number or "full" to single layers.
        rate: In place of that, asks for the smallest design that takes so many samples a second.
        latency: Asks for the smallest design that answers within a time such as "2ms".
        memory: "package" keeps the weights in a VHDL package, and "mem" in files, which in VHDL only Vivado reads.
        reloadable: Whether a host can rewrite the weights over AXI4-Lite.
        part: The FPGA, as `fxnn parts` lists them.
        clock_mhz: The clock, which sets the depth of the pipelines.
        board: A board's name or file. It implies the part, a clock and "fit", and adds the serial link and the pins.
        stream_width: Gives every port so many bits, as AXI DMA needs.
        stream: Whether a causal network takes an endless signal. Only a reset then clears its past.
        hop: Runs a network for clips on a sliding window, every so many steps or after a time such as "250ms".
        source: "i2s" takes the signal from a microphone on the board, and implies the smallest design that keeps up.
        video: Whether images come and go as AXI4-Stream video.
        pixels_per_cycle: Wires in every weight for so many pixels at once, or steps of a stream.
        bus_clock: Whether the ports have a clock of their own.
        language: "vhdl", or "verilog", which needs GHDL.
        package: Any of "ip-xact", "fusesoc" and "litex", for which it also describes the design.
        blocks: A library of your own entities. Their cycles are unknown, so the result is then None.
        markers: The code for markers of your own in that library's top level.
        x: Samples for the testbench, which also gets random ones.
        force: Whether to write a design that does not fit, and to replace another model's design.
        progress: A function that is called with a layer's name and the share that is done, while its adders are shared.

    Example:
        >>> import fxnn
        >>> from fxnn.demo import DATA, MODEL
        >>> data = fxnn.load_data(DATA, MODEL, scale=1 / 16)
        >>> network = fxnn.quantize(MODEL, data, bits=6)
        >>> estimate = fxnn.generate(network, "rtl", part="lfe5u-25f", multipliers=8)
        >>> estimate.fits and estimate.multipliers <= 8
        True
    """
    integer = unwrapped(network, "generate")
    architecture, language = architecture and str(architecture).lower(), str(language).lower()
    find_backend(architecture or FIRST_CHOICE)
    _check(integer, memory, language, stream_width)
    name, packages = None if name is None else own_name(name), package_names(package)
    if board is not None and (bus_clock or packages):
        raise FxnnError("--bus-clock and --package are for a system of your own. Give --part in place of --board.")
    source = str(source or "serial").lower()
    check_choice("source", source, ("serial", "i2s"))
    integer = integer.with_hop(hop)
    stream = stream or integer.needs_a_stream or hop is not None or source == "i2s"
    demand = Demand.of(rate, latency, multipliers, stream)
    if demand and blocks:
        raise FxnnError("the cycles of your own blocks are unknown. Leave out --blocks, or --rate and --latency.")
    others: dict[str, object] = {"--board": board, "--blocks": blocks, "--reloadable": reloadable}
    check_framing(video, None, others | {"--stream-width": stream_width})
    is_paced = {
        "--hop": hop,
        "--multipliers": str(multipliers).lower() not in ("none", "full"),
        "--rate or --latency": demand,
    }
    check_framing(False, pixels_per_cycle, {**others, **is_paced})
    x = None if x is None else integer.data(x)
    if stream and (reloadable or blocks):
        raise FxnnError("a stream's design has neither reloadable weights nor blocks of your own. Leave those out.")
    stored, integer = integer, as_built(integer, stream, video, pixels_per_cycle)
    x = None if x is None else samples_as_built(x, stored, integer)
    on_board = None if board is None else find_board(board)
    target = wrapping.board_target(on_board, part, clock_mhz) if on_board else Target.of(part, clock_mhz)
    target.warn_of_doubts()
    microphone = microphone_for(integer, on_board, target) if source == "i2s" else None
    if microphone and multipliers is None and not (integer.multipliers or rate):
        demand = Demand.of(microphone.sampling_rate, latency, None, is_stream=True)
    binding = None if blocks is None else Binding(Library(blocks), as_quantized(integer))
    figures = None
    if binding and binding.library.top:
        if multipliers or reloadable or memory != "package":
            raise FxnnError("multipliers, memory and reloadable shape fxnn's blocks, and this library uses none.")
        if on_board or stream_width or language != "vhdl" or name or bus_clock or packages:
            raise FxnnError(
                "name, board, stream width, bus clock, language and package shape fxnn's top level, "
                "and this library has its own."
            )
        files, hardware = chained_design(binding, as_quantized(integer), x, markers or {}, target)
    else:
        if markers:
            raise FxnnError("markers belong to a top level of your own. Give a block library with a `top`.")
        if binding and reloadable:
            raise FxnnError("only a design of fxnn's blocks alone can be reloadable. Leave out one or the other.")
        shell = (
            wrapping.board_shell(on_board, integer, stream_width, reloadable) if on_board else Shell(stream_width or 0)
        )
        if microphone:
            shell = microphone_shell(Link.of(integer, only_answers=True), microphone, target)
        if on_board and multipliers is None and not (integer.multipliers or demand):
            multipliers = "fit"
            shell = replace(shell, link_cycles=link_cycles(integer, on_board, target))
        request = Request(
            network=integer,
            target=target,
            stored=stored,
            shell=framed_shell(shell, integer, video, pixels_per_cycle),
            multipliers=multipliers,
            reloadable=reloadable,
            weights_in_files=memory == "mem" and _reads_memory_files(language, target),
            substitutes=streaming.substitutes(binding, integer) if binding else (),
            own_sources=streaming.library_files(binding) if binding else {},
            progress=progress,
            has_serial_link=bool(on_board and not on_board.zynq_preset),
            memory=on_board.memory if on_board else None,
            microphone=microphone,
            own_name=name,
        )
        if demand and on_board:
            demand = replace(demand, with_link=partial(with_link_counted, request=request, board=on_board))
        draft = _emitted(replace(request, demand=demand), architecture, on_board, force)
        own_files = binding.memory_files if binding else {}
        draft = replace(draft, files=own_files | draft.files)
        draft = with_testbench(with_bus_clock(draft) if bus_clock else draft, x)
        draft = _finished(draft, on_board, language, packages)
        if binding and language == "verilog":
            _check_translation(draft)
        files, hardware = draft.files, draft.hardware
        figures = None if binding else hardware.estimate

    if figures and str(multipliers).isdecimal() and figures.multipliers > int(str(multipliers)):
        cause = f"The design has {figures.multipliers:,} multipliers, the fewest that its layers and settings allow."
        warn(note("fewest-multipliers", cause))
    hardware = replace(hardware, model_digest=model_digest(stored))
    publish_design(Path(folder), files, hardware, force, **contract_sections(integer))
    return figures


def _emitted(request: Request, architecture: str | None, board: Board | None, force: bool) -> Draft:
    architecture, plan, figures = planned(request, architecture, force)
    core, figures = figures, with_link_counted(figures, request, board) if board else figures
    if request.network.is_stream and (rate := request.network.contract.sampling_rate):
        _check_keeps_up(figures if request.microphone else core, rate, force)
    draft = find_backend(architecture).emit(request, plan, figures)
    return draft.add({}, architecture=architecture, memories=memory_shapes(draft.placements))


def _check_keeps_up(figures: Estimate, sampling_rate: int, force: bool) -> None:
    if Demand(sampling_rate, None).is_met_by(figures):
        return
    cause = (
        f"The design takes {rounded(figures.samples_per_second or 0)} steps a second at {figures.clock_mhz:g} MHz, "
        f"and cannot keep up with the sound's {sampling_rate:,}."
    )
    remedy = f"Give --rate {sampling_rate} in place of --multipliers, a longer --hop or a faster clock."
    if not force:
        raise CheckError(ruin("too-slow", cause, f"{remedy} To write it all the same, use {{}}.", Option("force")))
    warn(doubt("too-slow", cause, remedy))


def _reads_memory_files(language: str, target: Target) -> bool:
    """Quartus ignores TEXTIO and leaves the memories empty, and only Vivado's guide promises to read it."""
    if language == "verilog" or target.family.tool == "vivado":
        return True
    cause = (
        f"The vendor's tool for the {target.part.name} may leave a memory empty that VHDL fills from a file, so the "
        "weights are in the package."
    )
    warn(note("weights-in-package", cause, "For files that it reads, give {}.", Option("language", "verilog")))
    return False


def _check_translation(draft: Draft) -> None:
    """GHDL 2 writes wrong Verilog for some VHDL, which fxnn's own blocks avoid and a user's may not."""
    with tempfile.TemporaryDirectory(prefix="fxnn-") as scratch:
        publish_design(Path(scratch), draft.files, draft.hardware, False)
        result = verify(Path(scratch))
    if not result:
        raise CheckError(
            f"as Verilog, your blocks differ from the emulator on {result.mismatches:,} of {result.samples:,} samples. "
            "GHDL 2 translates `case`, signed shifts and signed division wrongly. Avoid those, or generate VHDL."
        )


def _finished(draft: Draft, board: Board | None, language: str, packages: list[str]) -> Draft:
    if board and not board.zynq_preset:
        draft = wrapping.with_serial_wrapper(draft, board)
    if language == "verilog":
        draft = in_verilog(draft)
    elif draft.request.own_name:
        draft = with_own_units(draft)
    draft = with_packages(draft, packages)
    network, hardware = draft.request.network, draft.hardware
    example = worked_example(network, hardware.ports) if hardware.samples and not hardware.small_frame else []
    values = contract_values(network, hardware.ports)
    if board:
        draft = wrapping.with_board_files(draft, board)
        values |= wrapping.readme_values(draft, example)
    assert hardware.estimate
    rate = rate_text(hardware.estimate, draft.hardware)
    scripts = SCRIPTS[hardware.target.family.tool]
    readme = draft.render(
        "README.md", **values, example=example, board=board, rate=rate, scripts=scripts, packages=packages
    )
    return draft.add({"README.md": readme})


def _check(network: IntegerNetwork, memory: str, language: str, stream_width: int | None) -> None:
    check_choice("language", language, ("vhdl", "verilog"))
    if stream_width is not None and (not isinstance(stream_width, int) or stream_width not in STREAM_WIDTHS):
        raise FxnnError(f"a stream's width is one of {', '.join(map(str, STREAM_WIDTHS))} bits, not {stream_width!r}.")
    check_choice("memory", memory, ("package", "mem"))
    for dot in network.graph.weighted_sums:
        if dot.weights.floats is not None or (dot.bias and dot.bias.floats is not None):
            raise FxnnError(f"layer {dot.layer!r}: the blocks have no float arithmetic. Give it fixed-point formats.")

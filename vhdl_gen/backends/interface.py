"""What a back end is asked, and what it gives.

It writes a top level in VHDL with the pins of `emit.pins`. The testbench, the vectors, the README, Verilog and the
boards' wrappers are added to that in the same way for every back end.
"""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from fxnn._support.identifiers import comment_text, distinct_identifiers, identifier
from fxnn.hardware.blocks.movement.ports import slot_bytes
from fxnn.hardware.blocks.movement.video import is_video, slot_width
from fxnn.hardware.demands import Demand
from fxnn.hardware.design import Memory, Placement, Shell, Substitute
from fxnn.hardware.figures import Estimate
from fxnn.hardware.targets.target import Target
from fxnn.network import storage
from fxnn.network.formats_id import formats_id
from fxnn.network.integer import IntegerNetwork
from fxnn.npu.memories import ExternalMemory
from fxnn.vhdl_gen.emit.pins import template_values
from fxnn.vhdl_gen.emit.rendering import render
from fxnn.vhdl_gen.manifest.schema import Hardware, Microphone, Port, as_json


@dataclass(frozen=True)
class Request:
    """A back end refuses, with an FxnnError, whatever it cannot give of this."""

    network: IntegerNetwork
    target: Target
    shell: Shell  # The width of the ports, and what a board adds. The estimate counts that too.
    multipliers: Any  # As `generate` takes them.
    reloadable: bool
    weights_in_files: bool
    substitutes: Sequence[Substitute]  # The user's own blocks,
    own_sources: Mapping[str, bytes]  # and their files.
    progress: Callable[[str, float], None] | None
    has_serial_link: bool = False
    memory: ExternalMemory | None = None  # The board's, if it has any.
    stored: IntegerNetwork | None = None  # The user's own, if the design runs it in another order.
    demand: Demand | None = None  # For the smallest design that meets it or, if none does, the nearest.
    microphone: Microphone | None = None
    own_name: str | None = None  # The user's, which then starts the names of the blocks and the memory files too.

    @property
    def name(self) -> str:
        """The prefix of the design's entities and files."""
        name = self.own_name or identifier(self.network.name, "model").removeprefix("fxnn_")
        return "network_model" if name == "network" else name  # A library's package is network_params_pkg.

    def port(self, name: str, layer: str, lanes: int, beats: int) -> Port:
        """The port that carries this layer's result."""
        graph = self.network.graph
        inputs = {node.layer: node.result for node in graph.inputs}  # The layer of one may go on, with a window.
        tensor = inputs[layer] if name.startswith("s_axis") else graph.layer_results[layer]
        value_bytes = slot_bytes(tensor.width)
        port = Port(name, layer, tensor.shape, tensor.format_text, lanes, beats, slot_width(tensor, self.shell))
        port = replace(port, is_video=is_video(tensor, self.shell))
        if tensor.meaning:
            port = replace(port, scale=tensor.meaning.scale, zero_point=tensor.meaning.zero_point)
        return replace(port, slot_width=8, value_bytes=value_bytes) if self.shell.stream_width else port


@dataclass(frozen=True)
class Draft:
    """A design's folder before it is written."""

    request: Request
    hardware: Hardware
    files: dict[str, bytes]
    products: int = 1  # Those of one sample, which tell how long a simulation takes.
    small_cycles: tuple[int, int] | None = None  # The latency and the initiation interval of its small frame.
    placements: Mapping[Memory, Placement] = field(default_factory=dict)  # With those of the shell's memories.
    # GHDL's netlist loses the top level's comments and the order of each instance's ports, so Verilog takes these.
    comments: Mapping[str, str] = field(default_factory=dict)  # By the signal or the label that they precede.
    port_orders: Mapping[str, Sequence[str]] = field(default_factory=dict)  # By label.

    @classmethod
    def of(cls, request: Request, **described: Any) -> "Draft":
        """It has no sources yet. `described` are fields of `Hardware`: the estimate, the ports and any regions."""
        network, target, top = request.network, request.target, f"{request.name}_top"
        hardware = Hardware(part=target.code, clock_mhz=target.clock_mhz, top=top, clock="aclk", **described)
        stored = storage.content_of(request.stored or network)
        layout = json.dumps([list(map(as_json, records)) for records in (hardware.ports, hardware.regions)])
        identity = hashlib.sha256(stored + layout.encode()).hexdigest()[:16]
        hardware = replace(hardware, identity=identity, formats_id=formats_id(network), is_stream=network.is_stream)
        hardware = replace(hardware, hop=network.hop)
        hardware = replace(hardware, is_video=request.shell.is_video, pixels_per_cycle=request.shell.pixels_per_cycle)
        return cls(request, hardware, {storage.NETWORK_FILE: stored})

    @property
    def core(self) -> str:
        """The entity that the back end wrote."""
        return f"{self.request.name}_core" if self.hardware.has_bus_clock else self.hardware.top

    def add(self, files: dict[str, bytes], **described: Any) -> "Draft":
        """With more files, and these fields of `Hardware` changed."""
        return replace(self, files=self.files | files, hardware=replace(self.hardware, **described))

    def render(self, template: str, **more: Any) -> bytes:
        """A template in `templates`, or `<architecture>/<file>` for one in a back end's own folder."""
        request = self.request
        values = {"name": request.name, "title": comment_text(request.network.name), "shell": request.shell}
        values |= {"is_timed": not request.substitutes, "prefixes": distinct_identifiers(request.network.graph.layers)}
        return render(template, **template_values(self.hardware) | values | more)


class Backend(Protocol):
    """A module with these functions. Only it looks into its plan."""

    def check_weights(self, count: int) -> None:
        """Refuses so many weights, which the command asks before it spends time on quantizing them."""

    def plan(self, request: Request) -> Any: ...

    def estimate(self, plan: Any, /) -> Estimate:
        """The cycles, the resources, and the samples a second without a board's link."""

    def emit(self, request: Request, plan: Any, figures: Estimate) -> Draft:
        """The `sources`, and any files that they read. A `README.md.j2` of its own ends the design's README."""

"""fxnn_video_input and fxnn_video_output: ports with the framing of AXI4-Stream video."""

from dataclasses import replace

from fxnn.graph.tensor import Tensor
from fxnn.hardware.blocks.logic import counters, pipeline
from fxnn.hardware.blocks.movement.ports import slot_bytes
from fxnn.hardware.design import Block, Logic, Shell, Stream, Timing, Trait


def is_video(tensor: Tensor, shell: Shell) -> bool:
    """Whether its port is. Other tensors, such as a frame's class, have ordinary ones."""
    return shell.is_video and len(tensor.shape) == 3 and tensor.size > tensor.shape[-1]


def slot_width(tensor: Tensor, shell: Shell) -> int:
    """Plain pixels lie close together, and other codes in whole bytes."""
    is_plain = is_video(tensor, shell) and tensor.width == shell.pixel_bits and not tensor.signed
    return tensor.width if is_plain else 8 * slot_bytes(tensor.width)


def video_input(layer: str, stream: Stream, tensor: Tensor, shell: Shell) -> Block:
    generics = _generics(stream, tensor, shell)
    logic = counters(generics["LINES"], generics["LINE_BEATS"]) + pipeline(6) + Logic(gates=stream.bits / 2)
    timing, traits = Timing(stream.beats, needs=()), Trait.IS_SOURCE | Trait.IS_VIDEO | Trait.NEEDS_NO_SKID
    return Block("video_input", layer, "AXI4-Stream video in", generics, [], stream, timing, logic=logic, traits=traits)


def video_output(layer: str, stream: Stream, tensor: Tensor, shell: Shell) -> Block:
    generics = _generics(stream, tensor, shell) | {"IS_SIGNED": stream.signed}
    logic = counters(generics["LINES"], generics["LINE_BEATS"]) + pipeline(2) + Logic(0, stream.bits, stream.bits)
    about, traits = "AXI4-Stream video out", Trait.IS_SINK | Trait.IS_VIDEO | Trait.NEEDS_NO_SKID
    timing = Timing(stream.beats)
    return Block("video_output", layer, about, generics, [stream], replace(stream), timing, logic=logic, traits=traits)


def _generics(stream: Stream, tensor: Tensor, shell: Shell) -> dict[str, int]:
    frame = {"LINES": tensor.shape[0], "LINE_BEATS": stream.beats // tensor.shape[0]}
    return frame | {"LANES": stream.lanes, "WIDTH": stream.width, "SLOT_WIDTH": slot_width(tensor, shell)}

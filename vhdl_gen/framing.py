"""A network and its samples, as a design takes them: in blocks of a stream, pixel by pixel, or on a small frame."""

from dataclasses import replace

from fxnn._support.errors import FxnnError, check_count
from fxnn.data.dataset import Dataset
from fxnn.data.patches import patches_of
from fxnn.hardware.design import Shell
from fxnn.hardware.frames.pacing import MOST_PIXELS
from fxnn.network.integer import IntegerNetwork
from fxnn.network.pixel_order import in_pixel_order, samples_in_pixel_order
from fxnn.network.quantized import QuantizedNetwork, at_size
from fxnn.network.stream import in_blocks
from fxnn.vhdl_gen.manifest.schema import Hardware


def check_framing(video: bool, pixels: int | None, others: dict[str, object]) -> None:
    """`others` are options by their flags, which neither can go with."""
    if pixels is not None:
        check_count("the pixels per cycle", pixels, 1, MOST_PIXELS)
    flag = "--video" if video else "--pixels-per-cycle"
    if (video or pixels) and (given := [name for name, value in others.items() if value]):
        raise FxnnError(f"{flag} cannot go with {' or '.join(given)}. Leave out one or the other.")


def framed_shell(shell: Shell, network: IntegerNetwork, video: bool, pixels: int | None) -> Shell:
    if video and (network.is_stream or len(network.input_shapes[0]) != 3):
        raise FxnnError("--video needs a model whose input has rows, columns and channels. Leave it out.")
    if pixels and len(network.input_shapes[0]) < 2:
        raise FxnnError("the model's input has no pixels or steps. For a sample a cycle, give --multipliers full.")
    bits = network.pixel_bits if isinstance(network, QuantizedNetwork) else 0
    return replace(shell, is_video=video, pixel_bits=bits, pixels_per_cycle=pixels or 0)


def as_built(network: IntegerNetwork, is_stream: bool, is_video: bool, pixels: int | None) -> IntegerNetwork:
    if is_stream:
        return (replace(network, steps_per_cycle=pixels) if pixels else network).as_stream
    return in_pixel_order(network) if is_video or pixels else network


def as_in(network: IntegerNetwork, hardware: Hardware) -> IntegerNetwork:
    built = as_built(
        network.with_hop(hardware.hop or None), hardware.is_stream, hardware.is_video, hardware.pixels_per_cycle
    )
    return at_size(built, hardware.ports[0].shape) if hardware.is_small else built


def as_another(other: IntegerNetwork, own: IntegerNetwork, hardware: Hardware) -> IntegerNetwork:
    """Returns a network as an NPU that was made for its `own` would run it."""
    built = other.with_hop(hardware.hop or None).as_stream if hardware.is_stream else other
    if hardware.serial and hardware.serial.microphone:
        ours, theirs = (
            (
                each.graph.inputs[0].format,
                each.graph.inputs[0].conversion,
                each.contract.sampling_rate,
                each.contract.scaling,
            )
            for each in (other, own)
        )
        if ours != theirs or built.input_shapes != [hardware.ports[0].shape]:
            raise FxnnError(
                "its microphone gives another rate, format or block than that network takes. Generate a design for it."
            )
    return built


def samples_as_built(data: Dataset, network: IntegerNetwork, built: IntegerNetwork) -> Dataset:
    """They keep the size of their frames."""
    return in_blocks(built.framed, data) if built.framed else samples_in_pixel_order(data, network, built)


def cut_to_fit(data: Dataset, network: IntegerNetwork) -> Dataset | None:
    """A patch of each frame, if those are larger than the network's. None if they are smaller."""
    if list(data.shapes) == network.input_shapes:
        return data
    is_large_enough = all(given >= own for given, own in zip(data.shapes[0], network.input_shapes[0]))
    return patches_of(data, network.input_shapes, len(data), 0) if is_large_enough else None

"""An I2S microphone as the source of a stream: whether a network can take its sound, and what its entity is given."""

import math
from dataclasses import replace
from typing import Any

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import shape_text
from fxnn.hardware.blocks.movement.ports import slot_bytes
from fxnn.hardware.design import Logic, Memory, Shell
from fxnn.hardware.targets.target import Target
from fxnn.network.integer import IntegerNetwork
from fxnn.vhdl_gen.boards.board import Board
from fxnn.vhdl_gen.boards.link import Link
from fxnn.vhdl_gen.manifest.schema import Microphone

WORD_BITS = 24
_CHANGES_A_SAMPLE, _LEAST_CYCLES_A_CHANGE = 128, 3  # Of its clock.
_MOST_IDLE_BITS = 4  # At the top of an input's format, which the microphone's full scale would not reach.


def microphone_for(network: IntegerNetwork, board: Board | None, target: Target) -> Microphone:
    if not board or not board.microphone_pins:
        where = (
            f"the {board.name} names none. Add `microphone` to a file for it"
            if board
            else "there is none. Give --board"
        )
        raise FxnnError(f"--source i2s takes a microphone on a board's pins, and {where}.")
    node, contract = network.graph.inputs[0], network.contract
    if len(network.graph.inputs) > 1 or node.result.size != node.shape[0]:
        raise FxnnError(
            f"a microphone gives one number at each step, and the model takes {shape_text(node.shape[1:])}. "
            "If those are features of sound, describe them under `front_end` in a configuration."
        )
    if not (rate := contract.sampling_rate):
        raise FxnnError("the network has no sampling rate for a microphone. Give it WAV files as --data.")
    if (least := _CHANGES_A_SAMPLE * _LEAST_CYCLES_A_CHANGE * rate / 1e6) > target.clock_mhz:
        raise FxnnError(f"a microphone at {rate:,} samples a second needs a clock of {least:g} MHz. Raise --clock-mhz.")
    scale, offset = contract.scaling
    fraction, exponent = math.frexp(scale * 2 ** (contract.sample_bits - 1) if contract.sample_bits else 1)
    shift = WORD_BITS - exponent - node.format.frac_bits
    if fraction != 0.5 or offset or node.conversion or not node.format.signed:
        raise FxnnError(
            "the network's input codes are not a microphone's words times a power of two. "
            "Quantize a float model on WAV files, with no --offset, and with no --scale but a power of two."
        )
    if node.format.width + shift > WORD_BITS + _MOST_IDLE_BITS:
        raise FxnnError("the network's input reaches far past a microphone's full scale. Give it WAV files as --data.")
    return Microphone(rate, shift - board.gain_bits)


def microphone_shell(link: Link, microphone: Microphone, target: Target) -> Shell:
    """What the wrapper holds and costs."""
    logic = Logic(adders=130, gates=330, flops=330) + len(link.queues) * Logic(adders=20, gates=30, flops=50)
    shell = replace(link.shell, logic=logic, memories=tuple(link.queues))
    return replace(shell, cycles_a_step=target.clock_mhz * 1e6 / microphone.sampling_rate)


def microphone_generics(
    network: IntegerNetwork, microphone: Microphone, target: Target, queue: Memory | None
) -> dict[str, Any]:
    changes, cycles = _CHANGES_A_SAMPLE * microphone.sampling_rate, round(target.clock_mhz * 1e6)
    common, format = math.gcd(changes, cycles), network.input_formats[0]
    generics: dict[str, Any] = {"CHANGES": changes // common, "CYCLES": cycles // common, "SHIFT": microphone.shift}
    generics |= {"WIDTH": format.width, "BYTES": slot_bytes(format.width)}
    generics |= {"ROUNDING": format.rounding, "OVERFLOW": format.overflow, "DEPTH": queue.depth if queue else 0}
    return generics | ({"STYLE": f'"{target.family.styles.block_ram}"'} if queue else {})

"""The serial link: its frames, as fxnn_serial_pkg.vhd describes them, and what its wrapper holds and costs."""

import binascii
from dataclasses import dataclass
from typing import NamedTuple

from fxnn.hardware.design import Logic, Memory, Shell, ceil_log
from fxnn.network.integer import IntegerNetwork
from fxnn.npu.instructions import Near, Transfer
from fxnn.vhdl_gen.emit.vectors import wire_type
from fxnn.vhdl_gen.manifest.schema import Escapes

FRAME_END = b"\xc0"
IDENTITY_BYTES = 8
LISTEN = 0xFF  # The tag with which a frame of no samples starts a microphone.
BITS_A_BYTE = 10  # With the start bit and the stop bit.
FRAMING = 2  # Part of a design's identity. Raise it with any change to the frames.
# Those of SLIP, and one for 18, since the bytes 18 03 take the Tang Nano's USB bridge out of UART mode.
ESCAPES: Escapes = (("db", "dbdd"), ("c0", "dbdc"), ("18", "dbde"))
_STORED_BYTES = 512  # The smallest block RAM. Several samples share a frame, since USB delays each by a millisecond.


class Frame(NamedTuple):
    samples: int
    tag: int
    content: bytes = b""

    def on_the_wire(self, escapes: Escapes = ESCAPES) -> bytes:
        body = bytes([self.samples, self.tag]) + self.content
        body += _checksum(body).to_bytes(2)
        for plain, escaped in escapes:
            body = body.replace(bytes.fromhex(plain), bytes.fromhex(escaped))
        return FRAME_END + body + FRAME_END

    @classmethod
    def parsed(cls, body: bytes) -> "Frame | None":
        """From what came between two ends. A damaged frame gives None."""
        for plain, escaped in reversed(ESCAPES):
            body = body.replace(bytes.fromhex(escaped), bytes.fromhex(plain))
        return cls(body[0], body[1], body[2:-2]) if len(body) >= 4 and not _checksum(body) else None


def _checksum(body: bytes) -> int:
    return binascii.crc_hqx(body, 0xFFFF)


@dataclass(frozen=True)
class Link:
    input_bytes: tuple[int, ...]  # Of one sample, for each port.
    output_bytes: tuple[int, ...]
    is_of_npu: bool = False  # A frame then has one sample, after a transfer that starts the program.
    is_stream: bool = False
    only_answers: bool = False  # The samples come from a microphone.

    @classmethod
    def of(cls, network: IntegerNetwork, is_of_npu: bool = False, only_answers: bool = False) -> "Link":
        sizes = tuple(tensor.size * wire_type(tensor).itemsize for tensor in network.graph.ports)
        inputs = len(network.graph.inputs)
        return cls(sizes[:inputs], sizes[inputs:], is_of_npu, network.is_stream, only_answers)

    @property
    def most_samples(self) -> int:
        """In one frame."""
        return 1 if self.is_of_npu else min(max(_STORED_BYTES // max(self.input_bytes), 1), 255)

    @property
    def preamble(self) -> bytes:
        """What comes before the samples."""
        return Transfer(Near.JUMP).encoded() if self.is_of_npu else b""

    @property
    def stores(self) -> list[Memory]:
        return [Memory(size * self.most_samples, 8, True) for size in self.input_bytes]

    @property
    def queues(self) -> list[Memory]:
        """Several outputs are sent in turn, so each needs room to wait. Nor may one hold up a microphone."""
        sizes = self.output_bytes if len(self.output_bytes) > 1 or self.only_answers else ()
        return [Memory(1 << ceil_log(max(size, 2)), 8, True) for size in sizes]

    @property
    def shell(self) -> Shell:
        memories = (*self.stores, *self.queues)
        logic = Logic(adders=80, gates=260, flops=210) + len(memories) * Logic(adders=20, gates=30, flops=50)
        return Shell(stream_width=8, logic=logic, memories=memories)

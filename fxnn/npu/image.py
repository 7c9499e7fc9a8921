"""Writes a schedule as an image: a header, the transfers, all that they load, and a checksum."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fxnn.npu.core import INSTRUCTION_SET, Core
from fxnn.npu.instructions import TRANSFER_BYTES, Near, Transfer
from fxnn.npu.scheduling import Issued
from fxnn.npu.stages import ALIGNMENT, aligned
from fxnn.npu.tasks import Computing, Moving

MAGIC = b"FXNN"
HEADER_BYTES, CHECKSUM_BYTES = 48, 4


@dataclass(frozen=True)
class Image:
    content: bytes
    memory_bytes: int  # With the activations that lie after it.


def is_image(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(TRANSFER_BYTES + len(MAGIC))[TRANSFER_BYTES:] == MAGIC


def resuming(image: bytes) -> bytes:
    """Returns the jump that ends its program. It leads to a sample's start, past what a stream does only once."""
    transfers = (image[at : at + TRANSFER_BYTES] for at in range(HEADER_BYTES, len(image), TRANSFER_BYTES))
    return next(each for each in transfers if Transfer.decoded(each).near == Near.JUMP)


def assembled(once: Sequence[Issued], each_sample: Sequence[Issued], core: Core, external_bytes: int) -> Image:
    # The engine may still be busy with the sample before, or with what is done once.
    issued = [*once, each_sample[0]._replace(waits=True), *each_sample[1:]]
    movings = [_as_moving(task, core) if isinstance(task, Computing) else task for task, _ in issued]
    data = bytearray(aligned(HEADER_BYTES + TRANSFER_BYTES * (len(issued) + 1)))
    places: dict[bytes, int] = {}
    for content in (task.content for task in movings if task.content):
        if content not in places:
            places[content] = len(data)
            data += content + bytes(-len(content) % ALIGNMENT)
    data += bytes(aligned(len(data) + CHECKSUM_BYTES) - len(data))

    transfers = [
        transfer_of(task, places[task.content] if task.content else len(data), waits, core)
        for task, (_, waits) in zip(movings, issued)
    ]
    transfers.append(Transfer(Near.JUMP, far_at=HEADER_BYTES + TRANSFER_BYTES * len(once)))
    streams = [sum(task.size for task in movings if task.is_stream and task.is_outward == way) for way in (False, True)]
    header = Transfer(Near.JUMP, far_at=HEADER_BYTES).encoded() + MAGIC
    numbers = INSTRUCTION_SET, len(data), len(data) + external_bytes, *streams
    header += b"".join(number.to_bytes(4, "little") for number in numbers) + int(core.identity, 16).to_bytes(
        8, "little"
    )
    program = header.ljust(HEADER_BYTES, b"\0") + b"".join(transfer.encoded() for transfer in transfers)
    data[: len(program)] = program
    data[-CHECKSUM_BYTES:] = zlib.crc32(data[:-CHECKSUM_BYTES]).to_bytes(CHECKSUM_BYTES, "little")
    return Image(bytes(data), len(data) + external_bytes)


def _as_moving(task: Computing, core: Core) -> Moving:
    content = task.instruction.encoded(core)
    return Moving(task.layer, Near.ENGINE, 0, len(content), content, 0)


def transfer_of(task: Moving, base: int, waits: bool, core: Core) -> Transfer:
    """`base` is the address from which the task's far side counts. Whole beats move, so both sides may start early."""
    far_at = 0 if task.far_at is None else base + task.far_at
    head = far_at % core.beat_bytes
    beats = -(-(head + task.size) // core.beat_bytes)
    return Transfer(
        near=task.near,
        outward=task.is_outward,
        by_stream=task.is_stream,
        waits=waits,
        is_final=task.is_final,
        last_part=task.parts - 1,
        head=head,
        tail=beats * core.beat_bytes - head - task.size,
        near_at=task.near_at - head,
        last_beat=beats - 1,
        far_at=far_at - head,
    )

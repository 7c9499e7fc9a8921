"""The host's side of an NPU's link. Each frame resets the core, and holds transfers for it to carry out."""

from fxnn._support.errors import CheckError
from fxnn.npu.image import CHECKSUM_BYTES, resuming, transfer_of
from fxnn.npu.instructions import Near
from fxnn.npu.tasks import Moving
from fxnn.vhdl_gen.boards.host import Host, Line
from fxnn.vhdl_gen.boards.link import Link
from fxnn.vhdl_gen.manifest.schema import Hardware

_FRAME_BYTES = 1 << 13  # Of an image. A longer frame would be damaged more often.
_CHECKED_BYTES = 1 << 23  # What one transfer can read.
_CYCLES_A_BYTE, _CYCLES_TO_START = 4, 30_000  # More than any memory takes.


class NpuHost(Host):
    _OTHER = "another core"

    def __init__(self, line: Line, link: Link, hardware: Hardware) -> None:
        assert hardware.npu and hardware.serial and hardware.estimate
        self._core, self._hertz = hardware.npu.core, hardware.clock_mhz * 1e6
        cycles = 2 * (hardware.estimate.latency_cycles or 0) + _CYCLES_TO_START
        super().__init__(line, link, hardware.serial, cycles / self._hertz)

    def holds(self, image: bytes) -> bool:
        """An image ends with the checksum of the rest. The core reads the memory, so it shows damage and staleness."""
        size, self._resuming = len(image) - CHECKSUM_BYTES, resuming(image)
        tasks = [
            Moving("", Near.CHECKSUM, 0, min(size - start, _CHECKED_BYTES), far_at=start)
            for start in range(0, size, _CHECKED_BYTES)
        ]
        tasks.append(Moving("", Near.CHECKSUM, 0, CHECKSUM_BYTES, is_outward=True, is_final=True))
        found = self._answer(1, b"".join(map(self._encoded, tasks)), CHECKSUM_BYTES, self._seconds_for(size))
        return found == image[size:]

    def load(self, image: bytes) -> None:
        """Through the scratchpad. Each frame is answered with a byte, once its part is stored."""
        most = min(_FRAME_BYTES, self._core.scratchpad_bytes)
        for start in range(0, len(image), most):
            part = image[start : start + most]
            content = self._encoded(Moving("", Near.SCRATCHPAD, 0, len(part))) + part
            content += self._encoded(Moving("", Near.SCRATCHPAD, 0, len(part), far_at=start, is_outward=True))
            content += self._encoded(Moving("", Near.SCRATCHPAD, 0, 1, is_outward=True, is_final=True))
            self._answer(1, content, 1, self._seconds_for(len(part)))

    def check_holds(self, image: bytes, title: str) -> None:
        if not self.holds(image):
            raise CheckError(
                f"{self.line.name}: the image was written to the {title}, yet it reads back with another checksum. "
                "Check the memory's entry in the board's file, or generate the design with a lower --clock-mhz."
            )

    def _encoded(self, task: Moving) -> bytes:
        return transfer_of(task, 0, False, self._core).encoded()

    def _seconds_for(self, size: int) -> float:
        return (_CYCLES_A_BYTE * size + _CYCLES_TO_START) / self._hertz

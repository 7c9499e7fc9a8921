"""The host's side of the serial link. It is the same for a real port and a simulated one."""

from collections.abc import Iterator
from typing import Protocol

from fxnn._support.errors import CheckError
from fxnn.vhdl_gen.boards.link import BITS_A_BYTE, FRAME_END, IDENTITY_BYTES, LISTEN, Frame, Link
from fxnn.vhdl_gen.manifest.schema import SerialWrapper

_ATTEMPTS = 5
_SECONDS_TO_START = 0.01


class Line(Protocol):
    name: str
    delay: float  # The seconds that the line itself may add to an exchange.

    def write(self, content: bytes) -> None: ...

    def read(self, seconds: float) -> bytes:
        """What has come. It waits only for a first byte, and at most so long."""

    def now(self) -> float:
        """In seconds."""


class Host:
    _OTHER = "another network"
    _resuming = b""  # In place of the link's preamble, to go on with a stream.

    def __init__(self, line: Line, link: Link, wrapper: SerialWrapper, seconds_a_sample: float) -> None:
        self.resent = 0
        self.line, self.link, self._wrapper, self._seconds_a_sample = line, link, wrapper, seconds_a_sample
        self.microphone = wrapper.microphone
        self._tag = 0
        self._unread = b""
        self._has_heard = False
        self._signal: list[bytes] = []  # All that a stream has been sent.

    def check_identity(self, identity: str) -> None:
        found = self._exchange(0, b"", IDENTITY_BYTES, 0)
        if found is None and self._has_heard:
            raise CheckError(
                f"{self.line.name}: bytes come from it, but no answer of an fxnn design at {self._wrapper.baud:,} "
                "baud. Program the board with fxnn build --program, and check that this is its port."
            )
        if found is None:
            raise CheckError(
                f"{self.line.name}: nothing answers. Program the board with fxnn build --program; most boards forget "
                "their design when the power goes. If the board shows two ports, try the other."
            )
        if found.hex() != identity:
            raise CheckError(
                f"{self.line.name}: the board holds {self._OTHER}, or one from another release of fxnn. Its "
                f"identity is {found.hex()}, and this design's is {identity}. Program it with fxnn build --program."
            )

    def answers(self, samples: bytes) -> bytes:
        """For as many samples as a frame holds, or fewer."""
        if not self.link.is_stream:
            return self._answer(*self._question(samples, self.link.preamble))
        self._signal.append(samples)
        # A stream may have taken a frame whose answer was lost, so it starts over.
        for attempt in range(_ATTEMPTS):
            self.resent += attempt > 0
            found = self._continued(0 if attempt else len(self._signal) - 1)
            if found is not None:
                return found
        raise self._stopped()

    def _continued(self, first: int) -> bytes | None:
        """Sends the signal from that frame on, and returns the last one's answer."""
        found = b"" if first else self._exchange(0, b"", IDENTITY_BYTES, 0)
        for number in range(first, len(self._signal)):
            if found is not None:
                preamble = self._resuming if number else self.link.preamble
                found = self._exchange(*self._question(self._signal[number], preamble), tries=range(2, 3))
        return found

    def _question(self, samples: bytes, preamble: bytes) -> tuple[int, bytes, int, float]:
        count = len(samples) // sum(self.link.input_bytes)
        return count, preamble + samples, count * sum(self.link.output_bytes), count * self._seconds_a_sample

    def listen(self, seconds_a_result: float) -> Iterator[Frame]:
        """Starts a design's microphone afresh, and yields its results."""
        self.line.write(Frame(0, LISTEN).on_the_wire(self._wrapper.escapes))
        patience = 2 * seconds_a_result + self._seconds_a_sample + _SECONDS_TO_START + self.line.delay
        patience += 2 * self._seconds_to_send(max(sum(self.link.output_bytes), IDENTITY_BYTES))
        deadline, has_started = self.line.now() + patience, False
        while (left := deadline - self.line.now()) > 0:
            for frame in self._frames_within(left):
                if has_started and (frame.samples, len(frame.content)) == (1, sum(self.link.output_bytes)):
                    yield frame
                    deadline = self.line.now() + patience
                has_started |= (frame.samples, frame.tag) == (0, LISTEN)
        raise CheckError(f"{self.line.name}: the board has stopped giving results. Check its cable and power.")

    def _seconds_to_send(self, answer_bytes: int) -> float:
        """With its frame, and with every byte escaped."""
        return 2 * (answer_bytes + 6) * BITS_A_BYTE / self._wrapper.baud

    def _stopped(self) -> CheckError:
        return CheckError(
            f"{self.line.name}: the board has stopped answering; a frame went out {_ATTEMPTS} times. "
            "Check its cable and power, and that no other program has the port open."
        )

    def _answer(self, samples: int, content: bytes, answer_bytes: int, working_seconds: float) -> bytes:
        found = self._exchange(samples, content, answer_bytes, working_seconds)
        if found is None:
            raise self._stopped()
        return found

    def _exchange(
        self, samples: int, content: bytes, answer_bytes: int, working_seconds: float, tries: range = range(_ATTEMPTS)
    ) -> bytes | None:
        """The tag tells this frame's answer from a late one to the frame before. Each try waits twice as long."""
        self._tag = (self._tag + 1) % LISTEN
        wire = Frame(samples, self._tag, content).on_the_wire(self._wrapper.escapes)
        seconds = len(wire) * BITS_A_BYTE / self._wrapper.baud + self._seconds_to_send(answer_bytes)
        seconds += working_seconds + self.line.delay
        for attempt in tries:
            self.resent += attempt > tries[0]
            self.line.write(wire)
            deadline = self.line.now() + seconds * 2**attempt
            while (left := deadline - self.line.now()) > 0:
                for frame in self._frames_within(left):
                    if (frame.samples, frame.tag, len(frame.content)) == (samples, self._tag, answer_bytes):
                        return frame.content
        return None

    def _frames_within(self, seconds: float) -> list[Frame]:
        arrived = self.line.read(seconds)
        self._has_heard |= bool(arrived)
        *bodies, self._unread = (self._unread + arrived).split(FRAME_END)
        return [frame for frame in map(Frame.parsed, bodies) if frame]

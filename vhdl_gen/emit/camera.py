"""What the testbench's camera sends to a video port: frames, of which some are broken."""

from collections.abc import Sequence

import numpy as np

from fxnn.data.dataset import Dataset
from fxnn.network.integer import IntegerNetwork
from fxnn.vhdl_gen.manifest.schema import Port

# For each frame. The first are timed, and an early start is that of the frame after.
FAULTS = ("", "", "", "", "short line", "long line", "lost start", "early start", "")
_HAD_FAULT, _ENDS_SAMPLE, _TUSER, _TLAST = range(4)


def _missing(port: Port, fault: str) -> slice:
    """The beats of a frame that never come. At least one of each line does."""
    line, middle = port.packet_beats, port.shape[0] // 2 * port.packet_beats
    start = middle + (line + 1) // 2
    return {"short line": slice(start, middle + line), "early start": slice(start, port.beats)}.get(fault, slice(0))


def faults_for(ports: Sequence[Port]) -> Sequence[str]:
    """A line of one beat cannot be short."""
    cameras = [port for port in ports if port.is_input and port.is_video]
    return FAULTS if cameras and all(port.packet_beats > 1 for port in cameras) else ()


def with_gaps(network: IntegerNetwork, data: Dataset, ports: Sequence[Port], faults: Sequence[str]) -> Dataset:
    """The samples as the design completes them: with the code zero for each value that does not come."""
    inputs = [x.copy() for x in next(data.batches(len(data)))]
    for x, node, port in zip(inputs, network.graph.inputs, ports):
        for frame, fault in zip(x, faults if port.is_video else ()):
            zeros = node.real_values(np.zeros((1, *node.shape), int)).reshape(port.beats, -1)
            frame.reshape(port.beats, -1)[_missing(port, fault)] = zeros[_missing(port, fault)]
    return Dataset(tuple(inputs), data.shapes)


def as_sent(frame: np.ndarray, port: Port, number: int, faults: Sequence[str]) -> bytes:
    """From the bytes of each beat of a frame, the lines that fxnn_tb_camera reads."""
    fault, line = (*faults[number:], "")[0], port.packet_beats
    marks = np.zeros((port.beats, 4), np.uint8)
    marks[0, _TUSER] = marks[line - 1 :: line, _TLAST] = 1
    marks[:, _HAD_FAULT] = any(faults[:number]) or fault == "lost start"
    beats = np.hstack([marks, np.unpackbits(frame[:, ::-1], axis=1)])
    missing = _missing(port, fault)
    if fault == "short line":
        beats[missing.start - 1, _TLAST] = 1
    elif fault == "long line":
        beats = np.insert(beats, line - 1, beats[line - 1], axis=0)
        beats[line - 1, _TLAST] = 0
        beats[line, 4:] ^= 1
    elif fault == "lost start":  # A whole frame without its tuser comes first.
        beats = np.vstack([beats[::-1], beats])
        beats[: port.beats, :4] = marks * [0, 0, 0, 1]
    beats = np.delete(beats, missing, axis=0)
    beats[-1, _ENDS_SAMPLE] = 1
    return np.hstack([beats + ord("0"), np.full((len(beats), 1), ord("\n"), np.uint8)]).tobytes()

"""The emulator's codes as they cross a port: as bytes, and for the testbenches as a beat in binary on each line."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from fxnn._support.errors import reading
from fxnn.data.dataset import Dataset
from fxnn.exporters.writers.memory_files import word_lines
from fxnn.graph.primitives import WeightedSum
from fxnn.graph.tensor import Tensor
from fxnn.hardware.blocks.movement.ports import slot_bytes
from fxnn.network.integer import IntegerNetwork
from fxnn.vhdl_gen.emit.camera import as_sent
from fxnn.vhdl_gen.manifest.schema import Hardware, Port

WRITES_FILE = "writes.vec"


def wire_type(tensor: Tensor) -> np.dtype:
    """A value on a port: extended to whole bytes, the lowest first."""
    return np.dtype(f"<{'i' if tensor.signed else 'u'}{slot_bytes(tensor.width)}")


def as_bytes(codes: np.ndarray, tensor: Tensor) -> np.ndarray:
    """A row for each sample."""
    return np.ascontiguousarray(codes, wire_type(tensor)).reshape(len(codes), tensor.size).view(np.uint8)


def as_codes(rows: np.ndarray, tensor: Tensor) -> np.ndarray:
    """From a row of bytes for each sample, which may have padding at its end."""
    used = np.ascontiguousarray(rows[:, : tensor.size * wire_type(tensor).itemsize])
    return used.view(wire_type(tensor)).reshape(len(rows), *tensor.shape)


def beat_rows(codes: np.ndarray, tensor: Tensor, port: Port) -> np.ndarray:
    """The bytes of each beat. A sample starts a new beat, and zeros fill its last."""
    if port.slot_width % 8:
        bits = codes.reshape(-1, port.lanes, 1).astype(np.uint16) >> np.arange(port.slot_width, dtype=np.uint16) & 1
        return np.packbits(bits.reshape(len(bits), -1), axis=1, bitorder="little")
    rows = as_bytes(codes, tensor)
    beat_bytes = port.bits // 8
    return np.pad(rows, ((0, 0), (0, port.beats * beat_bytes - rows.shape[1]))).reshape(-1, beat_bytes)


def vector_batches(
    network: IntegerNetwork, data: Dataset, ports: Sequence[Port], faults: Sequence[str] = ()
) -> Iterator[dict[str, bytes]]:
    """For each batch, the next part of each port's file. The ports are the inputs and then the outputs.

    A video input has a second file, with what a camera sends. `faults` tells how it breaks each of the first frames.
    """
    tensors, done = network.graph.ports, 0
    for batch in network.results(data, tensors):
        beats: dict[str, list[np.ndarray]] = defaultdict(list)
        for port, tensor, codes in zip(ports, tensors, batch):
            beats[port.name].append(beat_rows(codes, tensor, port).reshape(len(codes), port.beats, -1))
        files = {
            f"{name}.vec": word_lines(np.hstack(own).reshape(-1, own[0].shape[-1]), 8) for name, own in beats.items()
        }
        for port in (port for port in ports if port.is_input and port.is_video):
            frames = enumerate(beats[port.name][0], done)
            files[f"{port.name}_video.vec"] = b"".join(as_sent(frame, port, number, faults) for number, frame in frames)
        done += len(batch[0])
        yield files


def vector_files(
    network: IntegerNetwork, data: Dataset, ports: Sequence[Port], faults: Sequence[str] = ()
) -> dict[str, bytes]:
    batches = list(vector_batches(network, data, ports, faults))
    return {file: b"".join(batch[file] for batch in batches) for file in batches[0]}


def stored_inputs(network: IntegerNetwork, folder: Path, ports: Sequence[Port]) -> list[np.ndarray]:
    """The real values that a design's input vectors stand for."""
    inputs = []
    for index, (node, port) in enumerate(zip(network.graph.inputs, ports)):
        sizes = [other.beats * other.bits // 8 * (other.name == port.name) for other in ports]
        path = folder / f"{port.name}.vec"
        with reading(path.name, "test vectors", "Generate the design again."):
            digits = np.frombuffer(b"".join(path.read_bytes().split()), np.uint8) & 1
            if port.slot_width % 8:
                bits = digits.reshape(-1, port.bits)[:, ::-1][:, : port.lanes * port.slot_width]
                codes = bits.reshape(-1, port.slot_width) @ (1 << np.arange(port.slot_width))
                inputs.append(node.real_values(codes.reshape(-1, *node.shape)))
                continue
            rows = np.packbits(digits.reshape(-1, port.bits), axis=1)[:, ::-1].reshape(-1, sum(sizes))
            inputs.append(node.real_values(as_codes(rows[:, sum(sizes[:index]) :], node.result)))
    return inputs


def writes_file(network: IntegerNetwork, hardware: Hardware) -> bytes:
    """One reload, for the testbenches: each write is a 32-bit address and its data, in binary."""
    writes = [(address, 1) for address in hardware.reload_locks]
    for region in hardware.regions:
        dot = network.graph.nodes[region.node]
        assert isinstance(dot, WeightedSum)
        writes += region.writes(dot)
    writes += [(address, 0) for address in hardware.reload_locks]
    return "".join(f"{address:032b}{word:032b}\n" for address, word in writes).encode()

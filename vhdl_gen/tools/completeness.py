"""A simulation proves something only if the vectors are all there, and the network is the design's own."""

from pathlib import Path

from fxnn._support.errors import CheckError, reading
from fxnn._support.publishing import digest
from fxnn.data.dataset import Dataset
from fxnn.network.formats_id import formats_id
from fxnn.network.integer import IntegerNetwork
from fxnn.network.quantized import at_size
from fxnn.network.storage import NETWORK_FILE, load
from fxnn.vhdl_gen.emit.vectors import stored_inputs, vector_files
from fxnn.vhdl_gen.framing import as_in
from fxnn.vhdl_gen.manifest.reading import read_design
from fxnn.vhdl_gen.manifest.schema import Hardware


def check_vectors(folder: Path) -> None:
    manifest = read_design(folder)
    counts = {name: entry.lines for name, entry in manifest.files.items() if entry.lines}
    hardware = manifest.hardware.benched
    counts |= {f"{port.name}.vec": hardware.samples * port.beats for port in hardware.streams if hardware.samples}
    for name, count in counts.items():
        with reading(folder / name, "test vectors", "Generate the design again."):
            found = len((folder / name).read_bytes().split())
        if found < count:
            raise CheckError(
                f"{folder / name}: it has {found:,} of its {count:,} lines, so part of the test is missing. "
                "Generate the design again."
            )


def check_image(folder: Path) -> None:
    manifest = read_design(folder)
    if not (npu := manifest.hardware.npu):
        return
    path = folder / npu.image
    if not path.is_file() or manifest.files[npu.image].sha256 != digest(path):
        raise CheckError(f"{path}: it is missing, or is not the image that fxnn wrote. Generate the design again.")


def checked_network(folder: Path, uses_stored_vectors: bool = False) -> IntegerNetwork:
    """The design's network, as the design takes its samples."""
    manifest, network = read_design(folder), load(folder / NETWORK_FILE)
    hardware = manifest.hardware
    check_image(folder)
    network = as_in(network, hardware)
    if manifest.files[NETWORK_FILE].sha256 == digest(folder / NETWORK_FILE):
        return network
    stated = [(port.shape, port.format) for port in hardware.ports]
    may_be_its_own = not hardware.pins_network and hardware.formats_id == formats_id(network)
    fits = may_be_its_own and stated == [(tensor.shape, tensor.format_text) for tensor in network.graph.ports]
    if not fits or (uses_stored_vectors and not _gives_stored_results(folder, network, hardware)):
        raise CheckError(
            f"{folder / NETWORK_FILE}: it is not the network that the design and its vectors were made from. "
            "Put that one back, or generate the design again."
        )
    return network


def _gives_stored_results(folder: Path, network: IntegerNetwork, hardware: Hardware) -> bool:
    hardware = hardware.benched
    network = at_size(network, hardware.ports[0].shape)
    data = Dataset(tuple(stored_inputs(network, folder, hardware.ports)), tuple(network.input_shapes))
    files = vector_files(network, data, hardware.ports)
    return all((folder / name).read_bytes().split() == content.split() for name, content in files.items())

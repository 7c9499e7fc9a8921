"""A simulation proves something only if the vectors are all there, and the network is the design's own."""

from pathlib import Path
from typing import Any

from fxnn._support.errors import CheckError
from fxnn._support.publishing import digest
from fxnn.data.dataset import Dataset
from fxnn.network.formats_id import formats_id
from fxnn.network.integer import IntegerNetwork
from fxnn.network.storage import NETWORK_FILE
from fxnn.vhdl_gen.emit.vectors import stored_inputs, vector_files


def check_vectors(folder: Path, manifest: dict[str, Any]) -> None:
    hardware = manifest["hardware"]
    counts = {name: entry["lines"] for name, entry in manifest["files"].items() if "lines" in entry}
    counts |= {f"{port['name']}.vec": hardware["samples"] * port["beats"] for port in hardware.get("ports", [])}
    for name, count in counts.items():
        found = len((folder / name).read_bytes().split())
        if found < count:
            raise CheckError(
                f"{folder / name}: it has {found:,} of its {count:,} lines, so part of the test is missing. "
                "Generate the design again."
            )


def check_network(folder: Path, manifest: dict[str, Any], network: IntegerNetwork, uses_stored_vectors: bool) -> None:
    """Where a digest cannot tell, as with reloaded weights or a manifest that has none, the vectors must."""
    hardware = manifest["hardware"]
    written = manifest["files"][NETWORK_FILE].get("sha256")
    if written == digest(folder / NETWORK_FILE):
        return
    stated = [(tuple(port["shape"]), port["format"]) for port in hardware["ports"]]
    may_be_its_own = not written or hardware.get("regions", hardware["address_width"])
    may_be_its_own = may_be_its_own and hardware.get("formats_id") in (None, formats_id(network))
    fits = may_be_its_own and stated == [(tensor.shape, tensor.format_text) for tensor in network.graph.ports]
    if not fits or (uses_stored_vectors and not _gives_stored_results(folder, network, hardware["ports"])):
        raise CheckError(
            f"{folder / NETWORK_FILE}: it is not the network that the design and its vectors were made from. "
            "Put that one back, or generate the design again."
        )


def _gives_stored_results(folder: Path, network: IntegerNetwork, ports: list[dict[str, Any]]) -> bool:
    data = Dataset(tuple(stored_inputs(network, folder, ports)), tuple(network.input_shapes))
    files = vector_files(network, data, ports)
    return all((folder / name).read_bytes().split() == content.split() for name, content in files.items())

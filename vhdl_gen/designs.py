"""The library's `verify` and `synthesize`, and compiling for an NPU. All work on a design's folder."""

from functools import partial
from pathlib import Path
from typing import Any

from fxnn._support.errors import FxnnError, check_count, located
from fxnn._support.files import PathLike, staged_file
from fxnn._support.progress import reporting
from fxnn.network import storage
from fxnn.network.integer import IntegerNetwork
from fxnn.network.network import Network, unwrapped
from fxnn.npu.image import is_image
from fxnn.vhdl_gen.boards.gates import verify_gates
from fxnn.vhdl_gen.emit.npu_programs import for_another_network
from fxnn.vhdl_gen.framing import as_another
from fxnn.vhdl_gen.manifest.reading import read_design
from fxnn.vhdl_gen.manifest.schema import Hardware
from fxnn.vhdl_gen.tools import synthesis, verification
from fxnn.vhdl_gen.tools.synthesis import Synthesis


@reporting("Simulating")
def verify(
    folder: PathLike,
    x: Any = None,
    *,
    samples: int | None = None,
    simulator: str | None = None,
    reload: Network | None = None,
    seed: int = 0,
    gates: bool = False,
    whole_frame: bool = False,
) -> verification.Verification:
    """Simulates a generated design under stalls, and compares it with the emulator. The result is true if they agree.

    It runs the design's stored samples, or the model's inputs `x`, or so many `samples` of either. The `simulator` is
    "ghdl", "icarus" or "verilator". With `reload`, the design first loads that network.
    With `gates`, it simulates the cells that synthesis makes, and the result's `gates` says whose models ran.
    A design for large frames runs the same entities on a small one, or with `whole_frame` on its own, in Verilator.
    """
    if samples is not None:
        check_count("samples", samples, 1, 10**6)
    check_count("the seed", seed, 0, 2**63)
    new = None if reload is None else unwrapped(reload, "reload")
    data = None
    if x is not None:
        is_another = new and read_design(Path(folder)).hardware.npu
        data = (new if new and is_another else storage.load(Path(folder, storage.NETWORK_FILE))).data(x)
    check = verify_gates if gates else partial(verification.verify, whole_frame=whole_frame)
    return check(Path(folder), samples, data, simulator, seed, new)


@reporting("Synthesizing")
def synthesize(folder: PathLike, *, family: str | None = None, route: bool = False, seed: int = 1) -> Synthesis:
    """Counts a generated design's cells with GHDL and Yosys, for its own part or for another `family`.

    With `route`, nextpnr also places and routes it, on an ECP5 or an iCE40, which gives its clock rate.
    """
    check_count("the seed", seed, 1, 2**31 - 1)
    return synthesis.synthesize(Path(folder), family, route, [seed])


def write_image(network: IntegerNetwork, folder: Path, path: Path, force: bool) -> Hardware:
    """Returns the design as it is with that image in its memory."""
    hardware = read_design(folder).hardware
    if hardware.npu and path.resolve() == (folder / hardware.npu.image).resolve():
        raise FxnnError(f"{path}: it is the design's own image, which `verify` and `run` need. Choose another name.")
    with located(folder):
        hardware, image = for_another_network(
            hardware, as_another(network, storage.load(folder / storage.NETWORK_FILE), hardware)
        )
    with staged_file(path) as temporary:
        if path.exists() and not (force or is_image(path)):
            raise FxnnError(f"{path}: it exists, and is not an NPU's image. Move it, or give --force.")
        temporary.write_bytes(image)
    return hardware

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
    """Simulates a generated design under random stalls, and returns a `Verification`, which is true if it is bit-exact.

    Args:
        folder: The design, as `generate` wrote it.
        x: Inputs of the model to run. By default it runs the samples that the design stores.
        samples: How many of them to run.
        simulator: "ghdl", "icarus" or "verilator".
        reload: A network that the design loads first.
        seed: Picks the stalls.
        gates: Whether to simulate the cells that synthesis makes.
        whole_frame: Whether a design for large frames runs at its own size, in Verilator, and not on a small frame.

    Example:
        >>> import fxnn
        >>> from fxnn.demo import DATA, MODEL
        >>> data = fxnn.load_data(DATA, MODEL, scale=1 / 16)
        >>> network = fxnn.quantize(MODEL, data, bits=6)
        >>> estimate = fxnn.generate(network, "rtl", multipliers=2, force=True)
        >>> fxnn.verify("rtl", samples=2).mismatches
        0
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
    """Synthesizes a generated design with GHDL and Yosys, and returns its cells as a `Synthesis`.

    Args:
        folder: The design, as `generate` wrote it.
        family: The FPGA family whose cells are counted. By default it is that of the design's part.
        route: Whether nextpnr also places and routes it, on an ECP5 or an iCE40, which gives its clock rate.
        seed: The seed of the placement.

    Example:
        >>> import fxnn
        >>> from fxnn.demo import DATA, MODEL
        >>> data = fxnn.load_data(DATA, MODEL, scale=1 / 16)
        >>> network = fxnn.quantize(MODEL, data, bits=6)
        >>> estimate = fxnn.generate(network, "rtl", multipliers=2, force=True)
        >>> fxnn.synthesize("rtl").latches
        0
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

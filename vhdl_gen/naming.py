"""A design under a name of the user's, with nothing that another design has too."""

from dataclasses import replace

from fxnn.vhdl_gen.backends.interface import Draft
from fxnn.vhdl_gen.emit.constants import digest
from fxnn.vhdl_gen.emit.units import units_in, with_prefix


def with_own_units(draft: Draft) -> Draft:
    """For VHDL. The modules of Verilog have the design's name already."""
    hardware, prefix = draft.hardware, f"{draft.request.name}_"
    own = [unit for text in draft.request.own_sources.values() for unit in units_in(text)]
    names = {
        file: with_prefix(file.encode(), prefix, own).decode() if file.endswith(".vhd") else file
        for file in draft.files
    }
    vhdl = {*hardware.wrapped.sources, *hardware.bench}
    files = {
        names[file]: with_prefix(text, prefix, own) if file in vhdl else text for file, text in draft.files.items()
    }
    serial = hardware.serial and replace(
        hardware.serial, sources=tuple(map(names.__getitem__, hardware.serial.sources))
    )
    return replace(draft, files=files).add(
        {},
        sources=tuple(names[file] for file in hardware.sources),
        bench=tuple(names[file] for file in hardware.bench),
        serial=serial,
        parameters={file: digest(files[file]) for file in hardware.parameters},
        units_prefix=prefix,
    )

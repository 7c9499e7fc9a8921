"""One thin writer for each file format. A writer yields the bytes of one memory's file, or of a whole package's."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from fxnn.exporters.options import Options
from fxnn.exporters.writers import arrays, c_header, memory_files, systemverilog, vhdl


class FileFormat(NamedTuple):
    extension: str
    write: Callable[[Any, Options], Iterable[bytes]]
    is_package: bool
    usage: str


class ModelFormat(NamedTuple):
    """Of the whole network, as `Network.to_onnx` gives it."""

    extension: str
    form: str
    usage: str


C_MODEL, C_MODEL_USAGE = "c-model", "compile the model with your program, or all four with a SystemVerilog testbench"
MODEL_FORMATS = {
    "onnx": ModelFormat(".onnx", "qdq", "run with onnxruntime, or any other runtime for ONNX"),
    "qonnx": ModelFormat(".qonnx.onnx", "qonnx", "give to hls4ml or FINN"),
}
FORMATS = {
    "vhdl": FileFormat("_pkg.vhd", vhdl.write, True, "add it to your sources, and `use work.{package}_pkg.all;`"),
    "mem": FileFormat(
        ".mem", memory_files.write_mem, False, "load with $readmemh or $readmemb, textio or an XPM memory"
    ),
    "coe": FileFormat(".coe", memory_files.write_coe, False, "give to Vivado's Block Memory Generator"),
    "mif": FileFormat(".mif", memory_files.write_mif, False, "give to a Quartus ROM or RAM as its initial contents"),
    "hex": FileFormat(
        ".hex", memory_files.write_intel_hex, False, "give to a Quartus ROM or RAM; addresses count words"
    ),
    "lattice": FileFormat(".lattice.mem", memory_files.write_lattice, False, "give to a Lattice memory module"),
    "sv": FileFormat("_pkg.sv", systemverilog.write, True, "add it to your sources, and `import {package}_pkg::*;`"),
    "c": FileFormat(".h", c_header.write, True, 'use `#include "{package}.h"`'),
    "json": FileFormat(".json", arrays.write_json, True, "read with any JSON parser"),
    "npz": FileFormat(".npz", arrays.write_npz, True, "read with numpy.load"),
}

"""Exports one array, with no network: filter taps, a lookup table."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fxnn._support.diagnostics import note
from fxnn._support.errors import FxnnError, check_choice, warn
from fxnn._support.files import PathLike, staged_file
from fxnn._support.identifiers import identifier
from fxnn._support.version import VERSION
from fxnn.exporters import layout
from fxnn.exporters.memory import Package, Section
from fxnn.exporters.options import Options
from fxnn.exporters.writers import FORMATS, FileFormat
from fxnn.exporters.writers.memory_files import write_coefficients
from fxnn.formats.fixed import Fixed, checked_codes, exact_array
from fxnn.formats.notations import FLOAT_TYPES, parse_format, small_float
from fxnn.graph.tensor import Parameter
from fxnn.quantizer.calibrating.rounding.nearest import as_floats, out_of_range

_FORMATS = FORMATS | {"fir": FileFormat(".coe", write_coefficients, False, "give to Vivado's FIR Compiler")}
_BY_SUFFIX = {".vhd": "vhdl", ".vhdl": "vhdl", ".h": "c"}
_NETWORK_OPTIONS = ("order", "banks", "bias_as_weight", "single_image")


def export_array(
    array: ArrayLike,
    path: PathLike,
    number_format: Any,
    *,
    file_format: str | None = None,
    encoded: bool = False,
    force: bool = False,
    **options: Any,
) -> None:
    """Quantizes one array, and writes it row after row as a memory file or a package.

    Args:
        array: Real numbers, or codes if they are `encoded`.
        path: The file, whose suffix names its format. In a package, `taps.vhd` declares `TAPS_DATA` in `taps_pkg`.
        number_format: A format such as "s16/15", or a `Fixed`.
        file_format: Overrules the suffix. With "fir", a `.coe` file is for the FIR Compiler and not for a block memory.
        encoded: Whether the array holds codes already.
        force: Whether to replace a file that fxnn did not write.
        **options: `pack`, `pad_depth`, `radix`, `sfixed`, `values` and `flat`, as for `fxnn.export`.

    Example:
        >>> from fxnn.exporters import export_array
        >>> _ = export_array([0.25, 0.5, 0.25], "taps.mem", "s8/7")
    """
    path, chosen = Path(path), Options.of(options)
    if misplaced := set(options) & set(_NETWORK_OPTIONS):
        raise FxnnError(f"{misplaced.pop()} applies to networks. Transpose or split the array yourself.")
    file_format = file_format or _BY_SUFFIX.get(path.suffix.lower(), path.suffix.lower()[1:])
    check_choice("file format", file_format, _FORMATS)
    if file_format == "fir" and (options or not _is_fixed_point(number_format)):
        raise FxnnError("the FIR Compiler takes plain integers. Give a format such as s12/11, and no options.")
    if os.path.lexists(path) and not force:
        raise FxnnError(f"{path}: it exists. Choose another name, or pass force=True.")
    parameter = _parameter(np.atleast_1d(exact_array(array)), number_format, encoded)
    name = identifier(path.name.split(".")[0], "array").removesuffix("_pkg")
    grid = layout.Grid.of(parameter, parameter.codes.size, chosen)
    memory = layout.place(f"{name}_data", grid, chosen, False, parameter.codes.shape)[0].memory
    if chosen.pad_depth:
        memory = layout.padded_to_power_of_two(memory)
    package = Package(name, (f"Written by fxnn {VERSION}.",), (Section(name, memories=(memory,)),))
    format = _FORMATS[file_format]
    with staged_file(path) as temporary, temporary.open("wb") as file:
        file.writelines(format.write(package if format.is_package else memory, chosen))


def _is_fixed_point(number_format: Any) -> bool:
    return str(number_format).lower() not in FLOAT_TYPES and isinstance(parse_format(number_format), Fixed)


def _parameter(values: np.ndarray, number_format: Any, encoded: bool) -> Parameter:
    if not values.size:
        raise FxnnError("the array is empty, and a memory needs at least one word.")
    if small := small_float(number_format):
        floats = small.decode(values) if encoded else as_floats(values, str(small))
        return Parameter(np.zeros(values.shape, np.int8), 1, True, (0,), floats, None, small)
    if str(number_format).lower() in FLOAT_TYPES and not encoded:
        return Parameter(np.zeros(values.shape, np.int8), 1, True, (0,), as_floats(values, str(number_format).lower()))
    format = parse_format(number_format)
    if not isinstance(format, Fixed):
        codes = checked_codes(values, Fixed(format.width, 0, False)).copy() if encoded else format.encode(values)
        if not encoded and np.abs(values).max() > 1.001 * (limit := format.decode(format.encode(np.inf))):
            warn(note("values-out-of-range", f"Values past {limit:g} saturate in {format}."))
        return Parameter(codes, format.width, False, (0 if format.kind == "lv" else format.frac_bits,), None, format)
    if encoded:
        return Parameter.in_format(checked_codes(values, format).copy(), format)
    if count := int(out_of_range(values, format).sum()):
        cause = f"{count:,} of {values.size:,} values lie outside the range of {format}, and follow its overflow rule."
        warn(note("values-out-of-range", cause, "To keep them, give the format more integer bits."))
    return Parameter.in_format(format.encode(values), format)

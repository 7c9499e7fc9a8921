"""Lays constants out in memories: order, banks, packing and padding."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.exporters.memory import Memory
from fxnn.exporters.options import MAX_BANKS, Options
from fxnn.formats.fixed import MAX_WIDTH, notation
from fxnn.formats.integers import narrowest_dtype
from fxnn.graph.tensor import Parameter


@dataclass(frozen=True, eq=False)
class Grid:
    """A constant as (values of one neuron, neurons)."""

    codes: np.ndarray
    width: int
    signed: bool
    frac_bits: int | None
    reals: np.ndarray | None
    is_float: bool = False
    kind: str = ""  # Its format, unless that is fixed point.

    @classmethod
    def of(cls, parameter: Parameter, neurons: int, options: Options, transposed: bool = False) -> "Grid":
        def as_matrix(array: np.ndarray) -> np.ndarray:
            return (array.swapaxes(-1, -2) if transposed else array).reshape(-1, neurons)

        if parameter.floats is not None and (small := parameter.small_float):
            values = as_matrix(parameter.floats)
            return cls(small.encode(values), small.width, False, None, values, False, str(small))
        if parameter.floats is not None:
            size = parameter.floats.itemsize
            return cls(as_matrix(parameter.floats).view(f"u{size}"), 8 * size, False, None, None, True)
        codes, frac_bits = as_matrix(parameter.stored_codes), np.array(parameter.frac_bits)
        reals = np.ldexp(as_matrix(parameter.unscaled), -frac_bits) if options.values == "real" else None
        kind = f"{parameter.levels} (a code c stands for 2c + 1)" if parameter.is_odd else str(parameter.system or "")
        shared = parameter.frac_bits[0] if len(set(parameter.frac_bits)) == 1 and not kind else None
        return cls(codes, parameter.stored_width, parameter.signed, shared, reals, False, kind)

    @property
    def format_text(self) -> str:
        if self.kind:
            return self.kind
        if self.is_float:
            return f"float{self.width}"
        return notation(self.width, self.frac_bits, self.signed).removesuffix("/None")

    def with_row(self, bias: "Grid") -> "Grid":
        width, signed = _common_format([self, bias], "the bias beside its weights")
        codes = np.vstack([part.codes.astype(narrowest_dtype(width, signed)) for part in (self, bias)])
        reals = None if self.reals is None or bias.reals is None else np.vstack([self.reals, bias.reals])
        frac_bits = self.frac_bits if self.frac_bits == bias.frac_bits else None
        return Grid(codes, width, signed, frac_bits, reals, self.is_float)


@dataclass(frozen=True, eq=False)
class Placed:
    """A memory, and what the manifest says of how a constant lies in it."""

    memory: Memory
    layout: dict[str, Any]


def place(name: str, grid: Grid, options: Options, by_neuron: bool, shape: tuple[int, ...] | None) -> list[Placed]:
    """`shape` is that of the rows, read in order, if they are to be shown as an array."""
    neurons = grid.codes.shape[1]
    banks = 1 if not by_neuron else neurons if options.banks == "neuron" else min(int(options.banks), neurons)
    if banks > MAX_BANKS:
        raise FxnnError(f"{name} would take {banks:,} files, past the limit of {MAX_BANKS:,}. Use fewer banks.")
    bank_neurons = math.ceil(neurons / banks)
    neuron_major = options.order == "neuron" and by_neuron and len(grid.codes) > 1

    def words(matrix: np.ndarray, bank: int) -> np.ndarray:
        columns = _padded(matrix[:, bank::banks], 1, bank_neurons)
        rows = columns.T if neuron_major else columns
        return _padded(rows, 1, math.ceil(rows.shape[1] / options.pack) * options.pack).reshape(-1, options.pack)

    rows, row_length = (bank_neurons, len(grid.codes)) if neuron_major else (len(grid.codes), bank_neurons)
    a_row_is = "neuron" if neuron_major else "input" if by_neuron and rows > 1 else "part"
    layout = {
        "rows": rows,
        "row_length": row_length,
        "row_words": math.ceil(row_length / options.pack),
        "a_row_is": a_row_is,
        "banks": banks,
    }
    if row_length % options.pack:  # The padding leaves gaps.
        shape = None
    elif banks > 1 or not shape:
        shape = (rows, row_length) if rows > 1 else (row_length,)

    placed = []
    for bank in range(banks):
        memory = Memory(
            name if banks == 1 else f"{name}_{bank:0{len(str(banks - 1))}}",
            words(grid.codes, bank),
            grid.width,
            grid.signed,
            grid.frac_bits,
            _description(grid, layout, bank, options.pack),
            shape,
            None if grid.reals is None else words(grid.reals, bank),
            grid.is_float,
        )
        placed.append(Placed(memory, layout | {"bank": bank}))
    return placed


def _description(grid: Grid, layout: dict[str, Any], bank: int, pack: int) -> str:
    rows, row_length, row, banks = (layout[key] for key in ("rows", "row_length", "a_row_is", "banks"))
    count = f"{rows} x {row_length}" if rows > 1 else row_length
    text = f"{count} values of {grid.format_text}"
    if row != "part":
        text += f", {row} after {row}"
    if 1 < banks < grid.codes.shape[1]:
        text += f"; neurons {bank}, {bank + banks}, ..."
    elif banks > 1:
        text += f"; neuron {bank}"
    if pack > 1:
        text += f"; {pack} in a word, the first lowest"
    return text


def padded_to_power_of_two(memory: Memory) -> Memory:
    depth = 1 << (memory.depth - 1).bit_length()
    if depth == memory.depth:
        return memory
    reals = None if memory.reals is None else _padded(memory.reals, 0, depth)
    return replace(memory, codes=_padded(memory.codes, 0, depth), reals=reals, shape=None)


def one_image(name: str, memories: list[Memory]) -> tuple[Memory, dict[str, int]]:
    """All memories one after another at the widest one's width, and the address of each."""
    width, signed = _common_format(memories, "one image")
    codes = np.vstack([memory.codes.astype(narrowest_dtype(width, signed)) for memory in memories])
    reals = [memory.reals for memory in memories if memory.reals is not None]
    addresses = np.cumsum([0, *(memory.depth for memory in memories)]).tolist()
    description = "the whole network; each constant starts at its address"
    image = Memory(
        name,
        codes,
        width,
        signed,
        None,
        description,
        None,
        np.vstack(reals) if reals else None,
        memories[0].is_float,
    )
    return image, dict(zip((memory.name for memory in memories), addresses))


def _common_format(parts: list[Grid] | list[Memory], purpose: str) -> tuple[int, bool]:
    signed = any(part.signed for part in parts)
    width = max(part.width + (signed and not part.signed) for part in parts)
    mixes_floats = len({part.is_float and part.width for part in parts}) > 1
    if mixes_floats or width > MAX_WIDTH:
        cause = "floats cannot share a word width with other types" if mixes_floats else f"it would take {width} bits"
        raise FxnnError(f"no one format serves for {purpose}: {cause}. Export them as separate memories.")
    return width, signed


def _padded(array: np.ndarray, axis: int, length: int) -> np.ndarray:
    missing = length - array.shape[axis]
    return np.pad(array, [(0, missing * (axis == index)) for index in range(2)]) if missing else array

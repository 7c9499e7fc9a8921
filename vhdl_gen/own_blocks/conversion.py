"""Writes parameters as constants of whatever array type a block's generic has."""

import re
import textwrap
from collections.abc import Mapping

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.formats.integers import least_width
from fxnn.vhdl_gen.emit.constants import bits_literal
from fxnn.vhdl_gen.own_blocks.properties import Array
from fxnn.vhdl_gen.own_blocks.vhdl.units import Type

_BIT_VECTORS = ("signed", "unsigned", "std_logic_vector", "std_ulogic_vector", "bit_vector", "sfixed", "ufixed")
_INTEGERS = ("integer", "natural", "positive")
_STANDARD = {"integer_vector": Type("integer", 1), "real_vector": Type("real", 1)}


def type_mark(subtype: str) -> str:
    return re.split(r"\(|\s+range\b", subtype, flags=re.IGNORECASE)[0].strip()


def constant(name: str, subtype: str, array: Array, types: Mapping[str, Type]) -> str:
    element, dimensions, is_constrained = subtype, 0, False
    known = _STANDARD | dict(types)
    while found := known.pop(type_mark(element).split(".")[-1].lower(), None):
        element = found.element
        dimensions = dimensions + found.dimensions
        is_constrained |= found.is_constrained
    base = type_mark(element).split(".")[-1].lower()
    if base in _BIT_VECTORS and not dimensions:
        bits = [_bits(code, array.width) for code in array.codes.flat][::-1]
        declared = f"{base}({len(bits) * array.width - 1} downto 0)"
        value = " & ".join(bits)
    elif base in (*_BIT_VECTORS, *_INTEGERS, "real") and dimensions in (1, 2):
        rows, zero = _literals(array, base, element)
        rest = zero if is_constrained else None
        if dimensions == 1:
            value = _aggregate([item for row in rows for item in row], rest)
        else:
            value = _aggregate([_aggregate(row, rest) for row in rows], rest and f"(others => {rest})")
        declared = type_mark(subtype)
    else:
        raise FxnnError(
            f"parameters cannot be written as {subtype}. "
            "Use a bit vector, or an array of integers, reals or bit vectors that a package declares."
        )
    body = textwrap.fill(
        value, 116, initial_indent="    ", subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )
    return f"  constant {name} : {declared} :=\n{body};"


def _literals(array: Array, base: str, element: str) -> tuple[list[list[str]], str]:
    needed = least_width(array.codes.min(), array.codes.max(), array.signed)
    if base == "real":
        values = np.ldexp(array.codes.astype(np.float64), -array.frac_bits)
        return [[f"{value:.17e}" for value in row] for row in values], "0.0"
    if base in _INTEGERS:
        if needed - array.signed > 31 or (base != "integer" and array.codes.min() < 0):
            raise FxnnError(f"its values do not fit {base}. Use a signed vector.")
        return [list(map(str, row)) for row in array.codes], "0"
    bounds = re.search(r"\(\s*(-?\d+)(?:\s*-\s*(\d+))?\s+downto\s+(-?\d+)\s*\)", element, re.IGNORECASE)
    width = int(bounds[1]) - int(bounds[2] or 0) - int(bounds[3]) + 1 if bounds else array.width
    if width < needed:
        raise FxnnError(f"its values need {needed} bits, and do not fit {element}. Set their format under `formats`.")
    return [[_bits(code, width) for code in row] for row in array.codes], "(others => '0')"


def _bits(code: int, width: int) -> str:
    return bits_literal(f"{code % (1 << width):0{width}b}")


def _aggregate(items: list[str], rest: str | None) -> str:
    if rest:  # A type of fixed size may be larger than this layer needs.
        return f"({', '.join(items)}, others => {rest})"
    return f"(0 => {items[0]})" if len(items) == 1 else f"({', '.join(items)})"

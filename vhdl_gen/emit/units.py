"""Gives entities and packages a prefix, so that the copies of two designs can share a library."""

import re
from collections.abc import Iterable

from fxnn.vhdl_gen.emit.rendering import BLOCKS


def with_prefix(text: bytes, prefix: str, more_units: Iterable[bytes] = ()) -> bytes:
    """For fxnn's own units, and some more. Strings stay as they are."""
    units = {*(path.stem.encode() for path in BLOCKS.glob("*.vhd")), *map(bytes.lower, more_units)}

    def renamed(word: re.Match[bytes]) -> bytes:
        return prefix.encode() + word[0] if word[0].lower() in units else word[0]

    return re.sub(rb'"[^"\n]*"|\b[A-Za-z]\w*', renamed, text) if prefix else text


def units_in(text: bytes) -> list[bytes]:
    return re.findall(rb"(?im)^\s*(?:entity|package)\s+(\w+)\s+is\b", text)

"""Gives fxnn's own entities and packages a prefix, so that the copies of two designs can share a library."""

import re

from fxnn.vhdl_gen.emit.rendering import BLOCKS


def with_prefix(text: bytes, prefix: str) -> bytes:
    units = {path.stem.encode() for path in BLOCKS.glob("*.vhd")}

    def renamed(word: re.Match[bytes]) -> bytes:
        return prefix.encode() + word[0] if word[0].lower() in units else word[0]

    return re.sub(rb"(?i)\bfxnn_\w+", renamed, text) if prefix else text

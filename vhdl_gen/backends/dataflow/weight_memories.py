"""The memories of weights, each an entity of its own in the form that vendors' guides show."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from fxnn.hardware.design import Constant
from fxnn.vhdl_gen.emit.constants import bits_literal, comment_lines, memory_file

_LINE_CHARACTERS = 112


class Bank(NamedTuple):
    name: str
    start: int
    depth: int


@dataclass(frozen=True)
class WeightMemory:
    label: str
    entity: str
    constant: Constant
    bank_depths: tuple[int, ...]
    style: str
    stages: int
    file: str | None  # That holds the words, in place of the package.
    base: int | None  # On the load bus, if it is reloadable.

    @property
    def depth(self) -> int:
        return len(self.constant.rows)

    @property
    def lanes(self) -> int:
        return int(self.constant.rows.shape[1])

    @property
    def bits(self) -> int:
        return self.lanes * self.constant.width

    @property
    def banks(self) -> list[Bank]:
        if len(self.bank_depths) < 2:
            return [Bank("words", 0, self.depth)]
        starts = itertools.accumulate(self.bank_depths, initial=0)
        return [Bank(f"bank{n}", start, depth) for n, (start, depth) in enumerate(zip(starts, self.bank_depths))]

    @property
    def padded_depth(self) -> int:
        return sum(bank.depth for bank in self.banks)

    def is_inverted(self, bank: Bank) -> bool:
        """It is if GHDL would take its words for zeros, as fxnn_pkg.vhd tells."""
        rows = self.constant.rows[bank.start : bank.start + bank.depth]
        if bank.depth * self.bits % 32 or rows[32 // self.bits + 1 :].any():
            return False
        bits = b"".join(memory_file(replace(self.constant, rows=rows[:33])).split()) if len(rows) else b""
        return bank.depth * self.bits > 32 and b"1" in bits[:32] and b"1" not in bits[32:]

    def declaration(self) -> str:
        """For the package: the type of its words and, unless a file has them, the words."""
        text = f"  type {self.label}_type is array (natural range <>) of std_logic_vector({self.bits - 1} downto 0);"
        if not self.file:
            body = ",\n".join(self._lines())
            subtype = f"{self.label}_type(0 to {self.padded_depth - 1})"
            text += f"\n  constant {self.label.upper()} : {subtype} := (\n{body}\n  );"
        about = f"{self.constant.description}, each of {self.constant.width} bits, the first lowest"
        return f"{comment_lines(about)}\n{text}"

    def _lines(self) -> Iterator[str]:
        words = list(map(bits_literal, memory_file(self.constant).decode().split()))
        per_line = 1 << max(_LINE_CHARACTERS // (len(words[0]) + 2), 1).bit_length() - 1
        for start in range(0, len(words), per_line):
            yield "    " + ("0 => " if self.padded_depth == 1 else "") + ", ".join(words[start : start + per_line])
        if self.padded_depth > self.depth:
            yield "    others => (others => '0')"

"""The generics of a core, as fxnn_npu_pkg.vhd has them, and what a network can ask beyond them."""

import hashlib
from dataclasses import astuple, dataclass

from fxnn._support.errors import FxnnError

INSTRUCTION_SET = 1  # Its version. Raise it with any change that an image can notice.
MULTIPLIER_BITS, SHIFT_BITS, ZERO_BITS = 32, 7, 18


class TooWide(FxnnError):
    """A core with wider operands or sums might run the network."""


class TooLarge(FxnnError):
    """A core with more memory might run the network."""


@dataclass(frozen=True)
class Core:
    lanes: int  # The output channels that the array works on at once.
    terms: int  # The products that each lane adds in a cycle.
    input_bytes: int  # Of the widest activation that the array takes.
    weight_bits: int
    sum_bits: int
    count_bits: int  # Of each loop's counter.
    port_bytes: int  # What one read of the scratchpad gives.
    scratchpad_bytes: int
    weight_words: int  # A word has a weight for each of the array's multipliers.
    channels: int  # The records of bias, multiplier and shift that it holds.
    beat_bytes: int  # Of the memory port.
    pace: int  # The cycles that the rescaler takes for each result.
    pairs: int  # So many SB_MAC16s make two products each.
    packed: int  # The products of a shared term that one DSP block makes.
    has_spram: bool
    limits: tuple[int, int]  # The widest operands of one multiplier.

    @property
    def identity(self) -> str:
        """An image runs on every core that has the identity of the one that it was compiled for."""
        return hashlib.sha256(repr((INSTRUCTION_SET, astuple(self))).encode()).hexdigest()[:16]

    @property
    def multipliers(self) -> int:
        return self.lanes * self.terms

    @property
    def widest_bytes(self) -> int:
        """Of an element in the scratchpad."""
        return 4 if self.sum_bits <= 32 else 8

    @property
    def product_bits(self) -> int:
        """Of the epilogue's product."""
        return self.sum_bits + MULTIPLIER_BITS

    @property
    def digit_bits(self) -> int:
        """What a beat holds of each lane's weight."""
        return 8 * self.beat_bytes // self.lanes

    @property
    def record_bytes(self) -> int:
        return self.whole_beats(self.sum_bits + MULTIPLIER_BITS + SHIFT_BITS)

    def whole_beats(self, bits: int) -> int:
        """The bytes that so many bits take in the image."""
        return -(-bits // (8 * self.beat_bytes)) * self.beat_bytes

"""Weights of one or two bits whose levels lie evenly about zero, as two's complement's do not."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Codebook:
    """The integers from low to high, or only the odd ones."""

    low: int
    high: int
    is_odd: bool = False

    def nearest(self, values: np.ndarray) -> np.ndarray:
        rounded = 2 * np.floor(values / 2) + 1 if self.is_odd else np.rint(values)
        return np.minimum(np.maximum(rounded, self.low), self.high)


SYMMETRIC = {"binary": Codebook(-1, 1, True), "ternary": Codebook(-1, 1), "odd2": Codebook(-3, 3, True)}
STORED_BITS = {"binary": 1, "ternary": 2, "odd2": 2}


def without_low_bit(odd: np.ndarray) -> np.ndarray:
    """That bit is always set, so a memory holds the c of 2c + 1."""
    return odd >> 1

"""Cuts weights into limbs, for sums that do not fit the kernels' 32 bits."""

import math

import numpy as np

from fxnn.formats.integers import least_width

# Below this many taps, moving each chunk's sums to 64 bits costs more than another limb does.
_LEAST_CHUNK_TAPS = 24


def choose_limbs(weight_bits: int, largest_digit: int, taps: int) -> tuple[int, int, int]:
    """The fewest limbs for which a worthwhile chunk of taps cannot overflow 32 bits; their bits; and that chunk."""
    limbs = 1
    while True:
        limb_bits = math.ceil(weight_bits / limbs)
        chunk_taps = (2**31 - 1) // (largest_digit << limb_bits)
        # The top limb of several may reach +2^(limb_bits - 1).
        if limb_bits <= (16 if limbs == 1 else 15) and chunk_taps >= min(taps, _LEAST_CHUNK_TAPS):
            return limbs, limb_bits, chunk_taps
        limbs += 1


def cut_into_limbs(matrix: np.ndarray, count: int, bits: int) -> list[np.ndarray]:
    """Signed digits of the weights, the least significant first."""
    limbs, half = [], 1 << (bits - 1)
    for _ in range(count - 1):
        matrix = matrix.astype(np.result_type(matrix, np.int32 if matrix.itemsize < 4 else np.int64))
        digit = ((matrix + half) & (2 * half - 1)) - half
        limbs.append(digit)
        matrix = (matrix - digit) >> bits
    return [*limbs, matrix]


def carrying_limbs(
    matrix: np.ndarray, weight_bits: int, sum_bits: int, largest_digit: int, dropped_bits: int
) -> tuple[list[np.ndarray], int] | None:
    """Two limbs and the low one's bits, for sums that will lose their lowest `dropped_bits` anyway.

    The low limb's sum then loses its bits at once, and what is left starts the high limb's. So 32 bits hold both.
    """
    bits = max(sum_bits - 32, weight_bits - 15, 1)
    if bits > min(dropped_bits, 15):
        return None
    limbs = cut_into_limbs(matrix, 2, bits)
    reach = int(np.abs(limbs[0]).sum(axis=0, dtype=np.int64).max()) * largest_digit + (1 << bits)
    return (limbs, bits) if least_width(0, reach) <= 32 else None

"""Brings a layer's weights into their codes' range before they are rounded, with the least change to its sums.

Rounding hands an error only to the weights still to come. Here all the others make up for one that is clipped.
So clipping costs less, and the steps can be finer.
"""

import numpy as np

from fxnn.formats.symmetric import Codebook
from fxnn.quantizer.calibrating.rounding.regression import cholesky, solved

_ROUNDS = 5
_STIFFNESS = 0.5  # Of the tie between the free and the clipped weights, as a share of each input's power.


def within_range(gram: np.ndarray, ideal: np.ndarray, codebook: Codebook) -> np.ndarray:
    """Real columns w in the range with a small (w - ideal)' gram (w - ideal), by ADMM."""
    ties = _STIFFNESS * np.diagonal(gram, axis1=1, axis2=2)[:, :, None]
    upper = cholesky(gram + ties * np.eye(gram.shape[1], dtype=gram.dtype))
    clipped, excess = np.clip(ideal, codebook.low, codebook.high), np.zeros_like(ideal)
    for _ in range(_ROUNDS):
        free = ideal + solved(upper, ties * (clipped - excess - ideal))
        clipped = np.clip(free + excess, codebook.low, codebook.high)
        excess += free - clipped
    return np.asarray(clipped)

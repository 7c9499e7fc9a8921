"""Rounds a layer's weights so that its outputs, rather than the weights, stay close to the float model's.

The weights are first refitted to the float outputs from the quantized inputs. They are then rounded one input
at a time, each rounding error being handed on to the weights still to come (as in GPTQ, Frantar et al. 2022).
Arrays have the groups of a grouped convolution on their first axis.
"""

from typing import NamedTuple

import numpy as np

from fxnn.formats.integers import signed_digits
from fxnn.formats.symmetric import SYMMETRIC, Codebook
from fxnn.quantizer.calibrating.rounding.beam import lost_on_best_path
from fxnn.quantizer.calibrating.rounding.clipping import within_range
from fxnn.quantizer.calibrating.rounding.digits import cheapest_codes
from fxnn.quantizer.calibrating.rounding.regression import cholesky, refitted
from fxnn.quantizer.calibrating.rounding.rows import InputRows

_ROWS_ONE_BY_ONE = 24
_LEAST_FINE_CODE = 1 << 12  # A float32 holds too little of such a code's fraction.
_MOST_WEIGHTS_ON_PATHS = 1 << 20  # Over all tries. Larger layers have room to hand their errors on.
_MOST_WEIGHTS_IF_THOROUGH = 1 << 23
_MOST_THOROUGH_CODES = 1 << 6  # Wider weights lose too little to repay the time.
_RIDGE = 0.1


class Rounded(NamedTuple):
    codes: np.ndarray  # (groups, inputs, columns)
    errors: np.ndarray  # (groups, columns): if there are several tries, each one's mean squared error and charges


def round_compensating(
    x: InputRows,
    targets: np.ndarray,
    weights: np.ndarray,
    steps: np.ndarray,
    codebook: Codebook,
    dtype: np.dtype,
    charges: np.ndarray | None = None,
    keeps_slope: bool = False,
) -> Rounded:
    """Finds codes of the codebook for which x @ (codes * steps) is near the targets.

    `steps` is (groups, columns), and may try each of the weights' columns several times over. `charges` has the
    shape of the codes, and is the mean squared error that each signed digit of a code is worth.
    """
    tries = steps.shape[1] // weights.shape[2]
    codes = np.empty((x.groups, x.inputs, steps.shape[1]), dtype)
    errors = np.zeros(steps.shape)
    is_fine = codebook.high >= _LEAST_FINE_CODE
    is_thorough = x.fitting.is_thorough and codebook.high - codebook.low < _MOST_THOROUGH_CODES
    weights = refitted(x, targets, weights, is_fine, keeps_slope)
    for block in x.blocks:
        gram = x.with_ridge(block, _RIDGE, is_fine)
        if x.fitting.is_averaged:
            gram = x.stressing_means(gram)
        ideal = np.tile(weights[:, block.inputs], tries) / steps[:, None].astype(gram.dtype)
        in_codes = None if charges is None else charges[:, block.inputs] * x.count / steps[:, None] ** 2
        codes[:, block.inputs] = chosen = _nearest_plane(gram, ideal, codebook, in_codes, is_thorough)
        if tries > 1:
            errors += np.sum((chosen - ideal) * (gram @ (chosen - ideal)), axis=1) * steps**2 / x.count
    if charges is not None:
        errors += np.sum(charges * signed_digits(codes), axis=1)
    return Rounded(codes, errors)


def unshared_variances(x: InputRows) -> np.ndarray:
    """What the other inputs do not tell of each, as (groups, inputs). That much of a weight's error stays."""
    variances = np.empty((x.groups, x.inputs))
    for block in x.blocks:
        inverse = np.linalg.inv(x.with_ridge(block, _RIDGE, is_fine=False))
        variances[:, block.inputs] = 1 / (x.count * np.diagonal(inverse, axis1=1, axis2=2))
    return variances


def _nearest_plane(
    gram: np.ndarray, ideal: np.ndarray, codebook: Codebook, charges: np.ndarray | None, is_thorough: bool
) -> np.ndarray:
    """Integer columns q with a small (q - ideal)' gram (q - ideal). The strongest inputs are rounded first."""
    order = np.argsort(np.diagonal(gram, axis1=1, axis2=2), axis=1, kind="stable")
    group = np.arange(len(gram))[:, None]
    gram = np.array([each[rows].take(rows, axis=1) for each, rows in zip(gram, order)])
    ideal = ideal[group, order]
    charges = None if charges is None else charges[group, order]
    upper = cholesky(gram)
    pivots, powers = (np.diagonal(matrix, axis1=1, axis2=2)[:, :, None] for matrix in (upper, gram))
    aim = within_range(gram, ideal, codebook) if is_thorough else ideal
    most_on_paths = _MOST_WEIGHTS_IF_THOROUGH if is_thorough else _MOST_WEIGHTS_ON_PATHS
    if (is_thorough or codebook in SYMMETRIC.values()) and charges is None and ideal.size <= most_on_paths:
        lost = lost_on_best_path(upper, aim, codebook).astype(ideal.dtype)
    else:
        lost = np.zeros_like(ideal)
        _Sweep(upper / pivots, aim, lost, codebook, None if charges is None else charges / pivots**2, True).run()
    if is_thorough:
        lost += ideal - aim
    # With every other weight fixed, each takes its best code once more.
    _Sweep(gram / powers, ideal, lost, codebook, None if charges is None else charges / powers, False).run()
    return np.asarray(np.rint(ideal - lost)[group, np.argsort(order, axis=1)])


class _Sweep(NamedTuple):
    """Rounds each row, from the last up, after adding what the other rows have lost."""

    feedback: np.ndarray
    ideal: np.ndarray
    lost: np.ndarray
    codebook: Codebook
    charges: np.ndarray | None
    is_first: bool  # The rows above have then lost nothing yet.

    def run(self) -> None:
        self._round(0, self.ideal.shape[1], self.ideal.copy())

    def _round(self, first: int, end: int, wanted: np.ndarray) -> None:
        """For these rows, `wanted` has what all others have lost. Halving them makes for few, large products."""
        if end - first <= _ROWS_ONE_BY_ONE:
            return self._round_one_by_one(first, end, wanted)
        middle = (first + end) // 2
        upper, lower = slice(first, middle), slice(middle, end)
        if not self.is_first:
            wanted[:, lower] += self.feedback[:, lower, upper] @ self.lost[:, upper]
        self._round(middle, end, wanted)
        wanted[:, upper] += self.feedback[:, upper, lower] @ self.lost[:, lower]
        self._round(first, middle, wanted)

    def _round_one_by_one(self, first: int, end: int, wanted: np.ndarray) -> None:
        feedback, lost = self.feedback[:, :, None, first:end], self.lost[:, first:end]
        for row in reversed(range(first, end)):
            lost[:, row - first] = 0
            value = wanted[:, row] + (feedback[:, row] @ lost)[:, 0]
            if self.charges is None:
                codes = self.codebook.nearest(value)
            else:
                codes = cheapest_codes(value, self.charges[:, row], (self.codebook.low, self.codebook.high))
            lost[:, row - first] = self.ideal[:, row] - codes

"""Refits a layer's float weights to its quantized inputs, which corrects them for the errors of earlier layers.

Arrays have the groups of a grouped convolution on their first axis.
"""

import numpy as np
import scipy

from fxnn.quantizer.calibrating.rounding.rows import InputRows

_RIDGE = 1.0
_SLOPES = 0.7, 1.3  # Beyond these, a channel is too noisy to be stretched further.
# Regression takes most of the time of quantizing a large layer, and wins nothing back from so small an error.
_MANY_PRODUCTS, _SMALL_ERROR, _ROWS_TO_JUDGE = 10**9, 0.02, 512


def refitted(x: InputRows, targets: np.ndarray, weights: np.ndarray, is_fine: bool, keeps_slope: bool) -> np.ndarray:
    """Returns weights for which x @ weights is near the targets, by ridge regression.

    Regression on noisy inputs shrinks its results (regression dilution), and each layer would shrink them further.
    If it `keeps_slope`, each channel is then stretched so that its results rise one for one with its targets.
    """
    is_near = False
    if x.count * weights.size >= _MANY_PRODUCTS:
        rows = slice(None, None, x.count // _ROWS_TO_JUDGE + 1)
        residual = targets[:, rows] - x.taken(rows) @ weights
        is_near = np.sum(np.square(residual)) < _SMALL_ERROR * np.sum(np.square(targets[:, rows]))
    if not is_near:
        rows = slice(None)
        weights, residual = _regressed(x, targets, weights, is_fine)
    if not keeps_slope:
        return weights
    missing, power = (np.einsum("grc,grc->gc", targets[:, rows], each) for each in (residual, targets[:, rows]))
    slopes = 1 - missing / np.where(power > 0, power, 1)
    return np.asarray(weights / np.clip(slopes, *_SLOPES)[:, None])


def _regressed(x: InputRows, targets: np.ndarray, weights: np.ndarray, is_fine: bool) -> tuple[np.ndarray, np.ndarray]:
    """Returns the new weights, and by how much their results fall short."""
    residual, weights = targets - x.values @ weights, weights.astype(np.float64 if is_fine else np.float32)
    for block in x.blocks:
        part = x.values.take(block.inputs, axis=2) if len(x.blocks) > 1 else x.values
        change = _least_squares(x.with_ridge(block, _RIDGE, is_fine), part.mT @ residual)
        weights[:, block.inputs] += change
        residual -= part @ change.astype(np.float32)
    return weights, residual


def _least_squares(gram: np.ndarray, products: np.ndarray) -> np.ndarray:
    if gram.dtype == np.float64:
        return np.linalg.solve(gram, products)
    return solved(cholesky(gram), products)


def solved(upper: np.ndarray, products: np.ndarray) -> np.ndarray:
    """The x of gram @ x = products, from the `cholesky` factor of that matrix."""
    pairs = zip(upper, products)
    return np.array([scipy.linalg.cho_solve((factor.T, True), each, check_finite=False) for factor, each in pairs])


def cholesky(gram: np.ndarray) -> np.ndarray:
    """The upper factor. numpy takes many small matrices at once, but works in float64 whatever it is given."""
    if gram.dtype == np.float64:
        return np.linalg.cholesky(gram).mT
    return np.array([scipy.linalg.cholesky(each.T, lower=True, check_finite=False).T for each in gram])

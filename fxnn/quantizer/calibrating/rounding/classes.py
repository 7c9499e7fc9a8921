"""Rounds the weights before a softmax one class at a time, so that classes that are often confused err alike.

A softmax sees only the differences between its inputs. Each class therefore aims at its own float sums plus some of
the errors that the classes before it were left with.
"""

import numpy as np

from fxnn.formats.symmetric import Codebook
from fxnn.quantizer.calibrating.rounding.compensation import Rounded, round_compensating
from fxnn.quantizer.calibrating.rounding.rows import InputRows

# Each class solves for all inputs again, and a larger layer's errors average out anyway.
MOST_WEIGHTS, MOST_INPUTS = 1 << 14, 512
_RIDGE = 0.2  # An error that all classes share is not quite free, since the logits may be wanted too.


def round_by_class(
    x: InputRows, targets: np.ndarray, weights: np.ndarray, steps: np.ndarray, codebook: Codebook, logits: np.ndarray
) -> Rounded:
    """As `round_compensating` for one group, but `steps` is (tries, classes)."""
    tries, classes = steps.shape
    harm = _harm_of_errors(logits)
    codes = np.zeros((x.inputs, tries, classes), np.int8)
    errors = np.zeros(steps.shape)
    aims = targets[0].copy()
    left = np.ones(classes, bool)
    for own in np.argsort(-np.diag(harm), kind="stable"):
        column = slice(own, own + 1)
        found = round_compensating(
            x, aims[None, :, column], weights[..., column], steps[None, :, own], codebook, codes.dtype
        )
        codes[..., own], errors[:, own] = found.codes[0], found.errors[0]
        best, left[own] = errors[:, own].argmin(), False
        missed = x.values[0] @ (codes[:, best, own] * steps[best, own]) - aims[:, own]
        aims[:, left] -= np.outer(missed, np.linalg.solve(harm[np.ix_(left, left)], harm[left, own]))
    return Rounded(codes.reshape(1, len(codes), -1), errors.reshape(1, -1))


def _harm_of_errors(logits: np.ndarray) -> np.ndarray:
    """Errors e in the logits move the probabilities by about e' harm e."""
    chances = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
    chances /= chances.sum(axis=1, keepdims=True)
    harm = np.diag(chances.mean(axis=0)) - chances.T @ chances / len(chances)
    return harm + np.eye(len(harm)) * _RIDGE * max(np.trace(harm) / len(harm), 1e-9)

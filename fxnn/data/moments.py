"""The power and variance of samples that come in batches."""

import numpy as np

# Up to so many values are separate quantities, each with a mean of its own. More make up an image or a signal.
_MOST_QUANTITIES = 32


class Moments:
    def __init__(self) -> None:
        self._count = 0
        self._sums = np.zeros(())
        self._squares = np.zeros(())

    def add(self, batch: np.ndarray) -> None:
        self._count += len(batch)
        self._sums = self._sums + batch.sum(axis=0, dtype=np.float64)
        self._squares = self._squares + np.square(batch, dtype=np.float64).sum(axis=0)

    @property
    def power(self) -> float:
        return float(self._squares.mean() / max(self._count, 1))

    @property
    def variance(self) -> float:
        means = self._sums / max(self._count, 1)
        means = means if means.size <= _MOST_QUANTITIES else means.mean()
        variance = self.power - float(np.square(means).mean())
        return variance if variance > 1e-12 * self.power else 0.0

    @property
    def powers(self) -> np.ndarray:
        """Of each separate quantity; there are none in an image."""
        is_few = self._count and self._sums.size <= _MOST_QUANTITIES
        return self._squares.reshape(-1) / self._count if is_few else np.zeros(0)

    @property
    def variances(self) -> np.ndarray:
        powers = self.powers
        return powers - np.square(self._sums.reshape(-1) / self._count) if powers.size else powers

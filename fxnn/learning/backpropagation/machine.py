"""The backpropagation machine of Takeya and others: its state, and its arithmetic in C++."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fxnn import _core
from fxnn.formats.cpu import current_path
from fxnn.formats.fixed import Fixed
from fxnn.learning.backpropagation.precision import Precision

_UPDATES_A_CALL = 20_000_000  # So that Ctrl-C is soon heard.


@dataclass(eq=False)
class Machine:
    """`state` holds W, its last change, V and its last change, each as (inputs, neurons), in values of the format."""

    precision: Precision
    state: tuple[np.ndarray, ...]
    rate: float
    momentum: float
    taylor: tuple[float, ...]  # The sigmoid's denominator, from the highest power down, before rounding.
    noise: int  # The 32 bits of the generator for stochastic rounding. Without that, it is zero.

    @classmethod
    def seeded(
        cls, precision: Precision, sizes: tuple[int, int, int], rate: float, momentum: float, terms: int, seed: int
    ) -> "Machine":
        random, state = np.random.default_rng(seed), []
        for shape in (sizes[:2], sizes[1:]):
            state += [precision.rounded(random.uniform(-1, 1, shape) / math.sqrt(shape[0])), np.zeros(shape)]
        rate, momentum = precision.rounded([rate, momentum]).tolist()
        taylor = (*(1 / math.factorial(power) for power in range(terms, 0, -1)), 2.0)
        noise = int(random.integers(1, 2**32)) if precision.is_stochastic else 0
        return cls(precision, tuple(state), rate, momentum, taylor, noise)

    @property
    def sizes(self) -> tuple[int, int, int]:
        return len(self.state[0]), len(self.state[2]), self.state[2].shape[1]

    def copy(self) -> "Machine":
        return replace(self, state=tuple(array.copy() for array in self.state))

    def run(self, x: np.ndarray, targets: np.ndarray | None = None) -> np.ndarray:
        """Each sample's outputs. With targets it then learns the sample, which changes the state and the noise."""
        format, rounded, scores = self.precision.format, self.precision.rounded, []
        if isinstance(format, Fixed):
            sizes = 0, format.frac_bits, format.width, self.precision.wide_width
            taylor = np.array(self.precision.wide_codes(self.taylor), np.float64)
        else:
            sizes = (format.exponent_bits, format.frac_bits, 0, 0)
            taylor = rounded(self.taylor)
        settings = current_path(), sizes, taylor.tolist(), self.rate, self.momentum, self.state
        step = max(_UPDATES_A_CALL // (self.state[0].size + self.state[2].size), 1)
        for start in range(0, max(len(x), 1), step):
            wanted = None if targets is None else rounded(targets[start : start + step])
            found, self.noise = _core.run_machine(*settings, self.noise, rounded(x[start : start + step]), wanted)
            scores.append(found)
        return np.concatenate(scores).reshape(len(x), self.sizes[2])

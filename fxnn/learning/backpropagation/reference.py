"""The machine's eight stages in numpy: the specification that the C++ and the VHDL follow."""

from fractions import Fraction
from typing import Any

import numpy as np

from fxnn.formats import reference
from fxnn.formats.fixed import Fixed
from fxnn.formats.small_float import SmallFloat
from fxnn.learning.backpropagation.machine import Machine
from fxnn.learning.backpropagation.precision import EXTRA_FRAC_BITS

_STRIDE = 0x9E3779B9  # The golden ratio's fraction, whose multiples spread evenly.


class _Floats:
    def __init__(self, format: SmallFloat, machine: Machine) -> None:
        self.format, self.taylor = format, format.round(machine.taylor)

    def add(self, a: Any, b: Any) -> np.ndarray:
        return self.format.add(a, b)

    def multiply(self, a: Any, b: Any, noise: Any = None) -> np.ndarray:
        return self.format.multiply(a, b)

    def lower_sigmoid(self, sizes: np.ndarray) -> np.ndarray:
        series = np.full(len(sizes), self.taylor[0])
        for coefficient in self.taylor[1:]:
            series = self.add(self.multiply(series, sizes), coefficient)
        return self.format.divide(1, series)


class _FixedPoint:
    def __init__(self, format: Fixed, machine: Machine) -> None:
        self.format, self.precision = format, machine.precision
        self.taylor = self.precision.wide_codes(machine.taylor)

    def add(self, a: Any, b: Any) -> np.ndarray:
        return self._saturated(self._codes(a) + self._codes(b))

    def multiply(self, a: Any, b: Any, noise: Any = None) -> np.ndarray:
        """At random, the product goes up if its lost bits and the top bits of the noise carry."""
        exact = self._codes(a) * self._codes(b)
        lost = self.format.frac_bits
        if noise is None or not self.precision.is_stochastic:
            return self._saturated(reference.shift_and_round(exact, lost, "half_even").reshape(exact.shape))
        return self._saturated((exact + (noise >> (32 - lost))) >> lost)

    def lower_sigmoid(self, sizes: np.ndarray) -> np.ndarray:
        unit = 2**self.format.frac_bits
        most = 2 ** (self.precision.wide_width - 1) - 1
        results = []
        for size in self._codes(sizes).tolist():
            series = self.taylor[0]
            for coefficient in self.taylor[1:]:
                series = min(round(Fraction(series * size, unit)) + coefficient, most)
            results.append(round(Fraction(unit * unit << EXTRA_FRAC_BITS, series)))
        return self._saturated(np.array(results))

    def _codes(self, values: Any) -> np.ndarray:
        return np.ldexp(values, self.format.frac_bits).astype(np.int64)

    def _saturated(self, codes: np.ndarray) -> np.ndarray:
        return self.format.decode(reference.handle_overflow(codes, self.format)).reshape(codes.shape)


def _stirred(x: int) -> int:
    """A step of Marsaglia's xorshift generator."""
    x ^= (x << 13) % 2**32
    x ^= x >> 17
    return x ^ (x << 5) % 2**32


def learn_one(machine: Machine, x: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The sample's outputs. Every sum starts from zero and takes its terms in order."""
    format, (w, w_change, v, v_change) = machine.precision.format, machine.state
    numbers = _FixedPoint(format, machine) if isinstance(format, Fixed) else _Floats(format, machine)
    add, multiply = numbers.add, numbers.multiply

    def sums(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        total = np.zeros(rows.shape[1])
        for value, row in zip(values, rows):
            total = add(multiply(row, value), total)
        return total

    def complement(y: np.ndarray) -> np.ndarray:
        return add(multiply(y, -1.0), 1.0)

    def sigmoid(u: np.ndarray) -> np.ndarray:
        lower = numbers.lower_sigmoid(np.where(u > 0, u, multiply(u, -1.0)))
        return np.where(u > 0, complement(lower), lower)

    hidden = sigmoid(sums(x, w))
    outputs = sigmoid(sums(hidden, v))
    output_deltas = multiply(multiply(add(multiply(outputs, -1.0), targets), outputs), complement(outputs))
    hidden_deltas = multiply(multiply(sums(output_deltas, v.T), hidden), complement(hidden))
    rate_noise = _stirred(machine.noise)
    machine.noise = _stirred(rate_noise)
    for values, deltas, weights, change in ((hidden, output_deltas, v, v_change), (x, hidden_deltas, w, w_change)):
        steps = multiply(deltas, machine.rate, rate_noise)
        noise = (machine.noise + _STRIDE * np.arange(len(values), dtype=np.int64)[:, None]) % 2**32
        change[:] = add(multiply(steps, values[:, None], noise), multiply(change, machine.momentum, noise))
        weights[:] = add(change, weights)
    return outputs

"""Functions applied to each element."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from fxnn._support.errors import check_choice
from fxnn.model import tflite_curves


@cache
def _normal_cdf_points() -> tuple[np.ndarray, np.ndarray]:
    # numpy has no erf. Between points this close, a straight line is within 2e-8.
    x = np.linspace(-8, 8, 1 << 15)
    return x, np.array([math.erfc(-value / math.sqrt(2)) / 2 for value in x])


def _softplus(x: np.ndarray) -> np.ndarray:
    return np.logaddexp(x, 0)


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return np.exp(-_softplus(-x))


def _elu(x: np.ndarray, alpha: float = 1.0) -> np.ndarray:
    return np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0)))


def _hard_sigmoid(x: np.ndarray, slope: float = 1 / 6, centre: float = 0.5) -> np.ndarray:
    return np.clip(slope * x + centre, 0, 1)


def _s(x: np.ndarray) -> np.ndarray:
    """Shift-add arithmetic's stand-in for tanh(x/2)."""
    fraction, whole = np.modf(np.abs(x))
    return np.sign(x) * (1 - 2**-whole * (1 - fraction / 2))


def _logarithm(x: np.ndarray, factor: float, least: float, offset: float = 0.0, addend: float = 0.0) -> np.ndarray:
    return factor * np.log(np.maximum(np.maximum(x, 0) + offset, least)) + addend


FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "celu": lambda x, alpha=1.0: alpha * _elu(x / alpha),
    "clip": lambda x, low, high: np.clip(x, low, high),
    "elu": _elu,
    "erf": lambda x: 2 * np.interp(x * math.sqrt(2), *_normal_cdf_points()) - 1,
    "exponential": lambda x: np.exp(np.minimum(x, 88)),
    "gelu": lambda x: x * np.interp(x, *_normal_cdf_points()),
    "gelu_tanh": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * np.clip(x, -9, 9) ** 3))),
    "hard_shrink": lambda x, limit=0.5: np.where(np.abs(x) > limit, x, 0),
    "hard_sigmoid": _hard_sigmoid,
    "hard_silu": lambda x: x * _hard_sigmoid(x),
    "hard_tanh": lambda x: np.clip(x, -1, 1),
    "log": lambda x, least: np.log(np.maximum(x, least)),
    "log_sigmoid": lambda x: -_softplus(-x),
    "logarithm": _logarithm,
    "mish": lambda x: x * np.tanh(_softplus(x)),
    "power": lambda x, exponent, least=0.0: np.maximum(x, least) ** exponent,
    "rsqrt": lambda x, epsilon: 1 / np.sqrt(np.maximum(x, 0) + max(epsilon, 1e-30)),
    "selu": lambda x, alpha=1.6732632423543772, scale=1.0507009873554805: scale * _elu(x, alpha),
    "sigmoid": _sigmoid,
    "sigmoid_by_s": lambda x: (1 + _s(x)) / 2,
    "silu": lambda x: x * _sigmoid(x),
    "soft_shrink": lambda x, limit=0.5: x - np.clip(x, -limit, limit),
    "softplus": _softplus,
    "softsign": lambda x: x / (1 + np.abs(x)),
    "sparse_plus": lambda x: np.where(x >= 1, x, (np.clip(x, -1, 1) + 1) ** 2 / 4),
    "sparse_sigmoid": lambda x: _hard_sigmoid(x, 0.5),
    "sqrt": lambda x: np.sqrt(np.maximum(x, 0)),
    "squareplus": lambda x, b=4.0: (x + np.hypot(x, math.sqrt(b))) / 2,
    "tanh": np.tanh,
    "tanh_by_s": lambda x: _s(2 * x),
    "tanh_shrink": lambda x: x - np.tanh(x),
    "tflite_sigmoid": tflite_curves.sigmoid,
    "tflite_tanh": tflite_curves.tanh,
}


@dataclass(frozen=True, eq=False)
class Curve:
    """A function that becomes a table."""

    name: str
    arguments: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        check_choice("activation", self.name, FUNCTIONS)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return FUNCTIONS[self.name](x, *self.arguments).astype(x.dtype, copy=False)


@dataclass(frozen=True, eq=False)
class SampledCurve:
    """A user's function, kept as points so that a saved network holds no code. Constant past its ends."""

    name: str
    x: np.ndarray
    y: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.interp(x, self.x, self.y).astype(x.dtype)


@dataclass(frozen=True, eq=False)
class Rectifier:
    """The ReLU family: min(x, cap) above the threshold, and slope * (x - threshold) elsewhere."""

    slopes: np.ndarray = field(default_factory=lambda: np.zeros(1, np.float32))
    threshold: float = 0.0
    cap: float | None = None

    @property
    def only_clips(self) -> bool:
        return self.threshold == 0 and not self.slopes.any()

    @property
    def name(self) -> str:
        return "relu" if not self.slopes.any() else "leaky_relu" if self.slopes.size == 1 else "prelu"

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if self.only_clips:
            return np.clip(x, 0, self.cap)
        above = x if self.cap is None else np.minimum(x, self.cap)
        return np.where(x > self.threshold, above, self.slopes * (x - self.threshold))


Activation = Curve | SampledCurve | Rectifier

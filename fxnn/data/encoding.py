"""A scale and an offset for each feature of an input, which bring all features into one format."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fxnn.formats.reference import round_reals


@dataclass(frozen=True, eq=False)
class Encoding:
    """Both arrays have a sample's axes, with length 1 where the values along an axis share them."""

    scales: np.ndarray
    offsets: np.ndarray
    is_raw: bool = False  # It undoes the data's scale and offset, so that the codes are the file's own integers.
    rounding: str | None = None  # With one it rounds before it adds, in float32, as TFLite and ONNX do.

    def applied(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            if self.rounding:
                steps = np.divide(x, np.float32(1 / self.scales), dtype=np.float32)
                return round_reals(steps, self.rounding) + np.float32(self.offsets)
            return x.astype(np.float64) * self.scales + self.offsets

    def undone(self, encoded: np.ndarray) -> np.ndarray:
        return (encoded - self.offsets) / self.scales

    def to_dict(self) -> dict[str, Any]:
        return {"scale": self.scales.tolist(), "offset": self.offsets.tolist()} | ({"raw": True} if self.is_raw else {})


class FloatBits(Encoding):
    """In place of any scale, a value's code is its own bits as a float32. So NaN has a code too."""

    def __init__(self) -> None:
        super().__init__(np.ones(1), np.zeros(1))

    def applied(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            return x.astype(np.float32).view(np.int32)

    def undone(self, encoded: np.ndarray) -> np.ndarray:
        return encoded.astype(np.int32).view(np.float32)

    def to_dict(self) -> dict[str, Any]:
        return {"float32_bits": True}

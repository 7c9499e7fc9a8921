"""One layer of the float model."""

from dataclasses import dataclass

import numpy as np

from fxnn._support.geometry import Shape
from fxnn.model.activations import Activation, Rectifier
from fxnn.model.operations import Operation
from fxnn.model.quantizers import Quantizer


@dataclass(frozen=True, eq=False)
class Layer:
    name: str
    # The names and kinds of the user's layers that this one stands for, those folded into it included.
    origins: tuple[tuple[str, str], ...]
    inputs: tuple[str, ...]
    shape: Shape
    operation: Operation
    activation: Activation | None = None
    quantizer: Quantizer | None = None  # Of a model that came quantized. It follows the activation.
    is_inner: bool = False  # A part of a recurrent cell, an attention or a normalization, which may need extra bits.
    is_wide: bool = False  # An inner part of a front end, before its logarithm. It has all the range of the sound.

    @property
    def kind(self) -> str:
        return self.origins[0][1]

    @property
    def owner(self) -> str:
        """The name of the user's layer that it is, or is a part of."""
        return self.origins[0][0]

    @property
    def at_most_clips(self) -> bool:
        """Whether its activation, if it has one, is a plain or a capped ReLU."""
        return self.activation is None or (isinstance(self.activation, Rectifier) and self.activation.only_clips)

    def finished(self, exact: np.ndarray) -> np.ndarray:
        """From the result of its operation to its own."""
        activated = self.activation(exact) if self.activation else exact
        return self.quantizer(activated) if self.quantizer else activated

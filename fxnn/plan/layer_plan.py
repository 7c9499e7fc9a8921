"""One layer's part of a plan. Calibrated and imported layers are written in the same terms."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fxnn.data.encoding import Encoding
from fxnn.formats.fixed import Fixed
from fxnn.graph.primitives import ChannelMultiply, Primitive, Rectify, Requantize
from fxnn.graph.tensor import Meaning, Parameter, Tensor


@dataclass(frozen=True, eq=False)
class Products:
    """The parameters of a dense layer, a convolution, a scale, a mean, a fixed transform or an embedding."""

    weights: Parameter
    bias: Parameter | None = None
    shift_add_bits: int | None = None  # The fraction bits of a shift-add product. Without them, products are exact.


@dataclass(frozen=True, eq=False)
class SoftmaxTable:
    entries: Parameter
    index_shift: int  # From a distance below the maximum to its entry.
    max_error: float


@dataclass(frozen=True, eq=False)
class SpectrumTables:
    """As the primitive has them."""

    taper: Parameter
    cosines: Parameter
    guard_bits: int
    dropped_bits: int


class Conversion:
    """A primitive with one source, such as a requantization or a table, that is not yet wired to that source."""

    def __init__(self, primitive: type[Primitive], **fields: Any) -> None:
        self.primitive, self.fields = primitive, fields

    def node(self, layer: str, source: Tensor) -> Primitive:
        fields = self.fields
        if self.primitive is Rectify and fields["cap"] is None:  # The source's range changes with the weights.
            fields = fields | {"cap": source.high}
        return self.primitive(layer, (source,), **fields)


Conversions = tuple[Conversion, ...]


@dataclass(frozen=True, eq=False)
class LayerPlan:
    """A layer converts its sources, computes its operation exactly, and converts the result to its own format.

    None stands for what the operation does not have.
    """

    before: tuple[Conversions, ...] = ()  # For each source, unless none is converted.
    products: Products | None = None
    softmax: SoftmaxTable | None = None
    spectrum: SpectrumTables | None = None
    format: Fixed | None = None  # Of an input or a state,
    meaning: Meaning | None = None  # with its scale and zero point.
    encoding: Encoding | None = None  # Of an input.
    after: Conversions = ()  # They include the activation.
    equalization: np.ndarray | None = None  # Each channel of the result is the float model's times this.
    lut_price: float = 0.0  # At which its weights and its dropped bits were chosen.

    @property
    def scaling(self) -> str:
        """The setting that its weights' scales would need."""
        if self.field_of(ChannelMultiply, "multipliers"):
            return "multiplier"
        return "channel" if self.products and len(set(self.products.weights.frac_bits)) > 1 else "tensor"

    @property
    def weight_steps(self) -> np.ndarray:
        """For each output channel, what a weight's code of 1 stands for, with any multiplier."""
        assert self.products
        multipliers = self.field_of(ChannelMultiply, "multipliers")
        factors = multipliers.values if multipliers else 1.0
        return np.asarray(np.ldexp(factors, -np.array(self.products.weights.frac_bits)))

    @property
    def rounds_its_sums(self) -> bool:
        """If so, no later conversion depends on the weights' scales."""
        return bool(self.after_scales) and self.after_scales[0].primitive is Requantize

    @property
    def after_scales(self) -> Conversions:
        """The conversions without the multipliers, which belong to the weights."""
        return self.after[1:] if self.scaling == "multiplier" else self.after

    def then(self, *conversions: Conversion) -> "LayerPlan":
        return replace(self, after=(*self.after, *conversions))

    def field_of(self, primitive: type[Primitive], name: str) -> Any:
        """Returns a field of its first such conversion of the result, or None if it has no such conversion."""
        return next((each.fields[name] for each in self.after if each.primitive is primitive), None)

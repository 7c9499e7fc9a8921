"""All that is known of one layer while its formats are chosen."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from fxnn._support.diagnostics import Diagnostic
from fxnn.config.settings import LEAST_OUTPUT_BITS, Settings
from fxnn.formats.fixed import Fixed
from fxnn.formats.notations import FormatRequest
from fxnn.graph.tensor import Tensor
from fxnn.model.layer import Layer
from fxnn.quantizer.calibrating.pricing.market import Market, luts_a_digit
from fxnn.quantizer.calibrating.ranges import choose_format
from fxnn.quantizer.calibrating.statistics.intervals import activation_bounds
from fxnn.quantizer.calibrating.statistics.spread import Observed


@dataclass(frozen=True)
class Fitting:
    """How weights are fitted to the samples."""

    block_inputs: int = 2048  # Correlations are kept within such blocks, which bounds the time on very wide layers.
    rows_a_sample: float = 10  # The positions of one image are so alike that they tell no more than so many samples.
    is_thorough: bool = False  # Narrow weights are rounded with a search that takes several times as long.
    is_averaged: bool = False  # A mean over all positions follows, which cancels the errors that pixels do not share.


@dataclass(eq=False)
class Stage:
    layer: Layer
    settings: Settings
    observed: Observed
    sources: list[Tensor]
    is_last: bool  # Nothing but moving values or a softmax follows.
    # For the calibration samples, if later layers are fitted to them.
    source_codes: list[np.ndarray] = field(default_factory=list)
    source_equalization: list[np.ndarray | None] = field(default_factory=list)
    equalization: np.ndarray | None = None  # Each channel of the result is the float model's times this.
    may_equalize: bool = False
    gives_logits: bool = False  # Only a softmax reads it, though that may have been dropped.
    format: Fixed | None = None  # Of the result, once it is settled.
    weights_frac_bits: np.ndarray | None = None  # Of each channel, if an earlier network settles them.
    multipliers: np.ndarray | None = None  # Likewise, as real values.
    market: Market | None = None  # If its logic has a price.
    fitting: Fitting = field(default_factory=Fitting)
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def with_rules(self, request: FormatRequest) -> FormatRequest:
        """Fills in rounding and overflow for a value that is narrowed at run time."""
        automatic = None if request.complete else "half_up"
        return request.with_default_rules(self.settings.rounding or automatic, self.settings.overflow)

    def widened(self, key: str, least: int) -> FormatRequest:
        """A width given for the whole model, raised to what this layer needs."""
        request: FormatRequest = getattr(self.settings, key)
        if request.complete or key in self.settings.specific or request.width >= least:
            return request
        return replace(request, width=least, levels=None)

    @property
    def activations(self) -> FormatRequest:
        return self.with_rules(self.widened("activations", LEAST_OUTPUT_BITS if self.is_last else 1))

    @property
    def may_clip(self) -> bool:
        """Clipped scores would tie, so the last layer always holds its range."""
        return self.settings.method == "compensated" and not self.is_last

    @property
    def luts_a_digit(self) -> np.ndarray:
        """For each channel of its input, by the bits that are not always zero."""
        codes = self.source_codes[0]
        ever_set = np.bitwise_or.reduce(codes.reshape(-1, codes.shape[-1])).astype(np.int64)
        lowest_bit = ever_set & -ever_set
        zeros = np.bitwise_count(np.maximum(lowest_bit - 1, 0))
        return np.asarray(luts_a_digit(np.where(ever_set, self.sources[0].width - zeros, 0)))

    def result_format(self) -> Fixed:
        if self.format:
            return self.format
        limits = (-math.inf, math.inf)
        if self.layer.activation and self.equalization is None:
            reach = 2 * max(-self.observed.before.low.min(), self.observed.before.high.max())
            low, high = activation_bounds(self.layer.activation, (np.array([-reach]), np.array([reach])))
            limits = float(low.min()), float(high.max())
        spread = self.observed.after
        if self.equalization is not None:
            spread = spread.with_room(self.activations.width).scaled(self.equalization)
        return choose_format(self.activations, spread, limits, self.may_clip)

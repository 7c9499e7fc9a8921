"""The scales that are worth trying for each channel's weights."""

import math
from typing import NamedTuple

import numpy as np

from fxnn.config.settings import PLAIN_ROUNDING_BITS
from fxnn.formats.notations import FormatRequest
from fxnn.formats.symmetric import Codebook
from fxnn.graph.tensor import Parameter
from fxnn.model.operations import Scale
from fxnn.quantizer.calibrating.rounding.nearest import MAX_SCALE_SPREAD, allowed_spread, channel_frac_bits
from fxnn.quantizer.calibrating.stage import Stage

# A multiplier runs from 8/8 to 15/8. With a shift, that makes a ladder of scales with eight rungs to an octave.
MULTIPLIER_FRAC_BITS = 3
_RUNGS = 1 << MULTIPLIER_FRAC_BITS
# Errors that are handed on need room, so the best scale lies above that of plain rounding: most of all at one bit.
_RUNGS_HIGHER = {1: 7, 2: 3}
_RUNGS_TO_TRY = np.array([-5, -3, -2, -1, 0, 1, 2, 3, 5])
_NUDGES = 2.0 ** np.array([-0.5, -0.25, 0, 0.25])
# With the binary points settled, only its equalization can bring a retrained channel's weights into range.
_OCTAVES_TO_REFIT = np.arange(-8, 5) / 4
_SAMPLED_WEIGHTS, _EXTREMES = 1 << 18, 64


class Scales(NamedTuple):
    """A code stands for code * multiplier / 2^frac_bits, which is the float weight times the channel's equalization.

    The arrays are (tries, channels), or (channels,) where all tries agree or each channel has made its choice.
    """

    frac_bits: np.ndarray
    multipliers: np.ndarray | None = None
    equalization: np.ndarray | None = None

    @property
    def steps(self) -> np.ndarray:
        """What a code of 1 is worth among the float weights."""
        return np.ldexp(self.to_sums**-1.0, -self.frac_bits)

    @property
    def to_sums(self) -> np.ndarray:
        """From the float model's sums to those that the codes make."""
        factors = np.ones(self.frac_bits.shape) * (1 if self.equalization is None else self.equalization)
        return factors if self.multipliers is None else factors / self.multipliers

    def taken(self, tries: np.ndarray) -> "Scales":
        """`tries` has one for each channel, along its last axis."""
        channels = np.arange(self.frac_bits.shape[1])
        multipliers, equalization = (x if x is None or x.ndim == 1 else x[tries, channels] for x in self[1:])
        return Scales(self.frac_bits[tries, channels], multipliers, equalization)

    def weights(self, codes: np.ndarray, request: FormatRequest, signed: bool) -> Parameter:
        frac_bits = tuple(self.frac_bits.tolist())
        if request.levels:
            return Parameter.symmetric(codes, request.levels, frac_bits)
        return Parameter(codes, request.width, request.resolve(signed=signed).signed, frac_bits)

    @property
    def multiplier_codes(self) -> Parameter | None:
        if self.multipliers is None:
            return None
        codes = np.rint(self.multipliers * _RUNGS).astype(int)
        return Parameter(codes, MULTIPLIER_FRAC_BITS + 1, False, (MULTIPLIER_FRAC_BITS,))


def takes_multipliers(stage: Stage, request: FormatRequest) -> bool:
    """Wide weights have no use for them, and the one weight of a scale's channel is a multiplier itself."""
    is_open = not (request.complete or request.float_type) and request.width < PLAIN_ROUNDING_BITS
    return stage.settings.scaling == "multiplier" and is_open and not isinstance(stage.layer.operation, Scale)


def best_tries(stage: Stage, errors: np.ndarray) -> np.ndarray:
    """Each channel's try with the least error."""
    if stage.settings.scaling == "tensor":
        return np.full(errors.shape[1], errors.sum(axis=1).argmin())
    return errors.argmin(axis=0)


def plain_errors(matrix: np.ndarray, steps: np.ndarray, codebook: Codebook) -> np.ndarray:
    """For each try, each channel's mean squared error when its weights are rounded one by one."""
    some, shares = _representatives(matrix)
    scaled = (some / row.astype(np.float32) for row in steps)
    return np.array([shares @ np.square(codebook.nearest(each) - each) for each in scaled]) * steps**2


def _representatives(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some weights of each column, and the share of all that each stands for. The extremes decide what is clipped."""
    count = len(matrix)
    stride = math.ceil(count / max(_SAMPLED_WEIGHTS // matrix.shape[1], 4 * _EXTREMES))
    if stride == 1:
        return matrix, np.full(count, 1 / count, np.float32)
    rows = np.r_[:_EXTREMES, _EXTREMES + stride // 2 : count - _EXTREMES : stride, count - _EXTREMES : count]
    return np.sort(matrix.T.copy())[:, rows].T, np.asarray(np.gradient(rows) / count, np.float32)


def plain_scales(stage: Stage, matrix: np.ndarray, request: FormatRequest) -> Scales:
    """Each channel's scale with the least error of its weights, for levels or for multipliers."""
    return _on_rungs(stage, _best_rungs(stage, matrix, request), request)


def scales_to_try(stage: Stage, matrix: np.ndarray, request: FormatRequest) -> Scales:
    """Finer scales clip the largest weights."""
    equalization = stage.equalization
    may_nudge = equalization is not None and stage.may_equalize
    if stage.weights_frac_bits is not None:
        nudges = 2.0 ** (_OCTAVES_TO_REFIT if may_nudge else np.zeros(1))[:, None]
        frac_bits = np.tile(stage.weights_frac_bits, nudges.shape)
        return Scales(frac_bits, stage.multipliers, None if equalization is None else equalization * nudges)
    if may_nudge:
        stage.format = stage.result_format()
    if takes_multipliers(stage, request):
        if equalization is not None and may_nudge:
            nudged = equalization * _NUDGES[:, None]
            equalization = equalization * _NUDGES[activation_errors(stage, nudged).argmin(axis=0)]
        rungs = _best_rungs(stage, matrix if equalization is None else matrix * equalization, request)
        scales = _on_rungs(stage, rungs + _RUNGS_HIGHER.get(request.width, 1) + _RUNGS_TO_TRY[:, None], request)
        return scales._replace(equalization=equalization)
    if equalization is None or not may_nudge:
        return Scales(_powers_to_try(stage, matrix, request, equalization), None, equalization)
    # Nudging the equalization moves the weights against their power-of-two scale, at some cost to the activations.
    nudged = equalization * _NUDGES[:, None]
    frac_bits = np.vstack([_powers_to_try(stage, matrix, request, each) for each in nudged])
    finest = frac_bits.min() + np.maximum(allowed_spread(stage), MAX_SCALE_SPREAD) + 1
    return Scales(np.minimum(frac_bits, finest), None, np.repeat(nudged, len(frac_bits) // len(nudged), axis=0))


def activation_errors(stage: Stage, equalization: np.ndarray) -> np.ndarray:
    """What rounding the activations adds to each try, on the scale of errors before the activation."""
    format = stage.result_format()
    after = stage.observed.after.with_room(format.width)
    assert after.sample is not None
    active = np.maximum(np.mean(after.sample != 0, axis=0), 0.02)
    return np.array([after.squared_errors(2.0**-format.frac_bits / row, format) for row in equalization]) / active


def _powers_to_try(
    stage: Stage, matrix: np.ndarray, request: FormatRequest, equalization: np.ndarray | None
) -> np.ndarray:
    factors = 1 if equalization is None else equalization
    if request.levels:
        return plain_scales(stage, matrix * factors, request).frac_bits + np.arange(-1, 2)[:, None]
    ends = np.array([matrix.min(axis=0), matrix.max(axis=0)], np.float64) * factors
    format = request.resolve(signed=bool(matrix.min() < 0))
    octaves = np.arange(3 if format.width <= 4 else 2)
    return channel_frac_bits(ends, format.width, format.signed, allowed_spread(stage)) + octaves[:, None]


def _best_rungs(stage: Stage, matrix: np.ndarray, request: FormatRequest) -> np.ndarray:
    """The ladder is climbed down from the rung that holds each channel's largest weight."""
    codebook = request.codebook(signed=bool(matrix.min() < 0))
    largest = np.abs(matrix).max(axis=0).astype(np.float64)
    largest = np.where(largest > 0, largest, largest.max() * 2.0**-MAX_SCALE_SPREAD or 1)
    if stage.settings.scaling == "tensor":
        largest[:] = largest.max()
    top = _RUNGS * np.ceil(np.log2(largest / max(codebook.high, 1))).astype(int)
    octaves = 2 if request.width > 4 else 5
    stride = 1 if takes_multipliers(stage, request) else _RUNGS
    rungs = top - np.arange(0, octaves * _RUNGS + 1, stride)[:, None]
    errors = plain_errors(matrix, _on_rungs(stage, rungs, request, is_limited=False).steps, codebook)
    return np.take_along_axis(rungs, best_tries(stage, errors)[None], 0)[0]


def _on_rungs(stage: Stage, rungs: np.ndarray, request: FormatRequest, is_limited: bool = True) -> Scales:
    if is_limited:
        rungs = np.maximum(rungs, _RUNGS * (rungs.max() // _RUNGS - MAX_SCALE_SPREAD))
    octaves, within = np.divmod(rungs, _RUNGS)
    return Scales(-octaves, 1 + within / _RUNGS if takes_multipliers(stage, request) else None)

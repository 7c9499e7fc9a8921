"""Multipliers on the shortcuts of residual sums, with which each sum can have an equalization of its own.

Without them, all the sums of a stage share each channel's scale, though its range changes from block to block.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fxnn.graph import primitives as p
from fxnn.graph.tensor import Parameter
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.model.operations import Linear, Sum
from fxnn.plan.layer_plan import Conversion, LayerPlan
from fxnn.quantizer.calibrating.equalization_groups import passed_on

_LEAST_BITS = 6  # Of the smallest multiplier. Its rounding then adds next to nothing to that of a narrow sum.


class Residual(NamedTuple):
    """The names of a sum and of its two sources."""

    total: str
    branch: str
    shortcut: str


def is_branch(model: Model, name: str) -> bool:
    """A layer with weights that only one other reads."""
    return isinstance(model.by_name[name].operation, Linear) and len(model.consumers[name]) == 1


def residuals_of(model: Model, layers: dict[str, LayerPlan]) -> list[Residual]:
    """Those whose shortcuts may be multiplied: the user allowed the branch its multipliers."""
    found = []
    for layer in model.layers:
        if not isinstance(layer.operation, Sum) or len(layer.inputs) != 2 or layer.name in model.loops:
            continue
        for branch, shortcut in (layer.inputs, layer.inputs[::-1]):
            is_residual = is_branch(model, branch) and not is_branch(model, shortcut)
            is_alike = model.by_name[branch].shape == model.by_name[shortcut].shape
            if is_residual and is_alike and layers[branch].scaling == "multiplier":
                found.append(Residual(layer.name, branch, shortcut))
    return found


def with_equalization(
    model: Model, layers: dict[str, LayerPlan], equalization: dict[str, np.ndarray]
) -> dict[str, LayerPlan]:
    """Gives some layers with weights a new one, and passes it on. A shortcut is multiplied to match its branch."""
    layers, residuals = dict(layers), {each.total: each for each in residuals_of(model, layers)}
    for layer in model.layers:
        plan = layers[layer.name]
        if layer.name in equalization:
            plan = replace(plan, equalization=equalization[layer.name])
        elif layer.name in residuals:
            plan = _matched(layer, residuals[layer.name], layers)
        elif layer.inputs and not isinstance(layer.operation, Linear):
            sources = [layers[name].equalization for name in layer.inputs]
            channels = [model.by_name[name].shape[-1] for name in layer.inputs]
            plan = replace(plan, equalization=passed_on(layer, sources, channels))
        layers[layer.name] = plan
    return layers


def _matched(total: Layer, residual: Residual, layers: dict[str, LayerPlan]) -> LayerPlan:
    wanted, given = layers[residual.branch].equalization, layers[residual.shortcut].equalization
    ratios = np.ones(total.shape[-1]) * (1 if wanted is None else wanted) / (1 if given is None else given)
    plan = replace(layers[total.name], equalization=wanted, before=())
    if (ratios == 1).all():
        return plan
    frac_bits = max(_LEAST_BITS - math.frexp(ratios.min())[1], 0)
    codes = np.rint(np.ldexp(ratios, frac_bits)).astype(np.int64)
    multipliers = Parameter(codes, int(codes.max()).bit_length(), False, (frac_bits,))
    scaling = Conversion(p.ChannelMultiply, multipliers=multipliers)
    return replace(plan, before=tuple((scaling,) if name == residual.shortcut else () for name in total.inputs))

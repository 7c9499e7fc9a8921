"""Which layers must share their cross-layer equalization, and which layers undo it.

A channel may be stored times any positive number, if the layers that read it divide by the same. That holds across
a ReLU, pooling, flattening, residual sums and concatenations.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from fxnn.config.settings import Settings
from fxnn.formats.fixed import WRAPPING
from fxnn.model import operations as ops
from fxnn.model.activations import Rectifier
from fxnn.model.layer import Layer
from fxnn.model.model import Model

# A layer, and for each channel of what it takes, the group's channel that this is. It is -1 for another group's.
Reach = tuple[Layer, np.ndarray]


@dataclass
class Group:
    """Layers whose results must all have the same equalization."""

    members: list[Layer]
    reached: list[Reach] = field(default_factory=list)  # Those that read it, and those beyond a concatenation.

    @property
    def writers(self) -> list[Layer]:
        return [layer for layer in self.members if isinstance(layer.operation, ops.Linear)]

    @property
    def readers(self) -> list[Reach]:
        return [(layer, channels) for layer, channels in self.reached if isinstance(layer.operation, ops.Linear)]

    @property
    def beyond(self) -> list[Layer]:
        return [layer for layer, _ in self.reached if not isinstance(layer.operation, ops.Linear)]


def group_of(model: Model, start: Layer, cuts: Collection[set[str]] = ()) -> Group:
    """Each of the `cuts` names a layer and a source of it that need not have the same equalization."""
    group = Group([start])
    for member in group.members:
        linked = [] if isinstance(member.operation, ops.Linear) else [model.by_name[name] for name in member.inputs]
        channels = np.resize(np.arange(start.shape[-1]), member.shape[-1])
        for consumer in dict.fromkeys(model.consumers[member.name]):
            if isinstance(consumer.operation, ops.Linear) or joins_channels(consumer):
                group.reached += reach(model, consumer, member.name, channels)
            else:
                linked.append(consumer)
        linked = [layer for layer in linked if {layer.name, member.name} not in cuts]
        group.members += [layer for layer in dict.fromkeys(linked) if layer not in group.members]
    return group


def reach(model: Model, layer: Layer, source: str, channels: np.ndarray) -> Iterator[Reach]:
    """Follows the channels of the `source` into a layer that reads it, and on to the first weights."""
    by_source = {layer.name: {source: channels}}
    for each in model.layers[model.layers.index(layer) :]:
        if not (arrived := by_source.pop(each.name, None)):
            continue
        parts = [arrived.get(name, np.full(model.by_name[name].shape[-1], -1)) for name in each.inputs]
        taken = np.concatenate(parts) if joins_channels(each) else parts[0]
        yield each, taken
        if not isinstance(each.operation, ops.Linear):
            for consumer in model.consumers[each.name]:
                by_source.setdefault(consumer.name, {})[each.name] = np.resize(taken, each.shape[-1])


def joins_channels(layer: Layer) -> bool:
    return isinstance(layer.operation, ops.Concatenate) and layer.operation.axis == len(layer.shape) - 1


def is_only_writer(model: Model, layer: Layer) -> bool:
    """Whether its equalization can change without another layer's. An input's cannot change at all."""
    group = group_of(model, layer)
    return len(group.writers) == 1 and all(member.inputs for member in group.members)


def passed_on(layer: Layer, equalization: Sequence[np.ndarray | None], channels: Sequence[int]) -> np.ndarray | None:
    """The equalization of a layer without weights, from those of its sources, which have so many channels."""
    if joins_channels(layer) and any(each is not None for each in equalization):
        return np.concatenate([np.ones(count) if each is None else each for each, count in zip(equalization, channels)])
    return None if equalization[0] is None else np.resize(equalization[0], layer.shape[-1])


def can_equalize(model: Model, settings: dict[str, Settings], group: Group) -> bool:
    weighted = [*group.writers, *(layer for layer, _ in group.readers)]
    return (
        len({writer.shape[-1] for writer in group.writers}) == 1
        and not model.keeps_weights
        and all(settings[layer.name].is_fitted for layer in weighted)
        and not any(settings[w.name].accumulator or settings[w.name].has_fixed_bias for w in group.writers)
        and not any(map(joins_channels, group.members))
        and all(len(layer.inputs) == 1 or joins_channels(layer) for layer in group.beyond)
        and all(_passes_equalization(model, layer, settings[layer.name]) for layer in (*group.members, *group.beyond))
    )


def _passes_equalization(model: Model, layer: Layer, settings: Settings) -> bool:
    function, request = layer.activation, settings.activations
    if function and (not isinstance(function, Rectifier) or function.threshold or function.cap is not None):
        return False
    wraps = (request.overflow or settings.overflow) in WRAPPING
    if layer.name in model.loops:
        return False
    if request.complete or wraps or layer.quantizer or layer.name in model.outputs or not layer.inputs:
        return False
    shape = model.by_name[layer.inputs[0]].shape
    match operation := layer.operation:
        case ops.Rearrange(selection=selection):
            return selection.keeps_channels(shape)
        case ops.Reshape():
            return operation.shape[-1] % shape[-1] == 0
    return isinstance(operation, ops.Linear | ops.Pool | ops.Sum | ops.Identity | ops.Concatenate)

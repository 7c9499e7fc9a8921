"""The entities that build primitives. Buffers and ports are called by name."""

from fxnn.graph import primitives as p
from fxnn.hardware.blocks.arithmetic import (
    add,
    argmax,
    lookup,
    multiply,
    parallel_softmax,
    rectify,
    reduce,
    requantize,
    softmax,
    truncate,
)
from fxnn.hardware.blocks.conversions import magnify, narrow, offset, scale, threshold, vote
from fxnn.hardware.blocks.entity import Entity, Folding
from fxnn.hardware.blocks.movement import concatenate, join, rearrange
from fxnn.hardware.blocks.products import dot, parallel_dot
from fxnn.hardware.blocks.sequences import embed, history, matmul, slice
from fxnn.hardware.targets.target import Target

ENTITIES = (
    dot.ENTITY,
    parallel_dot.ENTITY,
    requantize.ENTITY,
    truncate.ENTITY,
    offset.ENTITY,
    magnify.ENTITY,
    scale.ENTITY,
    threshold.ENTITY,
    narrow.ENTITY,
    reduce.ENTITY,
    add.ENTITY,
    multiply.ENTITY,
    rectify.ENTITY,
    lookup.ENTITY,
    softmax.ENTITY,
    parallel_softmax.ENTITY,
    argmax.ENTITY,
    vote.ENTITY,
    rearrange.ENTITY,
    concatenate.ENTITY,
    join.ENTITY,
    slice.ENTITY,
    embed.ENTITY,
    matmul.ENTITY,
    history.ENTITY,
)


def entities_of(node: p.Primitive) -> list[Entity]:
    """None for an input or a reshaping, which are only wires, and for a state, which its loop builds."""
    return [entity for entity in ENTITIES if isinstance(node, entity.primitive)]


def foldings_of(node: p.Primitive, target: Target) -> list[Folding]:
    """From the cheapest up."""
    foldings = [folding for entity in entities_of(node) for folding in entity.foldings(node, target)]
    return sorted(foldings, key=lambda folding: folding.cost) or [Folding(0, 1, 1)]


def entity_for(node: p.Primitive, folding: Folding) -> Entity:
    return next(entity for entity in entities_of(node) if entity.parallel == folding.parallel)

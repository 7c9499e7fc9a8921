"""Leaves out the channels that give the same code for every input. Weight decay and pruning leave many such."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from fxnn.engine.dot_input import is_depthwise
from fxnn.engine.fusion import only_reader
from fxnn.engine.scalings import saturates
from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.graph.tensor import Parameter, Tensor

_PANEL = 32  # Kernels take channels in panels, so some dead ones stay to fill the last.


def without_dead_channels(graph: Graph, wanted: Collection[Tensor]) -> Graph:
    """A channel goes from the dot that makes it up to the dot that reads it, whose bias takes its share."""
    current = {node: node for node in graph.nodes}
    for first in graph.nodes:
        may_shrink = _mixes_channels(first) and first not in graph.loops and first.result.shape[-1] > _PANEL
        if may_shrink and (chain := _chain(graph, first, wanted)):
            current.update(zip(chain, _pruned([current[node] for node in chain])))
    return Graph(tuple(current.values()), graph.outputs)


def _mixes_channels(node: p.Primitive) -> bool:
    return isinstance(node, p.Dot) and node.groups == 1 and _is_plain(node)


def _is_plain(dot: p.Dot) -> bool:
    return not dot.transposed and dot.result.signed_width <= 32


def _keeps_channels_apart(node: p.Primitive) -> bool:
    if isinstance(node, p.Dot):
        return is_depthwise(node) and _is_plain(node)
    return isinstance(node, p.Offset | p.Rescale | p.ChannelMultiply) or saturates(node)


def _chain(graph: Graph, first: p.Primitive, wanted: Collection[Tensor]) -> list[p.Primitive]:
    """Up to the next dot that mixes the channels. It is empty if anything else reads them."""
    chain = [first]
    while (node := only_reader(graph, chain[-1], wanted)) and node not in graph.loops:
        chain.append(node)
        if _mixes_channels(node):
            return chain
        if not _keeps_channels_apart(node):
            break
    return []


def _pruned(chain: list[p.Primitive]) -> list[p.Primitive]:
    first, *between, last = chain
    assert isinstance(first, p.Dot) and isinstance(last, p.Dot)
    ends = np.array(first.channel_ranges, np.int64)
    for node in between:  # Each is monotonic in each channel.
        ends = _depthwise_ends(node, ends) if isinstance(node, p.Dot) else node.run(ends).astype(np.int64)
    is_dead = np.ptp(_with_padding(last, ends), axis=0) == 0
    fillers = _PANEL if is_dead.all() else -np.count_nonzero(~is_dead) % _PANEL
    dead = np.flatnonzero(is_dead)[fillers:]
    if not len(dead):
        return chain

    kept = np.delete(np.arange(len(is_dead)), dead)
    pruned = [_with_channels(first, first.sources[0], kept)]
    for node in between:
        pruned.append(_with_channels(node, pruned[-1].result, kept))
    by_input = last.matrix.reshape(-1, len(is_dead), last.matrix.shape[1])
    share = ends[0, dead] @ by_input[:, dead].sum(axis=0, dtype=np.int64)
    bias = last.aligned_bias.astype(np.int64) + (share << last.sum_shifts)
    frac_bits = tuple((last.product_frac_bits + last.sum_shifts).tolist())
    weights = replace(last.weights, codes=by_input[:, kept], floats=None)
    reader = replace(last, sources=(pruned[-1].result,), weights=weights, bias=Parameter.narrowest(bias, frac_bits))
    return [*pruned, reader.giving(last.result)]


def _with_padding(dot: p.Dot, ends: np.ndarray) -> np.ndarray:
    """The codes that a tap can meet."""
    return np.vstack([ends, 0 * ends]) if dot.window and dot.window.is_padded else ends


def _depthwise_ends(dot: p.Dot, ends: np.ndarray) -> np.ndarray:
    products = _with_padding(dot, ends)[:, None] * dot.matrix
    sums = np.array([products.min(axis=0).sum(axis=0), products.max(axis=0).sum(axis=0)])
    return np.asarray((sums << dot.sum_shifts) + dot.aligned_bias.astype(np.int64))


def _with_channels(node: p.Primitive, source: Tensor, kept: np.ndarray) -> p.Primitive:
    def taken(parameter: Parameter, codes: np.ndarray) -> Parameter:
        points = parameter.frac_bits if len(parameter.frac_bits) == 1 else tuple(parameter.frac_bits[i] for i in kept)
        return replace(parameter, codes=codes[..., kept], frac_bits=points, floats=None)

    if isinstance(node, p.Dot):
        weights, bias = taken(node.weights, node.matrix), node.bias and taken(node.bias, node.bias.codes)
        return replace(node, sources=(source,), weights=weights, bias=bias, groups=len(kept) if node.groups > 1 else 1)
    if isinstance(node, p.ChannelMultiply):
        return replace(node, sources=(source,), multipliers=taken(node.multipliers, node.multipliers.codes))
    if isinstance(node, p.Rescale) and len(node.shifts) > 1:
        arrays = node.multipliers[kept], node.addends[kept], node.shifts[kept]
        return replace(node, sources=(source,), multipliers=arrays[0], addends=arrays[1], shifts=arrays[2])
    return replace(node, sources=(source,))

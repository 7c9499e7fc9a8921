"""The loops of a graph, which are as those of the float model: see fxnn.model.loops."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fxnn.graph import primitives as p
from fxnn.graph.primitives.base import require
from fxnn.graph.tensor import Tensor


@dataclass(frozen=True, eq=False)
class Loop:
    nodes: tuple[p.Primitive, ...]

    def __post_init__(self) -> None:
        tensors = (*self.feeds, *(node.result for node in self.nodes))
        require(all(x.shape[:-1] == (self.steps,) for x in tensors), "a loop's tensors have its steps")
        mixing = (isinstance(node, p.Rearrange | p.MatMul) or getattr(node, "window", None) for node in self.nodes)
        require(not any(mixing), "a loop's nodes see one step at a time")
        same = ((state.result.shape, state.result.format) == (x.shape, x.format) for state, x in self.states.items())
        require(all(same), "a state has the shape and format of what is fed back")
        earlier = {state.result for state in self.states}
        for node in self.nodes:
            if isinstance(node, p.Reshape) and node.sources[0] in earlier:
                earlier.add(node.result)
        # The engine overwrites one state after another, so a state that read another would be a step early.
        require(earlier.isdisjoint(self.states.values()), "no state is fed back to a state")

    @property
    def steps(self) -> int:
        return self.nodes[0].result.shape[0]

    @property
    def restarts(self) -> bool:
        return any(state.restarts for state in self.states)

    @cached_property
    def states(self) -> dict[p.State, Tensor]:
        """For each state, the tensor that is fed back to it."""
        results = {node.layer: node.result for node in self.nodes}
        return {node: results[node.of] for node in self.nodes if isinstance(node, p.State)}

    @cached_property
    def feeds(self) -> list[Tensor]:
        """The earlier tensors that it reads."""
        own = {node.result for node in self.nodes}
        return list(dict.fromkeys(source for node in self.nodes for source in node.sources if source not in own))

    def state_codes(
        self, codes: Mapping[Tensor, np.ndarray], kept: dict[p.Primitive, np.ndarray] | None
    ) -> dict[Tensor, np.ndarray]:
        """At every step. `kept` is as for `Graph.run`."""
        samples, kept = len(codes[self.feeds[0]]), None if self.restarts else kept
        signals, steps = (samples, self.steps) if kept is None else (1, samples * self.steps)
        feeds = {x: codes[x].reshape(signals, steps, x.shape[-1]) for x in self.feeds}
        states = {node: np.empty((signals, steps + 1, node.channels), np.int64) for node in self.states}
        for node, values in states.items():
            values[:, 0] = (kept or {}).get(node, node.initial)
        for step in range(steps):
            now = {x: values[:, step] for x, values in feeds.items()}
            for each in self.nodes:
                if isinstance(each, p.State):
                    now[each.result] = states[each][:, step]
                else:
                    now[each.result] = each.run(*(now[x] for x in each.sources))
            for node, fed_back in self.states.items():
                states[node][:, step + 1] = now[fed_back]
        if kept is not None:
            kept |= {node: values[:, -1] for node, values in states.items()}
        return {node.result: values[:, :-1].reshape(samples, *node.result.shape) for node, values in states.items()}


def loops_of(nodes: Sequence[p.Primitive]) -> list[Loop]:
    layers = {node.result: node.layer for node in nodes}
    firsts = {node.layer: place for place, node in reversed(list(enumerate(nodes)))}
    lasts = {node.layer: place for place, node in enumerate(nodes)}
    ends: dict[int, int] = {}
    for node in nodes:
        if isinstance(node, p.State):
            start = firsts[layers[node.sources[0]]]
            ends[start] = max(ends.get(start, 0), lasts[node.of])
    return [Loop(tuple(nodes[start : end + 1])) for start, end in ends.items()]

"""Gives each tensor an array, and lists the calls that run a network."""

from collections import defaultdict

from fxnn.exporters.c_model.literals import type_of
from fxnn.exporters.c_model.steps import Step
from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.graph.loops import Loop
from fxnn.graph.tensor import Tensor


class Calls:
    """An array serves another tensor of its type once its own has been read for the last time."""

    def __init__(self, graph: Graph, steps: dict[p.Primitive, Step], is_stream: bool) -> None:
        self.lines: list[str] = []
        self.arrays: dict[str, tuple[str, int]] = {}  # By name, each one's type and size.
        self._graph, self._steps, self._is_stream = graph, steps, is_stream
        self._places: dict[Tensor, str] = {}
        self._free: dict[str, list[str]] = defaultdict(list)
        self._unread = {x: len(set(graph.consumers[x])) + (x in graph.outputs) for x in graph.producers}
        offset = 0
        for first in graph.inputs:
            self.lines.append(f"{steps[first].name}(input + {offset}, {self._place(first.result, first.result.size)});")
            offset += first.result.size
        for node in graph.nodes:
            loop = graph.loops.get(node)
            if loop and node is loop.nodes[0]:
                self._add_loop(loop)
            elif not loop and not isinstance(node, p.Input):
                self._place(node.result, node.result.size)
                self.lines.append(self._call(node, self._places))
                self._release([node])
        offset = 0
        for x in graph.outputs:
            self.lines.append(f"for (long i = 0; i < {x.size}; ++i) output[{offset} + i] = {self._places[x]}[i];")
            offset += x.size

    def _call(self, node: p.Primitive, places: dict[Tensor, str]) -> str:
        sources = () if isinstance(node, p.State) else node.sources
        return f"{self._steps[node].name}({', '.join(places[x] for x in (*sources, node.result))});"

    def _add_loop(self, loop: Loop) -> None:
        places = {x: f"{self._places[x]} + step * {x.shape[-1]}" for x in loop.feeds}
        for x in (node.result for node in loop.nodes):
            if x in self._graph.outputs or not set(self._graph.consumers[x]) <= set(loop.nodes):
                places[x] = f"{self._place(x, x.size)} + step * {x.shape[-1]}"
            else:
                places[x] = self._place(x, x.shape[-1])
        when = "if (is_fresh) " if self._is_stream and not loop.restarts else ""
        self.lines += [f"{when}{self._steps[state].name}_clear();" for state in loop.states]
        body = [self._call(node, places) for node in loop.nodes]
        for state, x in loop.states.items():
            body.append(
                f"for (long i = 0; i < {x.shape[-1]}; ++i) {self._steps[state].name}_kept[i] = ({places[x]})[i];"
            )
        self.lines += [f"for (long step = 0; step < {loop.steps}; ++step) {{", *(f"    {line}" for line in body), "}"]
        self._release(list(loop.nodes))

    def _place(self, x: Tensor, size: int) -> str:
        kind = type_of(x)
        name = self._free[kind].pop() if self._free[kind] else f"codes{len(self.arrays)}"
        self.arrays[name] = kind, max(size, self.arrays.get(name, (kind, 0))[1])
        self._places[x] = name
        return name

    def _release(self, nodes: list[p.Primitive]) -> None:
        for x in (x for node in nodes for x in dict.fromkeys(node.sources)):
            self._unread[x] -= 1
            if not self._unread[x]:
                self._free[type_of(x)].append(self._places[x])

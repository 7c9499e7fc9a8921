"""A loop's hardware: one copy of its blocks, which all steps pass through in turn.

A step starts when its inputs and all states are complete, and then always takes the same cycles. So one step is
scheduled by itself, and the design's timetable sees the loop as one block. Afterwards that block is unfolded.
"""

from dataclasses import dataclass, replace

import numpy as np

from fxnn.graph import primitives as p
from fxnn.graph.loops import Loop
from fxnn.hardware.blocks.entity import Folding
from fxnn.hardware.design import Block, Stream, Timing, Trait
from fxnn.hardware.schedule import add_buffers_to_step
from fxnn.hardware.targets.target import Target

_STAGES_A_NODE = 1.5  # About so many cycles of a step go to the way round the loop, for each of its nodes.


def idle_cycles(loop: Loop) -> int:
    """In one step, roughly."""
    return round(_STAGES_A_NODE * len(loop.nodes))


def in_loop(node: p.Primitive, folding: Folding, loop: Loop) -> Folding:
    """With the initiation interval that the loop has if this node is its slowest."""
    widest = max(each.result.size for each in loop.nodes)
    if isinstance(node, p.WeightedSum):
        # Recurrent weights that read a product must wait for the others.
        turns = 1 if node is loop.nodes[0] else sum(isinstance(each, p.WeightedSum) for each in loop.nodes) - 1
    else:  # A gate's values come in their share of the step.
        turns = widest // max(node.result.size, node.sources[0].size)
    return folding._replace(cycles=folding.cycles * max(turns, 1) + loop.steps * idle_cycles(loop))


@dataclass(frozen=True, eq=False)
class FoldedLoop:
    whole: Block  # It gives a beat at the start of each step.
    exits: list[Block]  # For each state, from those beats to what is fed back at all steps.
    body: list[Block]
    ends: dict[Stream, int]  # The cycle of a step in which each stream of the body ends.
    results: list[Stream]  # For each exit, the body's stream that it stands for.


def folded(
    name: str,
    steps: int,
    body: list[Block],
    feeds: list[Stream],
    fed_back: list[Stream],
    results: list[Stream],
    target: Target,
) -> FoldedLoop:
    """`body` is one step, with its admitting blocks and its states first. `results` are `fed_back` in other lanes."""
    writes = [Block("", name, "", {}, [x], replace(x), Timing(x.beats), traits=Trait.IS_SINK) for x in fed_back]
    blocks, cycles = add_buffers_to_step([*body, *writes], target)
    period = 1 + max(int(cycles[write.output][-1]) for write in writes)
    starts = np.arange(steps) * period
    admits = body[: len(feeds)]
    needs = tuple(starts.repeat(block.output.beats) for block in admits)
    reads = tuple(need + cycles[block.output][-1] for need, block in zip(needs, admits))
    timing = Timing(steps * period, 0, starts, needs, reads=reads)
    whole = Block("loop", name, "", {}, feeds, Stream(steps, 1, 1, False), timing)

    exits = []
    for result in results:
        timing = Timing(steps, 0, np.arange(steps).repeat(result.beats), lags=np.tile(cycles[result], steps))
        exits.append(Block("exit", name, "", {}, [whole.output], replace(result, size=steps * result.size), timing))
    written = iter([block.inputs for block in blocks if block.has(Trait.IS_SINK)])
    kept = [
        replace(
            block,
            inputs=next(written) if block.has(Trait.CLOSES_LOOP) else block.inputs,
            timing=replace(block.timing, steps=steps * (period if block.loop else block.timing.steps)),
        )
        for block in blocks
        if not block.has(Trait.IS_SINK)
    ]
    return FoldedLoop(whole, exits, kept, {block.output: int(cycles[block.output][-1]) for block in body}, results)


def real_streams(loops: list[FoldedLoop]) -> dict[Stream, Stream]:
    return {block.output: result for loop in loops for block, result in zip(loop.exits, loop.results)}


def unfolded(
    blocks: list[Block], ends: dict[Stream, int], loops: list[FoldedLoop]
) -> tuple[list[Block], dict[Stream, int]]:
    """Returns the blocks with each loop's own in its place, and the ends of their streams."""
    by_output = {loop.whole.output: loop for loop in loops}
    real = real_streams(loops)
    result = []
    for block in blocks:
        inputs = [real.get(stream, stream) for stream in block.inputs]
        if loop := by_output.get(block.output):
            result += [replace(admitting, inputs=[stream]) for admitting, stream in zip(loop.body, inputs)]
            result += loop.body[len(inputs) :]
            ends = ends | {stream: ends[block.output] + end for stream, end in loop.ends.items()}
        elif block.output not in real:
            result.append(replace(block, inputs=inputs))
    return result, ends

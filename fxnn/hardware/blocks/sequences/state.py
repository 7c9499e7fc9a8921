"""fxnn_admit and fxnn_state, with which each step of a loop starts. Their timing counts from that start."""

from fxnn.graph import primitives as p
from fxnn.hardware.blocks.logic import counters, pipeline
from fxnn.hardware.blocks.movement.ring import ring_delay
from fxnn.hardware.design import Block, Logic, Memory, Stream, Timing, Trait
from fxnn.hardware.targets.target import Target


def admit(loop: str, one_step: Stream) -> Block:
    generics = {"WORDS": one_step.beats, "WIDTH": one_step.bits}
    logic = counters(one_step.beats) + pipeline(2)
    about, timing, traits = "lets in one step at a time", Timing(one_step.beats, 1, needs=()), Trait.NEEDS_NO_SKID
    return Block("admit", loop, about, generics, [], one_step, timing, logic=logic, traits=traits, loop=loop)


def state(loop: str, node: p.State, lanes: int, is_endless: bool, target: Target) -> Block:
    result = Stream(node.channels, lanes, node.result.width, node.result.signed)
    steps = 0 if is_endless and not node.restarts else node.result.shape[0]
    generics = {"STEPS": steps, "WORDS": result.beats, "LANES": lanes, "WIDTH": result.width}
    if node.initial:
        generics["INITIAL"] = node.initial
    generics |= target.generics
    timing = Timing(result.beats, 1 + ring_delay(target), needs=())
    memories = [Memory(result.beats, result.bits, True)]
    logic = counters(result.beats, result.beats, steps) + pipeline(5)
    logic += Logic(gates=result.bits, flops=result.bits * target.is_deep)
    about, traits = "what the last step left", Trait.NEEDS_NO_SKID | Trait.CLOSES_LOOP
    return Block(
        "state", node.layer, about, generics, [], result, timing, memories, logic=logic, traits=traits, loop=loop
    )

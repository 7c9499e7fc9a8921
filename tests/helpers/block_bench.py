"""Holds one block's entity to the integers of a model, and to the cycles that the block declares."""

import numpy as np
import pytest
from entity_bench import Bench, Stopped, beats, pack

from fxnn.formats.fixed import Fixed
from fxnn.graph.tensor import Tensor
from fxnn.hardware.blocks.movement.ports import input_port, output_port
from fxnn.hardware.blocks.registry import entity_for, foldings_of
from fxnn.hardware.design import Stream
from fxnn.hardware.schedule import add_buffers
from fxnn.hardware.targets.target import Target

SHALLOW, DEEP = Target.of(clock_mhz=50), Target.of(clock_mhz=250)
_LEAST_VALUES = 120


def tensor(*shape, width=6, signed=True, point=0):
    return Tensor.in_format(shape, Fixed(width, point, signed))


def codes_for(*tensors, samples=None):
    """Seeded codes for each tensor, with many at the ends of its range and many near zero."""
    random, arrays = np.random.default_rng(0), []
    for each in tensors:
        shape = (samples or max(_LEAST_VALUES // tensors[0].size, 3), *each.shape)
        codes = random.integers(each.low, each.high, shape, endpoint=True)
        arrays.append(np.choose(random.integers(6, size=shape), [each.low, each.high, codes >> 3, *[codes] * 3]))
    return arrays


def stream_of(tensor, lanes):
    return Stream(tensor.size, lanes, tensor.width, tensor.signed)


def words(codes, stream):
    return [pack(beat, stream.width) for beat in np.reshape(codes, (-1, stream.lanes))]


def declared_cycles(block, samples):
    """When each beat leaves, by the block's timing, if inputs are offered from cycle 0 and nothing stalls."""
    timing = block.timing.spelt_out
    steps = np.arange(samples * timing.steps)

    def in_all_samples(own, stream):
        own = np.arange(stream.beats) if own is None else own
        return (steps[:: timing.steps, None] + own).reshape(-1)

    earliest = steps.copy()
    for stream, needs in zip(block.inputs, timing.needs):
        np.maximum.at(earliest, in_all_samples(needs, stream), np.arange(samples * stream.beats) + block.timing.lead)
    cycles = steps + np.maximum.accumulate(earliest - steps)
    return (cycles[in_all_samples(timing.gives, block.output)].reshape(samples, -1) + timing.delay).ravel().tolist()


class Memories:
    """The memories that a block reads its weights and biases from, with a register for each stage."""

    def __init__(self, block, target):
        self._constants = {"weights": block.weights, "bias": block.biases}
        self._stages = {"weights": [0] * (1 + target.is_deep), "bias": [0]}

    def __call__(self, outputs):
        inputs = {}
        for port, constant in self._constants.items():
            if constant:
                held = self._stages[port]
                coming = [pack(constant.rows[outputs[f"{port}_address"]], constant.width), *held]
                enables = f"{outputs[f'{port}_enable']:0{len(held)}b}"
                held[:] = [new if enable == "1" else old for enable, new, old in zip(enables, coming, held)]
                inputs[f"{port}_data"] = held[-1]
        return inputs


class BlockBench(Bench):
    def start_block(self, block):
        assert f"fxnn_{block.kind}" == self.entity
        generics = {**block.generics} | {memory.generic: "auto" for memory in block.memories if memory.generic}
        latency = block.timing.latency
        if not self.simulations:
            with pytest.raises(
                Stopped, match=f"{self.entity} has a latency of {latency}, but LATENCY is {latency + 1}"
            ):
                self.start(**generics, LATENCY=latency + 1)
        return self.start(**generics, LATENCY=latency)

    def check_block(self, block, inputs, expected, target=SHALLOW):
        """`inputs` has the codes of some samples for each of its inputs."""
        if block.ring_frame:
            ends = input_port("", block.inputs[0]), output_port("", block.output)
            _, block, _ = add_buffers([ends[0], block, ends[1]], target)[0]
        ports = ("a_", "b_") if len(inputs) == 2 else ("in_",)
        sent = {port: beats(f"{port}data", words(x, stream)) for port, x, stream in zip(ports, inputs, block.inputs)}
        wanted = {"out_": beats("out_data", words(expected, block.output))}
        cycles = self.start_block(block).check(sent, wanted, Memories(block, target))["out_"]
        assert cycles == declared_cycles(block, len(cycles) // block.output.beats)

    def builds(self, node, target, where=lambda folding: True):
        """Returns this entity's block in the cheapest folding of the node and in the dearest, each with its folding."""
        found = []
        for folding in filter(where, foldings_of(node, target)):
            sources = [stream_of(x, x.shape[-1] if folding.parallel else folding.lanes) for x in node.sources]
            blocks = entity_for(node, folding).blocks(node, folding, target, *sources)
            found += [(block, folding) for block in blocks if f"fxnn_{block.kind}" == self.entity]
        assert found
        return found[:1] + found[1:][-1:]

    def check_primitive(self, node, target=SHALLOW, where=lambda folding: True, model=None):
        """`model` stands in for the node, if the entity does only a part of its work."""
        codes = codes_for(*node.sources)
        for block, _ in self.builds(node, target, where):
            self.check_block(block, codes, (model or node.run)(*codes), target)

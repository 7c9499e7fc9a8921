"""Block-wise reconstruction: a few layers at a time are trained toward the float model's values at their end.

A feature map tells far more of each sample than the outputs do, so few samples are enough.
"""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import torch

from fxnn._support.geometry import Window
from fxnn._support.progress import tracked
from fxnn.data.dataset import Dataset
from fxnn.finetuning.refitting import calibration_of, refitted
from fxnn.finetuning.training.course import Course
from fxnn.finetuning.training.descent import Descent
from fxnn.finetuning.training.keeper import Keeper
from fxnn.finetuning.training.student import Student, batch_size
from fxnn.finetuning.variants import can_vary, close_variants, samples_at
from fxnn.model import operations as ops
from fxnn.model.averaging import averaged_layers, is_global_average
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.network.quantized import QuantizedNetwork
from fxnn.to_torch import windows
from fxnn.to_torch.module import Results, real_values
from fxnn.to_torch.steps import like

_WEIGHTS_A_SAMPLE, _MANY_WEIGHTS = 100, 1 << 22  # Beyond either, blocks are used.
# Shares of the budget. Training end to end has the rest.
_SHARE, _SHARE_WITH_FEW_SAMPLES, _VERY_MANY_WEIGHTS_A_SAMPLE = 0.4, 0.9, 10_000
_LEAST_WEIGHTED = 2  # Layers in a block, so that one can make up for another's rounding.
_USUAL_SAMPLES, _MOST_VALIDATION_SAMPLES = 2048, 64
_MOST_HELD_VALUES = 1 << 27  # Of one tensor, for all samples.
_VALUES_A_WEIGHT = 32  # A block with fewer values to aim at learns the samples' rounding noise by heart.
_PATCH_SIDE, _PATCH_WEIGHT = 4, 4  # Before a global average, errors that neighbouring pixels share count more.


class Block(NamedTuple):
    layers: tuple[Layer, ...]
    ends: tuple[str, ...]


def needs_blocks(model: Model, samples: int) -> bool:
    return model.weight_count > min(_WEIGHTS_A_SAMPLE * samples, _MANY_WEIGHTS) and len(blocks_of(model)) > 1


def blocks_of(model: Model) -> list[Block]:
    """A block ends where later layers read only one result, so a residual branch stays with its shortcut."""
    blocks, first, live = [], 0, set()
    for index, (layer, following) in enumerate(zip(model.layers, model.layers[1:]), start=1):
        live.add(layer.name)
        live -= {name for name in layer.inputs if model.consumers[name][-1] is layer and name not in model.outputs}
        weighted = sum(map(_has_weights, model.layers[first:index]))
        can_end = live == {layer.name} and not (layer.name in model.loops or layer.name in model.outputs)
        # A mean over a whole image would leave the block very few values to aim at.
        is_averaged = is_global_average(following)
        goes_on = not (
            any(map(_has_weights, model.consumers[layer.name])) or following.name in model.loops or is_averaged
        )
        if can_end and weighted >= _LEAST_WEIGHTED and not goes_on and any(map(_has_weights, model.layers[index:])):
            blocks.append(Block(model.layers[first:index], (layer.name,)))
            first = index
    return [*blocks, Block(model.layers[first:], model.outputs)]


def _has_weights(layer: Layer) -> bool:
    return isinstance(layer.operation, ops.Linear | ops.Embed)


def _patch_means(x: torch.Tensor) -> torch.Tensor:
    size = tuple(min(_PATCH_SIDE, length) for length in x.shape[1:-1])
    if not size:
        return x
    return windows.total(x, replace(Window.whole(size), strides=size)) / math.prod(size)


class Features:
    """What some samples have become where the next block starts, in the network and in the float model."""

    def __init__(self, student: Student, inputs: Sequence[np.ndarray]) -> None:
        self._student, self._size, model = student, batch_size(student.model), student.model
        self.count, self._averaged = len(inputs[0]), averaged_layers(model)
        self._ours = student.module.encoded(inputs, torch.device("cpu"))
        encodings = student.module.plan.encodings
        names = [*(layer.name for layer in model.inputs), *model.states]
        self._floats = {name: encodings[name].applied(x) if name in encodings else x for name, x in zip(names, inputs)}

    def aim_at(self, block: Block) -> None:
        """Runs the float model to the block's end."""
        model = self._student.model
        own = {layer.name for layer in block.layers}
        read = dict.fromkeys(name for layer in block.layers for name in layer.inputs if name not in own)
        earlier = (model.by_name[name] for name in read)
        starts = [Layer(each.name, each.origins, (), each.shape, ops.Identity()) for each in earlier]
        part = replace(model, layers=(*starts, *block.layers), outputs=block.ends)
        given = [self._floats.pop(layer.name) for layer in part.inputs]
        given += [self._floats.pop(name) for name in part.states if name in self._floats]
        self._floats |= dict(zip(block.ends, part.run_many(given)))
        self._block, self._read = block, own | read.keys()

    def results(self, rows: np.ndarray) -> Results:
        given = {name: x[rows].to(self._student.device) for name, x in self._ours.items() if name in self._read}
        return self._student.module.run(given, self._block.layers)

    def error(self, rows: np.ndarray) -> torch.Tensor:
        """The mean squared error at the block's end, in the float model's terms."""
        results, errors = self.results(rows), []
        for name in self._block.ends:
            layer = self._student.module.by_name[name]
            ours = real_values(layer.result, results[name])
            if layer.plan.equalization is not None:
                ours = ours / like(ours, layer.plan.equalization)
            difference = ours - torch.from_numpy(self._floats[name][rows]).to(ours)
            errors.append(difference.square().mean())
            if layer.layer in self._averaged:
                errors.append(_PATCH_WEIGHT * _patch_means(difference).square().mean())
        return torch.stack(errors).sum()

    @torch.no_grad()
    def whole_error(self) -> float:
        return sum(len(rows) * self.error(rows).item() for rows in self._batches()) / self.count

    @torch.no_grad()
    def move_on(self) -> None:
        (name,) = self._block.ends
        ends = torch.empty(self._floats[name].shape, dtype=torch.float32)
        for rows in self._batches():
            ends[rows] = self.results(rows)[name].cpu()
        self._ours = {key: x for key, x in self._ours.items() if key not in self._read} | {name: ends}

    def _batches(self) -> list[np.ndarray]:
        return np.array_split(np.arange(self.count), math.ceil(self.count / self._size))


def train_blocks(course: Course, keeper: Keeper, start: QuantizedNetwork) -> None:
    student = Student(start, course.device)
    model, blocks, samples = student.model, blocks_of(student.model), course.samples.training
    whole_share, early = _SHARE, []
    # With very few samples, gradient descent would teach the late blocks, or the whole network, only those samples.
    if model.weight_count > _VERY_MANY_WEIGHTS_A_SAMPLE * len(samples):
        whole_share = _SHARE_WITH_FEW_SAMPLES
        early = list(takewhile(lambda block: _has_enough_values(model, block, len(samples)), blocks[:-1]))
        blocks = early or blocks
    largest = max(*(_values_of(model, block) for block in blocks), sum(map(math.prod, model.input_shapes)))
    count = min(max(_MOST_HELD_VALUES // largest, 1), _USUAL_SAMPLES)
    training = Features(student, _inputs(model, samples, count, course.random))
    validating = np.arange(min(len(keeper.samples), count, _MOST_VALIDATION_SAMPLES))
    validation = Features(student, samples_at(keeper.samples, validating))
    part = whole_share / len(blocks)
    for number, block in enumerate(tracked(blocks, "block")):
        if course.budget.spent >= 1:
            break
        for features in (training, validation):
            if number:
                features.move_on()
            features.aim_at(block)
        _train_block(course, student, block, training, validation, part / (1 - number * part))
    network = student.network()
    if early and not course.budget.is_interrupted:
        network = _with_rest_refitted(course, network, early)
    keeper.offer(network)


def _values_of(model: Model, block: Block) -> int:
    return sum(math.prod(model.by_name[name].shape) for name in block.ends)


def _has_enough_values(model: Model, block: Block, samples: int) -> bool:
    weights = sum(layer.operation.matrix.size for layer in block.layers if isinstance(layer.operation, ops.Linear))
    return samples * _values_of(model, block) >= _VALUES_A_WEIGHT * weights


def _with_rest_refitted(course: Course, network: QuantizedNetwork, trained: list[Block]) -> QuantizedNetwork:
    """The later layers were fitted to errors that are gone. Regression fits them again, and has a ridge to guard it."""
    kept = {layer.name for block in trained for layer in block.layers}
    return refitted(network, calibration_of(network.plan, course.samples.training, course.seed()), kept)


def _inputs(model: Model, data: Dataset, count: int, random: np.random.Generator) -> list[np.ndarray]:
    """Variants make up the `count`."""
    real = samples_at(data, random.permutation(len(data))[:count])
    if len(data) >= count or not can_vary(model):
        return real
    more = close_variants(model, data, np.arange(count - len(data)) % len(data), random)
    return [np.concatenate(pair, dtype=np.float32) for pair in zip(real, more)]


def _train_block(
    course: Course, student: Student, block: Block, training: Features, validation: Features, share: float
) -> None:
    """A block that ends up worse on the validation samples gets its weights back."""
    layers = torch.nn.ModuleList(filter(None, (student.module.by_name[layer.name].weights for layer in block.layers)))
    size = min(batch_size(student.model), training.count)
    with torch.no_grad():
        student.centre_on(training.results(np.arange(size)))
    earlier, earlier_error = copy.deepcopy(layers.state_dict()), validation.whole_error()
    descent = Descent(list(layers), course.generator())
    for done in course.budget.steps_for(share):
        descent.step(training.error(course.random.choice(training.count, size, replace=False)), done)
    descent.finish()
    if not validation.whole_error() < earlier_error:
        layers.load_state_dict(earlier)

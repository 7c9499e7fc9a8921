"""Block-wise reconstruction: a few layers at a time are trained toward the float model's values at their end.

A feature map tells far more of each sample than the outputs do, so few samples are enough.
"""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from fxnn._support.progress import tracked
from fxnn.data.dataset import Dataset
from fxnn.finetuning.training.course import Course
from fxnn.finetuning.training.descent import Descent
from fxnn.finetuning.training.keeper import Keeper
from fxnn.finetuning.training.student import Student, batch_size
from fxnn.finetuning.variants import can_vary, samples_at, variants
from fxnn.model import operations as ops
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.to_torch.module import Results, real_values
from fxnn.to_torch.steps import like

_WEIGHTS_A_SAMPLE, _MANY_WEIGHTS = 100, 1 << 22  # Beyond either, blocks are used.
# Shares of the budget. With very many weights for each sample, training end to end soon fits the samples alone.
_SHARE, _SHARE_WITH_FEW_SAMPLES, _VERY_MANY_WEIGHTS_A_SAMPLE = 0.4, 0.95, 10_000
_LEAST_WEIGHTED = 2  # Layers in a block, so that one can make up for another's rounding.
_MOST_SAMPLES, _MOST_VALIDATION_SAMPLES = 2048, 64
_MOST_HELD_VALUES = 1 << 27  # Of one tensor, for all samples.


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
        goes_on = not any(map(_has_weights, model.consumers[layer.name])) and following.name not in model.loops
        if can_end and weighted >= _LEAST_WEIGHTED and not goes_on and any(map(_has_weights, model.layers[index:])):
            blocks.append(Block(model.layers[first:index], (layer.name,)))
            first = index
    return [*blocks, Block(model.layers[first:], model.outputs)]


def _has_weights(layer: Layer) -> bool:
    return isinstance(layer.operation, ops.Linear | ops.Embed)


class Features:
    """What some samples have become where the next block starts, in the network and in the float model."""

    def __init__(self, student: Student, inputs: Sequence[np.ndarray]) -> None:
        self._student, self._size, model = student, batch_size(student.model), student.model
        self.count = len(inputs[0])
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
            errors.append(torch.nn.functional.mse_loss(ours, torch.from_numpy(self._floats[name][rows]).to(ours)))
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


def train_blocks(course: Course, keeper: Keeper) -> None:
    student = Student(keeper.best, course.device)
    model, blocks = student.model, blocks_of(student.model)
    sizes = [math.prod(model.by_name[name].shape) for block in blocks for name in block.ends]
    largest = max(*sizes, sum(map(math.prod, model.input_shapes)))
    count = min(max(_MOST_HELD_VALUES // largest, 1), _MOST_SAMPLES)
    training = Features(student, _inputs(model, course.samples.training, count, course.random))
    validating = np.arange(min(len(keeper.samples), count, _MOST_VALIDATION_SAMPLES))
    validation = Features(student, samples_at(keeper.samples, validating))
    parts = _parts_of_budget(model, blocks, len(course.samples.training))
    for number, block in enumerate(tracked(blocks, "block")):
        if course.budget.spent >= 1:
            break
        for features in (training, validation):
            if number:
                features.move_on()
            features.aim_at(block)
        _train_block(course, student, block, training, validation, parts[number] / (1 - parts[:number].sum()))
    keeper.offer(student.network())


def _parts_of_budget(model: Model, blocks: list[Block], samples: int) -> np.ndarray:
    """Training end to end has what they leave. From very few samples, only blocks with large results learn much."""
    if model.weight_count <= _VERY_MANY_WEIGHTS_A_SAMPLE * samples:
        return np.full(len(blocks), _SHARE / len(blocks))
    roots = np.sqrt([sum(math.prod(model.by_name[name].shape) for name in block.ends) for block in blocks])
    return np.asarray(roots / roots.sum() * _SHARE_WITH_FEW_SAMPLES)


def _inputs(model: Model, data: Dataset, count: int, random: np.random.Generator) -> list[np.ndarray]:
    """Variants make up the `count`."""
    real = samples_at(data, random.permutation(len(data))[:count])
    if len(data) >= count or not can_vary(model):
        return real
    more = variants(model, data, np.arange(count - len(data)) % len(data), random)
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

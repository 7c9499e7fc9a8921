"""Block-wise reconstruction: a few layers at a time are trained toward the float model's values at their end.

A feature map tells far more of each sample than the outputs do, so few samples are enough.
"""

import copy
import math
from itertools import takewhile

import numpy as np
import torch

from fxnn._support.progress import tracked
from fxnn.data.dataset import Dataset
from fxnn.finetuning.balancing import Sensitivities
from fxnn.finetuning.refitting import calibration_of, refitted
from fxnn.finetuning.training.course import Course
from fxnn.finetuning.training.descent import Descent
from fxnn.finetuning.training.features import Block, Features
from fxnn.finetuning.training.keeper import Keeper
from fxnn.finetuning.training.rebalancing import sensitivities_of
from fxnn.finetuning.training.student import Student, batch_size
from fxnn.finetuning.variants import can_vary, close_variants, samples_at
from fxnn.model import operations as ops
from fxnn.model.averaging import is_global_average
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.network.quantized import QuantizedNetwork

_WEIGHTS_A_SAMPLE, _MANY_WEIGHTS = 100, 1 << 22  # Beyond either, blocks are used.
# Shares of the budget. Training end to end has the rest.
_SHARE, _SHARE_WITH_FEW_SAMPLES, _VERY_MANY_WEIGHTS_A_SAMPLE = 0.4, 0.9, 10_000
_LEAST_WEIGHTED = 2  # Layers in a block, so that one can make up for another's rounding.
_USUAL_SAMPLES, _MOST_VALIDATION_SAMPLES = 2048, 64
_MOST_HELD_VALUES = 1 << 27  # Of one tensor, for all samples.
_VALUES_A_WEIGHT = 32  # A block with fewer values to aim at learns the samples' rounding noise by heart.
_WIDE_BITS = 8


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


def early_layers(model: Model, samples: int) -> Block | None:
    """With very few samples, gradient descent would teach the late blocks, or the whole network, only those samples."""
    if not _has_very_few(model, samples):
        return None
    early = list(takewhile(lambda block: _has_enough_values(model, block, samples), blocks_of(model)[:-1]))
    return Block(tuple(layer for block in early for layer in block.layers), early[-1].ends) if early else None


def _has_very_few(model: Model, samples: int) -> bool:
    return model.weight_count > _VERY_MANY_WEIGHTS_A_SAMPLE * samples


def train_blocks(course: Course, keeper: Keeper, start: QuantizedNetwork) -> None:
    student = Student(start, course.device)
    model, blocks = student.model, blocks_of(student.model)
    training, validation = _features(course, keeper, student, blocks, {})
    part = (_SHARE_WITH_FEW_SAMPLES if _has_very_few(model, len(course.samples.training)) else _SHARE) / len(blocks)
    for number, block in enumerate(tracked(blocks, "block")):
        if course.budget.spent >= 1:
            break
        for features in (training, validation):
            if number:
                features.move_on()
            features.aim_at(block)
        _train_block(course, student, block, training, validation, part / (1 - number * part))
    keeper.offer(student.network())


def train_early_layers(course: Course, keeper: Keeper, start: QuantizedNetwork, early: Block) -> None:
    """They are trained as one block, so that each knows which of its errors the later ones feel."""
    student = Student(start, course.device)
    *stem, rest = parts = _stem_and_rest(student, early)
    training, validation = _features(course, keeper, student, parts, sensitivities_of(course, start))
    for features in (training, validation):
        for block in stem:
            features.aim_at(block)
            features.move_on()
        features.aim_at(rest)
    _train_block(course, student, rest, training, validation, _SHARE_WITH_FEW_SAMPLES)
    network = student.network()
    if not course.budget.is_interrupted:
        network = _with_rest_refitted(course, network, early)
    keeper.offer(network)


def _stem_and_rest(student: Student, block: Block) -> list[Block]:
    """Wide layers at the start have little to gain, and their large feature maps would take much of the time."""
    layers = [student.module.by_name[layer.name] for layer in block.layers]
    widths = [min(each.weights.node.weights.width, each.result.width) if each.weights else math.inf for each in layers]
    first = next((index for index, width in enumerate(widths) if width < _WIDE_BITS), 0)
    stem, rest = block.layers[:first], block.layers[first:]
    read = {name for layer in rest for name in layer.inputs} & {layer.name for layer in stem}
    if len(read) != 1 or not any(map(_has_weights, stem)) or any(each.name in student.model.loops for each in stem):
        return [block]
    return [Block(stem, tuple(read)), Block(rest, block.ends)]


def _features(
    course: Course, keeper: Keeper, student: Student, blocks: list[Block], sensitivities: Sensitivities
) -> tuple[Features, Features]:
    """Of the training samples and of the validation samples."""
    model = student.model
    largest = max(*(_values_of(model, block) for block in blocks), sum(map(math.prod, model.input_shapes)))
    count = min(max(_MOST_HELD_VALUES // largest, 1), _USUAL_SAMPLES)
    training = Features(student, _inputs(model, course.samples.training, count, course.random), sensitivities)
    validating = np.arange(min(len(keeper.samples), count, _MOST_VALIDATION_SAMPLES))
    return training, Features(student, samples_at(keeper.samples, validating), sensitivities)


def _values_of(model: Model, block: Block) -> int:
    return sum(math.prod(model.by_name[name].shape) for name in block.ends)


def _has_enough_values(model: Model, block: Block, samples: int) -> bool:
    weights = sum(layer.operation.matrix.size for layer in block.layers if isinstance(layer.operation, ops.Linear))
    return samples * _values_of(model, block) >= _VALUES_A_WEIGHT * weights


def _with_rest_refitted(course: Course, network: QuantizedNetwork, trained: Block) -> QuantizedNetwork:
    """The later layers were fitted to errors that are gone. Regression fits them again, and has a ridge to guard it."""
    kept = {layer.name for layer in trained.layers}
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

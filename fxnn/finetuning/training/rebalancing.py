"""Learns each channel's scale in one go, from the network's gradients, and fits all weights to the new scales."""

from collections import defaultdict

import numpy as np
import torch

from fxnn.finetuning.balancing import Sensitivities, balanced, free_groups
from fxnn.finetuning.refitting import calibration_of, refitted
from fxnn.finetuning.training.course import Course
from fxnn.finetuning.training.student import Student, batch_size, with_logits
from fxnn.finetuning.variants import samples_at
from fxnn.network.quantized import QuantizedNetwork
from fxnn.to_torch.module import real_values

_BATCHES = 16
_PRIOR_VALUES = 5  # A channel that is seldom active counts as if it had been so this often, at its usual gradient.


def can_rebalance(network: QuantizedNetwork) -> bool:
    """It starts from the float weights, and goes by the samples. It would lose earlier training, or a stated range."""
    if network.tuning or not network.origin:
        return False
    config = network.origin.config
    # One that has its widths from an earlier network may have a range from that too.
    has_no_range = config.gives("activations") and not config.gives("input_range")
    has_channel_scales = any(plan.scaling != "tensor" for plan in network.plan.layers.values())
    return has_no_range and has_channel_scales and bool(free_groups(network))


def rebalanced(course: Course, network: QuantizedNetwork) -> QuantizedNetwork:
    calibration = calibration_of(network.plan, course.samples.training, course.seed())
    equalization = balanced(with_logits(network), calibration, sensitivities_of(course, network))
    return refitted(network, calibration, equalization=equalization)


def sensitivities_of(course: Course, network: QuantizedNetwork) -> Sensitivities:
    """The mean square of a gradient, for random mixtures of the outputs. Zeros are exact, so they do not count."""
    student, samples, generator = Student(network, course.device), course.samples.training, course.generator()
    model, size = student.model, batch_size(student.model)
    places = course.random.permutation(len(samples))[: _BATCHES * size]
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(()))
    for first in range(0, len(places), size):
        results = student.results(samples_at(samples, places[first : first + size]))
        outputs = [real_values(student.module.by_name[name].result, results[name]) for name in model.outputs]
        mixture = torch.stack([torch.sum(x * torch.empty_like(x).normal_(generator=generator)) for x in outputs]).sum()
        names = [name for name, x in results.items() if x.requires_grad]
        gradients = torch.autograd.grad(mixture, [results[name] for name in names], materialize_grads=True)
        for name, gradient in zip(names, gradients):
            squares, is_active = gradient.square().flatten(0, -2), (results[name] != 0).flatten(0, -2)
            sums = (squares * is_active).sum(dim=0), is_active.sum(dim=0), squares.sum(dim=0)
            totals[name] = totals[name] + torch.stack(sums).cpu().numpy()
    sensitivities = {}
    for name, (where_active, active, everywhere) in totals.items():
        positions = np.prod(model.by_name[name].shape[:-1])
        usual = everywhere / (len(places) * positions)
        sensitivities[name] = positions * (where_active + _PRIOR_VALUES * usual) / (active + _PRIOR_VALUES)
    return sensitivities

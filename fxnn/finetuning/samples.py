"""Divides the samples into those that train, those that choose the best network, and those that measure it."""

import math
from typing import NamedTuple

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.analysis.measuring.evaluation import Evaluator
from fxnn.data.dataset import Dataset, fingerprints
from fxnn.finetuning.variants import can_vary, variants
from fxnn.network.quantized import QuantizedNetwork

LEAST_SAMPLES = 20
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.15, 5000
_MOST_HELD_OUT_VALUES = 1 << 25  # Of the outputs.
_LEAST_TO_CHOOSE = 100


class Samples(NamedTuple):
    training: Dataset
    validation: Dataset
    test: Dataset
    fingerprints: np.ndarray  # Of the first two.


def divided(network: QuantizedNetwork, data: Dataset, test: Dataset | None, seed: int) -> Samples:
    """Those that the network has seen before are held out last. Copies of one sample stay together."""
    batches = data.batches(network.model.batch_size, finite=True) if len(data) else ()
    prints = np.concatenate([np.zeros(0, np.uint64), *map(fingerprints, batches)])
    order = data.random_order(seed)
    if test is not None:
        tested = np.concatenate([fingerprints(batch) for batch in test.batches(network.model.batch_size, finite=True)])
        order = order[~np.isin(prints[order], tested)]
    distinct = prints[order][np.sort(np.unique(prints[order], return_index=True)[1])]
    if len(distinct) < LEAST_SAMPLES:
        besides = " besides those to test on" if test is not None else ""
        raise FxnnError(
            f"{data.source}: fine-tuning needs {LEAST_SAMPLES} different samples or more{besides}, "
            f"and there are {len(distinct)}. Give some hundreds; they need no labels."
        )
    distinct = distinct[np.argsort(np.isin(distinct, network.fingerprints), kind="stable")]
    most = max(_MOST_HELD_OUT_VALUES // sum(map(math.prod, network.model.output_shapes)), 1)
    count = min(round(_HELD_OUT_SHARE * len(distinct)), _MOST_HELD_OUT, most)
    testing, validating, training = np.split(distinct, np.cumsum([count if test is None else 0, count]))

    def part(chosen: np.ndarray) -> Dataset:
        return data.take(np.flatnonzero(np.isin(prints, chosen)))

    taking_part = np.concatenate([validating, training])
    return Samples(part(training), part(validating), part(testing) if test is None else test, taking_part)


def fit_to_choose(network: QuantizedNetwork, validation: Evaluator, random: np.random.Generator) -> Evaluator:
    """Very few samples would choose by luck, and those that the network was fitted to would favour it.

    Variants of them then take their place, and the float model's outputs that of any labels.
    """
    model, data = network.model, validation.data
    is_seen = np.isin(validation.fingerprints, network.fingerprints).mean() > 0.5
    if not (is_seen or len(data) < _LEAST_TO_CHOOSE) or not can_vary(model) or data.states or validation.metric:
        return validation
    inputs = variants(model, data, np.arange(max(len(data), 2 * _LEAST_TO_CHOOSE)) % len(data), random)
    return validation.on(Dataset(tuple(inputs), data.shapes, source=data.source))

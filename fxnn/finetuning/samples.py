"""Divides the samples into those that train, those that choose the best network, and those that measure it."""

import math
from typing import NamedTuple

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.analysis.measuring.evaluation import Evaluator
from fxnn.data.dataset import Dataset, fingerprints
from fxnn.finetuning.variants import can_vary, close_variants, variants
from fxnn.network.quantized import QuantizedNetwork

LEAST_SAMPLES = 20
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.15, 5000
_MOST_HELD_OUT_VALUES = 1 << 25  # Of the outputs.
_LEAST_TO_CHOOSE = 100


class Samples(NamedTuple):
    training: Dataset
    validation: Dataset
    test: Dataset
    training_prints: np.ndarray
    validation_prints: np.ndarray


def divided(network: QuantizedNetwork, data: Dataset, test: Dataset | None, seed: int) -> Samples:
    """Those new to the network are held out first, and those that trained it last. Copies of one stay together."""
    prints, order = _fingerprints(data, network.model.batch_size), data.random_order(seed)
    if test is not None:
        order = order[~np.isin(prints[order], _fingerprints(test, network.model.batch_size))]
    distinct = prints[order][np.sort(np.unique(prints[order], return_index=True)[1])]
    if len(distinct) < LEAST_SAMPLES:
        besides = " besides those to test on" if test is not None else ""
        raise FxnnError(
            f"{data.source}: fine-tuning needs {LEAST_SAMPLES} different samples or more{besides}, "
            f"and there are {len(distinct)}. Give some hundreds; they need no labels."
        )
    distinct = distinct[np.lexsort([np.isin(distinct, seen) for seen in (network.fingerprints, network.trained_on)])]
    most = max(_MOST_HELD_OUT_VALUES // sum(map(math.prod, network.model.output_shapes)), 1)
    count = min(round(_HELD_OUT_SHARE * len(distinct)), _MOST_HELD_OUT, most)
    testing, validating, training = np.split(distinct, np.cumsum([count if test is None else 0, count]))

    def part(chosen: np.ndarray) -> Dataset:
        return data.take(np.flatnonzero(np.isin(prints, chosen)))

    return Samples(part(training), part(validating), part(testing) if test is None else test, training, validating)


def _fingerprints(data: Dataset, batch_size: int) -> np.ndarray:
    batches = data.batches(batch_size, finite=True) if len(data) else ()
    return np.concatenate([np.zeros(0, np.uint64), *map(fingerprints, batches)])


class Judges(NamedTuple):
    ranking: Dataset  # The training loss on these ranks the networks.
    validation: Evaluator
    has_veto: bool  # Whether a network that validation finds worse than the start is refused, whatever its rank.


def judges(network: QuantizedNetwork, validation: Evaluator, random: np.random.Generator) -> Judges:
    """Very few samples would rank by luck, and those that the network was fitted to would favour it.

    Variants of them then take their place. Variants have no labels, so new samples that have some still measure.
    On the variants of very few samples, agreement is too much a matter of luck to refuse a network.
    """
    model, data = network.model, validation.data
    is_seen = np.isin(validation.fingerprints, network.fingerprints).mean() > 0.5
    if not (is_seen or len(data) < _LEAST_TO_CHOOSE) or not can_vary(model) or data.states:
        return Judges(data, validation, has_veto=True)
    vary = variants if is_seen else close_variants  # A network knows a shifted sample nearly as well as the sample.
    inputs = vary(model, data, np.arange(max(len(data), 2 * _LEAST_TO_CHOOSE)) % len(data), random)
    varied = Dataset(tuple(inputs), data.shapes, source=data.source)
    if validation.metric or (data.labels is not None and not is_seen):
        return Judges(varied, validation, has_veto=True)
    return Judges(varied, validation.on(varied), has_veto=len(data) >= _LEAST_TO_CHOOSE)

"""Recurrent layers, attention and streams in hardware."""

import numpy as np
import pytest
from random_networks import pick
from random_sequences import sequence_network
from simulation import proven


def random_options(seed):
    random = np.random.default_rng(seed)
    options = {"multipliers": pick(random, (None, 12, 40, "full")), "clock_mhz": pick(random, (50, 250))}
    return options | {"stream_width": pick(random, (None, None, None, 32))}


@pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")
@pytest.mark.parametrize("seed", range(24))
def test_random_sequence_networks(tmp_path, seed):
    proven(sequence_network(seed, most_bits=12)[0], tmp_path, samples=8, **random_options(seed))


@pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")
@pytest.mark.parametrize("seed", range(20))
def test_random_streams(tmp_path, seed):
    proven(sequence_network(seed, True, most_bits=12)[0], tmp_path, stream=True, **random_options(seed))

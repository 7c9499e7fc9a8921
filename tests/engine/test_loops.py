"""Loops, products of tensors and embeddings give the same integers everywhere."""

import numpy as np
import pytest
from random_sequences import sequence_network
from rebuild import Rebuilt
from support import assert_same

import fxnn


@pytest.mark.parametrize("seed", range(30))
def test_the_engines_agree_on_every_layer(seed, cpu_path):
    network, x = sequence_network(seed, most_bits=32)
    assert_same(network.predict(x), network.predict(x, engine="numpy"))
    assert_same(list(network.trace(x[:7]).values()), list(network.trace(x[:7], engine="numpy").values()))


@pytest.mark.parametrize("seed", range(25))
def test_exports_and_stored_networks_read_back(tmp_path, seed):
    network, x = sequence_network(seed)
    codes = network.encode(x[:6])
    fxnn.export(network, tmp_path, "mem", pack=1 + seed % 3, single_image=seed % 4 == 0)
    assert_same(Rebuilt(tmp_path).run([codes]), network.run(codes, engine="numpy"))
    network.save(tmp_path / "again.fxnn")
    assert np.array_equal(fxnn.load(tmp_path / "again.fxnn").run(codes), network.run(codes))

"""Calls of a few samples go straight to C++, and give what the general way does: its results, and its refusals."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same
from test_bytes import residual_block

import fxnn
from fxnn.demo import DATA, MODEL
from fxnn.network.network import unwrapped


@pytest.fixture(scope="module", params=["scores", "class", "tflite"])
def network(request):
    if request.param == "tflite":
        return fxnn.quantize(residual_block(5, np.random.default_rng(0)))
    return fxnn.quantize(MODEL, fxnn.load_data(DATA, MODEL, scale=1 / 16), 8, output=request.param)


def samples(network, count):
    return np.random.default_rng(0).random((count, *network.model.input_shapes[0]))


@pytest.mark.parametrize("dtype", ["f4", "f8", ">f4", "f2", "i2"])
def test_real_values(network, dtype):
    x = (2 * samples(network, 1)).astype(dtype)
    assert_same(network.predict(x), network.predict(x, engine="numpy"))
    assert unwrapped(network).in_short_call(x, False) is not None or dtype not in ("f4", "f8")


@pytest.mark.parametrize("count", [0, 1, 5])
@pytest.mark.parametrize("dtype", ["i2", "i8", ">i4"])
def test_codes(network, count, dtype):
    codes = network.encode(samples(network, count)).astype(dtype)
    assert_same(network.run(codes), network.run(codes, engine="numpy"))
    assert_same(network.run(codes[:, ::-1]), network.run(codes[:, ::-1], engine="numpy"))
    assert (unwrapped(network).in_short_call(codes, True) is not None) == (count > 0 and dtype[0] != ">")


def test_refusals(network):
    x = samples(network, 1)
    with pytest.raises(fxnn.FxnnError, match="codes are integers"):
        network.run(x)
    for code in network.input_formats[0].max_code + 1, network.input_formats[0].min_code - 1:
        with pytest.raises(fxnn.FxnnError, match=f"{code} is no code"):
            network.run(np.full(x.shape, code))
    x.flat[-1] = np.nan
    with pytest.raises(fxnn.FxnnError, match="holds NaN"):
        network.predict(x)


def test_threads_do_not_share_memory(network):
    codes = network.encode(samples(network, 2000))
    with ThreadPoolExecutor(4) as threads:
        assert_same(np.concatenate(list(threads.map(network.run, codes[:, None]))), network.run(codes, engine="numpy"))

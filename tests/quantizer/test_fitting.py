"""What regression and GPTQ rounding do for one layer."""

import numpy as np
import pytest
import scipy

from fxnn.formats.fixed import Fixed
from fxnn.formats.symmetric import Codebook
from fxnn.quantizer.calibrating.rounding.clipping import within_range
from fxnn.quantizer.calibrating.rounding.compensation import round_compensating
from fxnn.quantizer.calibrating.rounding.regression import refitted
from fxnn.quantizer.calibrating.rounding.rows import InputRows
from fxnn.quantizer.calibrating.rounding.scales import plain_errors
from fxnn.quantizer.calibrating.stage import Fitting
from fxnn.quantizer.calibrating.statistics.spread import Spread


@pytest.mark.parametrize("keeps_slope", [False, True])
def test_noisy_inputs_shrink_the_results_unless_the_slope_is_kept(keeps_slope):
    random = np.random.default_rng(0)
    clean, weights = random.normal(0, 20, (1, 4000, 16)), random.normal(size=(1, 16, 3))
    x = InputRows(np.int16(np.rint(clean + random.normal(0, 10, clean.shape))), 1, 4000, 1, True, Fitting())
    targets = (clean - clean.mean(axis=1)) @ weights
    results = x.values @ refitted(x, targets, weights, False, keeps_slope)
    slopes = np.sum(results * targets, axis=1) / np.sum(targets**2, axis=1)
    np.testing.assert_allclose(slopes, 1 if keeps_slope else 0.8, atol=0.02)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16])
def test_a_block_has_all_taps_of_its_channels(dtype):
    channels, limits = Fitting.block_inputs // 3 + 1, np.iinfo(dtype)
    codes = np.random.default_rng(0).integers(limits.min, limits.max, (1, 50, 3 * channels), dtype, endpoint=True)
    x = InputRows(codes, 0.5, 50, 3, True, Fitting())
    assert sorted(np.concatenate([block.inputs for block in x.blocks])) == list(range(3 * channels))
    assert len(x.blocks) == 2
    for block in x.blocks:
        assert set(np.unique(block.inputs % channels, return_counts=True)[1]) == {3}
        part = np.float64(x.values[0][:, block.inputs])
        np.testing.assert_allclose(block.gram[0], part.T @ part, atol=1e-5 * block.gram.max())


def test_a_window_of_more_taps_than_a_block_holds_is_divided_too():
    taps = Fitting.block_inputs + 2
    x = InputRows(np.random.default_rng(0).integers(9, size=(1, 5, taps), dtype=np.int16), 1, 5, taps, True, Fitting())
    assert [len(block.inputs) for block in x.blocks] == [taps // 2] * 2


def test_errors_cancel_across_the_taps_of_a_channel_that_the_samples_never_show():
    """Nearest rounding would leave the sum of nine errors with a deviation of 0.87."""
    random = np.random.default_rng(0)
    codes = np.uint8(random.integers(200, size=(500, 1, 8)) + random.integers(30, size=(500, 9, 8)))
    codes[..., 0] = 0
    x = InputRows(codes.reshape(1, 500, 72), 1, 5, 9, True, Fitting())
    weights = np.float32(random.uniform(-5, 5, (1, 72, 200)))
    found = round_compensating(x, x.values @ weights, weights, np.ones((1, 200)), Codebook(-8, 7), np.dtype(np.int8))
    assert (found.codes - weights)[0, ::8].sum(axis=0).std() < 0.45


def rounding_errors(fitting, deviation, shared=100):
    """Of the sums of a window of nine taps over similar pixels, with heavy-tailed weights. Also of its mean."""
    random = np.random.default_rng(0)
    pixels = random.integers(shared, size=(2000, 1, 8)) + random.integers(50, size=(2000, 9, 8))
    x = InputRows(np.uint8(pixels.reshape(1, 2000, 72)), 1, 2000, 9, True, fitting)
    weights = np.float32(deviation * random.standard_t(4, (1, 72, 200)))
    found = round_compensating(x, x.values @ weights, weights, np.ones((1, 200)), Codebook(-8, 7), np.dtype(np.int8))
    assert found.codes.min() >= -8 and found.codes.max() <= 7
    errors = found.codes - weights
    return np.mean(np.square(x.values @ errors)), np.mean(np.square(errors.reshape(9, 8, 200).sum(axis=0)))


@pytest.mark.parametrize(("deviation", "share"), [(0.5, 0.99), (2, 0.95)])
def test_thorough_rounding_errs_less_above_all_where_it_clips(deviation, share):
    assert rounding_errors(Fitting(is_thorough=True), deviation)[0] < share * rounding_errors(Fitting(), deviation)[0]


def test_before_an_average_the_errors_of_a_window_cancel_better():
    assert rounding_errors(Fitting(is_averaged=True), 1, 10)[1] < 0.8 * rounding_errors(Fitting(), 1, 10)[1]


def test_weights_within_range_are_those_of_bounded_least_squares():
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 1)) + random.normal(size=(200, 30))
    ideal = 3 * random.standard_t(3, (30, 10))
    (found,) = within_range((x.T @ x)[None], ideal[None], Codebook(-8, 7))
    best = np.transpose([scipy.optimize.lsq_linear(x, x @ each, (-8, 7)).x for each in ideal.T])
    ours, least, clipped = (np.sum(np.square(x @ (each - ideal))) for each in (found, best, np.clip(ideal, -8, 7)))
    assert found.min() >= -8 and found.max() <= 7 and ours < 1.03 * least < 0.7 * clipped


def test_no_large_weight_escapes_the_choice_of_scale():
    matrix = np.float32(np.random.default_rng(0).normal(size=(4608, 512)))
    matrix[np.arange(512) * 7, np.arange(512)] = 12
    steps = np.array([[1 / 8], [1 / 32]]) * np.ones(512)
    exact = [np.mean(np.square(np.clip(np.rint(matrix / step), -128, 127) * step - matrix), axis=0) for step in steps]
    np.testing.assert_allclose(plain_errors(matrix, steps, Codebook(-128, 127)), exact, rtol=0.3)


@pytest.mark.parametrize(("width", "weight"), [(3, 1), (4, 4)])
def test_clipping_counts_more_before_a_mean(width, weight):
    sample, format = np.float32([[0.25, 1000]]), Fixed(width, 0, False)
    plain, averaged = (Spread(sample[0], sample[0], sample, 10**9, is_averaged=each) for each in (False, True))
    ratios = averaged.squared_errors(1, format) / plain.squared_errors(1, format)
    np.testing.assert_allclose(ratios, [1, weight], rtol=0.01)

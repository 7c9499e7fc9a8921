"""The Gram matrix and the float convolution in C++ give what numpy does in float64."""

import pickle

import numpy as np
import pytest

from fxnn import _core
from fxnn._support import geometry
from fxnn._support.geometry import Window
from fxnn.formats.cpu import current_path
from fxnn.model.convolving import is_worth_convolving
from fxnn.model.operations import Linear, Pool


def centred_gram(codes):
    centred = codes - codes.mean(axis=0)
    return centred.T @ centred


@pytest.mark.parametrize(("rows", "columns", "threads"), [(1, 1, 1), (7, 65, 9), (1027, 150, 1), (2050, 33, 2)])
def test_the_gram_matrix_is_exact(rows, columns, threads, cpu_path):
    codes = np.random.default_rng(rows).integers(256, size=(rows, columns), dtype=np.uint8)
    found = _core.centred_gram(current_path(), threads, codes, 0.25).reshape(columns, columns)
    np.testing.assert_allclose(found, centred_gram(codes) / 4, rtol=1e-7, atol=1e-6)


def test_the_most_rows_of_the_greatest_codes_do_not_overflow(cpu_path):
    codes = np.full((_core.MOST_GRAM_ROWS, 2), [255, 0], np.uint8)
    codes[0] = 0, 255
    found = _core.centred_gram(current_path(), 1, codes, 1).reshape(2, 2)
    np.testing.assert_allclose(found, centred_gram(codes), rtol=1e-6)
    with pytest.raises(TypeError, match="too many rows"):
        _core.centred_gram(current_path(), 1, np.vstack([codes, codes]), 1)


@pytest.mark.parametrize(
    ("shape", "channels", "window"),
    [
        ((13, 11, 24), 67, Window((3, 3), (1, 1), (1, 1), ((1, 1), (0, 2)))),
        ((13, 11, 33), 67, Window((3, 3), (1, 1), (1, 1), ((1, 1), (0, 2)))),  # These two take Winograd's method.
        ((28, 21, 32), 48, Window((3, 3), (1, 1), (1, 1), ((0, 0), (1, 0)))),
        ((61, 50, 3), 32, Window((7, 5), (2, 1), (1, 2), ((3, 3), (0, 0)))),
        ((701, 17), 40, Window((5,), (1,), (3,), ((12, 0),))),
        ((9, 8, 7, 20), 33, Window((2, 3, 1), (1, 1, 1), (1, 1, 1), ((0, 0),) * 3)),
    ],
)
def test_a_large_float_convolution(shape, channels, window, cpu_path):
    random = np.random.default_rng(channels)
    kernel = np.float32(random.normal(size=(*window.size, shape[-1], channels)))
    linear = Linear(kernel, np.float32(random.normal(size=channels)) if channels % 2 else None, channels, window)
    for count in (1, 0, 9):
        x = np.asfortranarray(random.normal(size=(count, *shape)), np.float32)
        assert is_worth_convolving(x, linear.matrix, window) == (count > 0)
        if count:
            expected = geometry.dot(np.float64(x), np.float64(linear.matrix), window, 1)
            np.testing.assert_allclose(linear(x) - (0 if linear.bias is None else linear.bias), expected, atol=1e-4)
    assert np.array_equal(pickle.loads(pickle.dumps(linear))(x), linear(x))


def test_a_maximum_by_axes_is_that_of_the_window():
    x = np.random.default_rng(0).normal(size=(2, 11, 14, 3)) - 5
    window = Window((3, 2), (2, 3), (1, 2), ((1, 1), (1, 0)))
    assert np.array_equal(Pool(window, True)(x), window.patches(x, -np.inf).max(axis=(3, 4)))

"""The matrices of a sound front end, as the libraries define them. Each has a row for each of its inputs."""

import numpy as np

_LINEAR_HZ, _HZ_A_MEL, _MELS_A_NEPER = 1000, 200 / 3, 27 / np.log(6.4)  # Slaney's scale is linear below 1 kHz.


def _mels(hertz: np.ndarray, scale: str) -> np.ndarray:
    if scale == "htk":
        return np.log1p(hertz / 700)  # Its usual factor would cancel.
    above = _LINEAR_HZ / _HZ_A_MEL + _MELS_A_NEPER * np.log(np.maximum(hertz / _LINEAR_HZ, 1))
    return np.where(hertz < _LINEAR_HZ, hertz / _HZ_A_MEL, above)


def _hertz(mels: np.ndarray, scale: str) -> np.ndarray:
    if scale == "htk":
        return 700 * np.expm1(mels)
    above = _LINEAR_HZ * np.exp((mels - _LINEAR_HZ / _HZ_A_MEL) / _MELS_A_NEPER)
    return np.where(mels * _HZ_A_MEL < _LINEAR_HZ, mels * _HZ_A_MEL, above)


def mel_bank(
    bins_hz: np.ndarray,
    bands: int,
    ends_hz: tuple[float, float],
    scale: str = "htk",
    is_straight_in_mels: bool = True,
    has_equal_areas: bool = False,
) -> np.ndarray:
    """Triangles that reach from each band's centre to its neighbours'. Their sides are straight in mels or in hertz."""
    lowest, highest = _mels(np.array(ends_hz, float), scale)
    edges = np.linspace(lowest, highest, bands + 2)
    edges_hz = _hertz(edges, scale)
    places, corners = (_mels(bins_hz, scale), edges) if is_straight_in_mels else (bins_hz, edges_hz)
    bank = np.stack([np.interp(places, corners[band : band + 3], [0, 1, 0]) for band in range(bands)], axis=1)
    return bank * 2 / (edges_hz[2:] - edges_hz[:-2]) if has_equal_areas else bank


def cosine_transform(bands: int, coefficients: int, is_orthonormal: bool) -> np.ndarray:
    """The DCT of type II. Unless it is orthonormal, its first coefficient has the same factor as the others."""
    matrix = np.sqrt(2 / bands) * np.cos(np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(coefficients)))
    matrix[:, 0] /= np.sqrt(2) if is_orthonormal else 1
    return matrix

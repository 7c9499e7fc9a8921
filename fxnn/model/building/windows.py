"""Windows for the frames of a sound."""

from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError


def named_window(name: Any, size: int, is_periodic: bool = True) -> np.ndarray:
    """By SciPy's name for it."""
    from scipy.signal import get_window  # It takes long to import.

    try:
        return np.asarray(get_window(str(name), size, fftbins=is_periodic))
    except ValueError:
        raise FxnnError(f"the window {name!r:.60} is unknown. Use one such as hann, hamming or blackman.") from None

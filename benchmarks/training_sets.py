"""The samples that the corpus models were trained on, scaled as each model takes them."""

from pathlib import Path

import numpy as np
from common import SHARED, entry, model_path

import fxnn

_FASHION = Path("/usr/share/datasets/fashion-mnist")  # From Debian's dataset-fashion-mnist.


def training_set(name: str) -> tuple[np.ndarray, np.ndarray]:
    facts = entry(name)
    if facts["dataset"].startswith("fashion"):
        files = _FASHION / "train-images-idx3-ubyte.gz", _FASHION / "train-labels-idx1-ubyte.gz"
    else:
        files = SHARED / "data" / "cifar10_train10000_jpeg.npz", None
    data = fxnn.load_data(files[0], model_path(name), labels=files[1], scale=facts["scale"], offset=facts["offset"])
    assert data.labels
    return np.float32(data.batch(slice(None))[0]), data.labels[0]

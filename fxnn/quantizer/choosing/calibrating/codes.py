"""The codes that layers give for the calibration samples, to which the layers after them are fitted."""

import numpy as np

from fxnn.data.dataset import Dataset, joined
from fxnn.engine.program import run_nodes
from fxnn.graph import primitives as p
from fxnn.graph.tensor import Tensor
from fxnn.model.layer import Layer
from fxnn.model.model import Model
from fxnn.quantizer.choosing.calibrating.samples import Calibration


def sample_codes(
    model: Model, calibration: Calibration, layer: Layer, nodes: list[p.Primitive], sources: dict[Tensor, np.ndarray]
) -> np.ndarray:
    """From the codes of its sources. A loop cannot run before all of it is chosen, so its states are the float ones."""
    data = calibration.data
    assert data is not None
    if not nodes:
        return next(iter(sources.values()))
    if isinstance(first := nodes[0], p.State):
        if (key := ("state", layer.name)) not in calibration.memo:
            calibration.memo[key] = _float_values(model, data, layer)
        return first.format.encode(calibration.memo[key])
    if isinstance(first, p.Input):
        index = model.inputs.index(layer)
        (codes,) = joined(([first.format.encode(x[index])] for x in data.batches(64)), len(data))
        return sample_codes(model, calibration, layer, nodes[1:], {first.result: codes})
    return run_nodes(nodes, sources, [nodes[-1].result])[0]


def _float_values(model: Model, data: Dataset, layer: Layer) -> np.ndarray:
    walks = map(model.walk, data.batches(model.batch_size))
    return np.concatenate([next(values for each, _, values in walk if each.name == layer.name) for walk in walks])

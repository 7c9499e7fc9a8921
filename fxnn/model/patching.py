"""Where frames are large, patches of them calibrate a network and show its layers' errors."""

from fxnn.data.dataset import Dataset
from fxnn.data.patches import patches_of
from fxnn.model.frames import has_large_frames, patch_shape, size_bound_layer
from fxnn.model.model import Model

_SIDE, _PATCHES = 64, 256
_MOST_VALUES = 1 << 24  # Of all patches, in an average layer.


def takes_patches(model: Model) -> bool:
    return has_large_frames(model) and not (model.keeps_size or size_bound_layer(model))


def for_patches(model: Model) -> Model:
    return model.at_size(patch_shape(model, _SIDE)) if takes_patches(model) else model


def in_patches(model: Model, data: Dataset, seed: int) -> Dataset:
    """The model has the size of the samples."""
    small = for_patches(model)
    if small is model:
        return data
    count = min(_PATCHES, max(_MOST_VALUES * len(small.layers) // small.size, 1))
    return patches_of(data, small.input_shapes, count, seed)

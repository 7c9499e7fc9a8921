"""Finds each layer's weights in the two HDF5 layouts that Keras has used."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.hdf5 import text
from fxnn.readers.keras.architecture import PARTS, KerasLayer

_WEIGHTED_KIND = re.compile(
    r"Dense|Conv|Deconv|Normalization|PReLU|PruneLow|LSTM|GRU|RNN|Bidirectional|Embedding|MultiHead"
)
_MISMATCH = "Check that the weights belong to this model."


def attach_weights(model: KerasLayer, *shards: h5py.File) -> None:
    group = shards[0].get("model_weights", shards[0])
    if "layer_names" in group.attrs or "layer_names0" in group.attrs:
        _attach_by_name(model, group)
    else:
        arrays: dict[str, h5py.Dataset] = {}
        for file in shards:
            # Some versions joined the path with backslashes on Windows, and called the list of layers otherwise.
            file.visititems(lambda name, item: arrays.__setitem__(_plain_path(name), item))
        if not any(name.startswith("layers") for name in arrays):
            raise FxnnError("it holds no Keras weights. Save them with model.save_weights.")
        _attach_by_class(model, arrays, "", {})


def backend_of(file: h5py.File, major_version: int) -> str | None:
    """Keras 1 did not record it, but TensorFlow ends the name of every weight in a number, as in `dense_1_W:0`."""
    if "backend" in file.attrs:
        return text(file.attrs["backend"])
    group = file.get("model_weights", file)
    if major_version > 1 or not {"layer_names", "layer_names0"} & set(group.attrs):
        return None
    layers = (group[name] for name in _attribute_list(group, "layer_names"))
    names = (name for layer in layers for name in _attribute_list(layer, "weight_names"))
    return "tensorflow" if any(re.search(r":\d+$", name) for name in names) else "theano"


def _plain_path(name: str) -> str:
    return name.replace("\\", "/").replace("_layer_checkpoint_dependencies", "layers")


def _attach_by_class(
    model: KerasLayer, arrays: dict[str, h5py.Dataset], prefix: str, seen: dict[str, KerasLayer]
) -> None:
    """The layout of .keras and .weights.h5 files: layers/<class>[_n]/vars/<i>."""
    layers = [layer for layer in model.children if not layer.is_operation]
    counts = Counter(_snake_case(layer.kind) for layer in layers)
    paths = {stem: iter(_paths(arrays, f"{prefix}layers/{stem}", count)) for stem, count in counts.items()}
    for layer in layers:
        path = next(paths[_snake_case(layer.kind)])
        if layer.is_model:
            _attach_by_class(layer, arrays, path + "/", seen)
            continue
        layer.weights = list(_weights_at(arrays, path, layer.config))
        if layer.module.startswith("hgq"):
            layer.parts = _parts(arrays, path + "/") or seen.get(layer.name, layer).parts
        # A layer that two nested models share is stored once.
        layer.weights = layer.weights or seen.get(layer.name, layer).weights
        seen.setdefault(layer.name, layer)


def _paths(arrays: dict[str, h5py.Dataset], stem: str, count: int) -> list[str]:
    """Of the layers of one class. Keras 2.13 counts each layer with weights twice, and so leaves gaps."""
    pattern = re.compile(re.escape(stem) + r"(?:_(\d+))?/.*vars/0")
    with_weights = {int(found[1] or 0) for found in map(pattern.fullmatch, arrays) if found}
    if len(with_weights) > count:
        raise FxnnError(
            f"it has weights for more {stem.rpartition('/')[2]} layers than the model's {count}. {_MISMATCH}"
        )
    numbers = sorted(with_weights) if len(with_weights) == count else range(count)
    return [f"{stem}_{number}" if number else stem for number in numbers]


def _weights_at(arrays: dict[str, h5py.Dataset], path: str, config: dict[str, Any]) -> Iterator[np.ndarray]:
    for name in itertools.takewhile(arrays.__contains__, (f"{path}/vars/{i}" for i in itertools.count())):
        yield arrays[name][()]
    for part in PARTS:
        if f"{path}/{part}" in arrays:
            inner = config.get(part) or config.get("layer")
            yield from _weights_at(arrays, f"{path}/{part}", inner.get("config", {}) if isinstance(inner, dict) else {})
    stems = [_snake_case(cell["class_name"]) for cell in config.get("cells", [])]
    paths = {stem: iter(_paths(arrays, f"{path}/cells/{stem}", count)) for stem, count in Counter(stems).items()}
    for stem in stems:
        yield from _weights_at(arrays, next(paths[stem]), {})


def _parts(arrays: dict[str, h5py.Dataset], prefix: str) -> dict[str, list[np.ndarray]]:
    parts: dict[str, list[np.ndarray]] = {}
    for name in arrays:
        if found := re.fullmatch(r"(.+)/vars/\d", name.removeprefix(prefix) if name.startswith(prefix) else ""):
            parts.setdefault(found[1], []).append(arrays[name][()])
    return parts


def _snake_case(kind: str) -> str:
    words = re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", re.sub(r"\W", "", kind.split(">")[-1]))
    return words.lower()


def _attribute_list(group: h5py.Group, name: str) -> list[str]:
    """Keras splits a long list over name0, name1, ..."""
    chunks = itertools.takewhile(group.attrs.__contains__, (f"{name}{i}" for i in itertools.count()))
    return [text(item) for chunk in ([name] if name in group.attrs else chunks) for item in group.attrs[chunk]]


def _attach_by_name(model: KerasLayer, root: h5py.Group) -> None:
    """The layout of .h5 files: a group for each top-level layer, which lists its weights."""
    stored = {}
    for name in _attribute_list(root, "layer_names"):
        if names := _attribute_list(root[name], "weight_names"):
            stored[name] = [(weight, root[name][weight][()]) for weight in names]
    weighted = [child for child in model.children if any(_has_weights(leaf, stored) for leaf in child.leaves())]
    if set(stored) <= {child.name for child in model.children}:
        weighted = [child for child in model.children if child.name in stored]
        weighted.sort(key=lambda child: list(stored).index(child.name))
    for layer, weights in _paired(weighted, list(stored.values())):
        if layer.is_model:
            _share_out(layer, weights)
        else:
            layer.weights = [array for _, array in weights]


def _has_weights(layer: KerasLayer, stored_names: dict[str, list]) -> bool:
    if layer.kind == "Normalization" and layer.config.get("mean") is not None:
        return False
    return layer.name in stored_names or bool(_WEIGHTED_KIND.search(layer.kind))


def _paired(layers: list[KerasLayer], weights: list[list]) -> Iterator[tuple[KerasLayer, list]]:
    if len(layers) != len(weights):
        raise FxnnError(f"it has weights for {len(weights)} layers, but {len(layers)} need them. {_MISMATCH}")
    return zip(layers, weights)


def _share_out(model: KerasLayer, weights: list[tuple[str, np.ndarray]]) -> None:
    """A nested model's weights are one list, the trainable ones first."""
    owners: dict[str, list[np.ndarray]] = {}
    names = {leaf.name for leaf in model.leaves()}
    for name, array in weights:
        owner = name.rpartition("/")[0] or re.sub(r"_?(running_)?[^_]+$", "", name)
        # A cell's or a projection's weights belong to the layer around it.
        while owner.rpartition("/")[2] not in names and names & set(owner.split("/")):
            owner = owner.rpartition("/")[0]
        owners.setdefault(owner, []).append(array)
    by_name = {owner.rpartition("/")[2]: arrays for owner, arrays in owners.items()}
    leaves = [leaf for leaf in model.leaves() if _has_weights(leaf, by_name)]
    distinct = list({leaf.name: leaf for leaf in leaves}.values())
    if len(by_name) == len(owners) and set(by_name) == {leaf.name for leaf in leaves}:
        for leaf in leaves:
            leaf.weights = by_name[leaf.name]
        return
    trainable = set(_trainable_leaves(model))
    in_order = sorted(leaves if len(leaves) == len(owners) else distinct, key=lambda leaf: leaf not in trainable)
    for leaf, arrays in _paired(in_order, list(owners.values())):
        leaf.weights = arrays


def _trainable_leaves(layer: KerasLayer) -> Iterator[KerasLayer]:
    if not layer.config.get("trainable", True) or layer.kind == "Normalization":
        return
    if not layer.is_model and (layer.config.get("scale", True) or layer.config.get("center", True)):
        yield layer
    for child in layer.children:
        yield from _trainable_leaves(child)

"""Reads a SavedModel's Keras metadata and checkpoint. Its graph functions are never loaded or run."""

import json
import math
import os
from pathlib import Path
from typing import Any

from fxnn._support.errors import FxnnError
from fxnn._support.extras import require
from fxnn._support.files import MAX_MODEL_BYTES, check_size
from fxnn.readers.keras.architecture import PARTS, KerasLayer, KerasModel, parse_architecture


def _tensorflow(module: str) -> Any:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    return require(module, "tensorflow", "Reading a SavedModel")


def from_saved_model(folder: Path) -> KerasModel:
    files = [*folder.glob("*.pb"), *folder.glob("variables/*")]
    check_size("the folder", sum(file.stat().st_size for file in files), MAX_MODEL_BYTES)
    metadata = _metadata(folder)
    if "config" not in metadata.get(0, {}):
        raise FxnnError(
            "this SavedModel has no Keras architecture, as after model.export or tf.saved_model.save. "
            "Save the model with model.save('model.keras')."
        )
    model = parse_architecture(metadata[0], metadata[0].get("keras_version", "2"))
    checkpoint = _tensorflow("tensorflow").train.load_checkpoint(str(folder / "variables" / "variables"))
    values = sum(math.prod(shape) for shape in checkpoint.get_variable_to_shape_map().values())
    check_size("unpacked, it", 4 * values, MAX_MODEL_BYTES)
    objects = _tensorflow("tensorflow.core.protobuf.trackable_object_graph_pb2").TrackableObjectGraph()
    objects.ParseFromString(checkpoint.get_tensor("_CHECKPOINTABLE_OBJECT_GRAPH"))

    def weights_of(node: int) -> list[Any]:
        children = {child.local_name: child.node_id for child in objects.nodes[node].children}
        attributes = (each for child in dict.fromkeys(children.values()) for each in objects.nodes[child].attributes)
        own = [checkpoint.get_tensor(each.checkpoint_key) for each in attributes if each.name == "VARIABLE_VALUE"]
        return own + [array for part in PARTS if part in children for array in weights_of(children[part])]

    def attach(layer: KerasLayer, node: int) -> None:
        children = list(dict.fromkeys(child.node_id for child in objects.nodes[node].children))
        by_name = {metadata[child].get("name"): child for child in children if child in metadata}
        for child in layer.children:
            if child.name in by_name:
                attach(child, by_name[child.name])
        if not layer.is_model:
            layer.weights = weights_of(node)

    attach(model.root, 0)
    return model


def _metadata(folder: Path) -> dict[int, dict[str, Any]]:
    """Each Keras object's description, by its node number."""
    if (folder / "keras_metadata.pb").exists():
        saved = _tensorflow("tf_keras.protobuf.saved_metadata_pb2").SavedMetadata()
        saved.ParseFromString((folder / "keras_metadata.pb").read_bytes())
        texts = {node.node_id: node.metadata for node in saved.nodes}
    else:  # Up to TensorFlow 2.4.
        saved = _tensorflow("tensorflow.core.protobuf.saved_model_pb2").SavedModel()
        saved.ParseFromString((folder / "saved_model.pb").read_bytes())
        texts = dict(enumerate(node.user_object.metadata for node in saved.meta_graphs[0].object_graph_def.nodes))
    return {node: json.loads(text, object_hook=_untagged) for node, text in texts.items() if text}


def _untagged(item: dict[str, Any]) -> Any:
    return item["items"] if item.get("class_name") in ("__tuple__", "TensorShape") else item

"""A Keras architecture of any version, as one tree of layers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.geometry import Shape
from fxnn.model.building.builder import MAX_LAYERS, Codes
from fxnn.readers.report import MAX_NESTING

FRAMEWORKS = ("keras", "tf_keras", "tensorflow")
MODEL_KINDS = ("Sequential", "Model", "Functional")
TF_FUNCTION_LAYERS = ("TFOpLambda", "SlicingOpLambda")  # Keras 2 records a call of a `tf.` function as one of these.
# What Keras calls the parts of a layer that hold weights, in the order in which it lists those.
_PROJECTIONS = [f"{mark}{name}_dense" for name in ("query", "key", "value", "output") for mark in ("", "_")]
PARTS = (
    "cell",
    "forward_layer",
    "backward_layer",
    "layer",
    *_PROJECTIONS,
    "token_embedding",
    "position_embedding",
    "activation",
)


@dataclass(eq=False)
class KerasLayer:
    name: str
    kind: str
    config: dict[str, Any]
    module: str = ""
    inbound_nodes: list[Any] = field(default_factory=list)
    children: list["KerasLayer"] = field(default_factory=list)
    weights: list[np.ndarray] = field(default_factory=list)
    parts: dict[str, list[np.ndarray]] = field(default_factory=dict)  # The weights of layers inside it, by their paths.
    codes: dict[int, Codes] = field(default_factory=dict)  # Of its quantized weights, by their place.
    input_shape: Shape | None = None  # Of one sample, where the file states all of it.

    @property
    def is_model(self) -> bool:
        return self.kind in MODEL_KINDS and "layers" in self.config

    @property
    def is_custom(self) -> bool:
        return self.module.split(".")[0] not in ("", *FRAMEWORKS)

    @property
    def is_operation(self) -> bool:
        """Keras 3 records `a + b` and `keras.ops` calls among the layers."""
        if self.module:
            return not self.is_custom and ".ops" in self.module
        # An .h5 file names no modules, but there only layers can be trainable.
        is_keras_3 = any(isinstance(node, dict) and "args" in node for node in self.inbound_nodes)
        return is_keras_3 and not {"trainable", "layers"} & set(self.config)

    @property
    def dtype(self) -> str:
        dtype = self.config.get("dtype") or "float32"
        return str(dtype["config"].get("name", dtype["class_name"]) if isinstance(dtype, dict) else dtype)

    def leaves(self) -> Iterator["KerasLayer"]:
        if not self.is_model:
            yield self
        for child in self.children:
            yield from child.leaves()


@dataclass(eq=False)
class KerasModel:
    root: KerasLayer
    major_version: int
    backend: str | None


def parse_architecture(document: Any, version: str | None = None) -> KerasModel:
    if not isinstance(document, dict) or "class_name" not in document:
        raise FxnnError("it holds no Keras architecture. Save the model with model.save('model.keras').")
    root = parse_layer(document)
    if not root.is_model:
        raise FxnnError(
            f"{root.kind} is a subclassed model, whose layers are wired in code that fxnn does not run. "
            "Rebuild it as a Sequential or functional model, or export it to ONNX."
        )
    leaves = list(root.leaves())
    if len(leaves) > MAX_LAYERS:
        raise FxnnError(f"its {len(leaves):,} layers are past the limit of {MAX_LAYERS:,}. Split the model.")
    version = version or document.get("keras_version")
    if version:
        major = int(version.split(".")[0])
    elif any(
        {"nb_filter", "output_dim", "dim_ordering"} & set(leaf.config) for leaf in leaves if leaf.kind != "Embedding"
    ):
        major = 1
    else:
        major = 3 if "module" in document else 2
    return KerasModel(root, major, document.get("backend"))


def parse_layer(entry: dict[str, Any], depth: int = 0) -> KerasLayer:
    if depth > MAX_NESTING:
        raise FxnnError(f"its models are nested past the limit of {MAX_NESTING} levels. Flatten them.")
    config = entry["config"]
    if isinstance(config, list):  # A Sequential, up to Keras 2.1.
        config = {"layers": config}
    kind = str(entry["class_name"])
    name = str(entry.get("name") or config.get("name") or kind.lower())
    module = entry.get("module") or ("custom" if entry.get("registered_name") and kind not in MODEL_KINDS else "")
    layer = KerasLayer(name, kind, config, module, entry.get("inbound_nodes") or [])
    built_for = entry.get("build_config")
    layer.input_shape = sample_shape(built_for.get("input_shape") if isinstance(built_for, dict) else None)
    if layer.is_model:
        layer.children = [parse_layer(child, depth + 1) for child in config["layers"]]
    return layer


def sample_shape(lengths: Any) -> Shape | None:
    """From a shape as the file has it, if that states every length after the batch's."""
    is_known = isinstance(lengths, list) and len(lengths) > 1 and all(isinstance(n, int) for n in lengths[1:])
    return tuple(lengths[1:]) if is_known else None

"""Tells what a model file is, by its first bytes, and hands it to its reader."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from fxnn._support import hdf5
from fxnn._support.errors import FxnnError, reading
from fxnn._support.files import MAX_MODEL_BYTES, PathLike, first_bytes
from fxnn._support.geometry import Shape
from fxnn._support.progress import reporting
from fxnn.config.scopes import lower_keys
from fxnn.model.frames import frame_axes, parse_shape
from fxnn.model.model import Model
from fxnn.model.settling import with_input_shape
from fxnn.network.network import Network
from fxnn.readers.front_end import with_front_end
from fxnn.readers.keras import containers
from fxnn.readers.keras.graph import read_keras
from fxnn.readers.keras.lowerings import LOWERINGS
from fxnn.readers.pytorch import is_module, read_module
from fxnn.readers.report import Reading
from fxnn.readers.tflite.c_arrays import looks_like_c, model_in_source

LAYER_TYPES = (*LOWERINGS, "TimeDistributed")  # Those that a configuration may name, whatever its model.


@reporting("Reading the model")
def load_model(
    source: Any,
    weights: PathLike | None = None,
    *,
    outputs: str | Sequence[str] = (),
    example: Any = None,
    input_shape: str | Sequence[int] | None = None,
    front_end: Mapping[str, Any] | None = None,
) -> Model:
    """Reads a trained model, and returns it as a `Model`.

    Args:
        source: A Keras file of any version, a SavedModel, an ONNX or a TFLite file. It may also be a Keras model, an
            `onnx.ModelProto` or a `torch.nn.Module`, which is left unchanged.
        weights: The HDF5 weights of a `.json` architecture. By default it takes the file beside it that fits.
        outputs: The names of the layers to end at, in place of the model's own outputs.
        example: A batch of inputs, or a loader, which a PyTorch module needs.
        input_shape: The shape of one sample, such as (1080, 1920, 1). It sets the axes that the model leaves open, or
            gives a fully convolutional model another size. Patches can then calibrate and test it.
        front_end: That section of a configuration. A model that takes features then takes sound.

    Example:
        >>> import fxnn
        >>> from fxnn.demo import MODEL
        >>> fxnn.load_model(MODEL).input_shapes
        [(64,)]
    """
    if isinstance(source, Model) and outputs:
        raise FxnnError("`outputs` cuts a model while it is read. Give its file, or the live model.")
    if is_module(source) and input_shape is not None:
        model = _module_at(source, outputs, example, parse_shape(input_shape))
    else:
        model = source if isinstance(source, Model) else read_model(source, weights, outputs, example).supported_model()
        model = model if input_shape is None else with_input_shape(model, input_shape)
    return with_front_end(model, lower_keys(front_end, "front_end"))


def float_model_of(source: Any, example: Any = None, input_shape: Any = None) -> Model:
    """Like load_model, but it takes a quantized network too."""
    return load_model(source.model if isinstance(source, Network) else source, example=example, input_shape=input_shape)


def _module_at(module: Any, outputs: str | Sequence[str], example: Any, shape: Shape) -> Model:
    """Only a trace at the real size shows what a module does there, since its code may look at the size."""

    @cache
    def traced(shape: Shape) -> Model:
        return read_model(module, None, outputs, example, shape).supported_model()

    axes = frame_axes(traced(shape))
    if not axes:
        return traced(shape)

    def reread(lengths: Shape) -> Model:
        changed = dict(zip(axes, lengths))
        return traced(tuple(changed.get(axis, length) for axis, length in enumerate(shape)))

    return with_input_shape(replace(traced(shape), open_frame=axes, reread=reread), shape)


def read_model(
    source: Any,
    weights: PathLike | None = None,
    outputs: str | Sequence[str] = (),
    example: Any = None,
    shape: Shape | None = None,
) -> Reading:
    """Like load_model, but layers that fxnn cannot run are listed rather than refused."""
    if isinstance(source, str | os.PathLike):
        with reading(Path(source), "a model", "If it is cut off or damaged, save or download it again."):
            found = _read_path(Path(source), Path(weights) if weights else None)
    else:
        name = getattr(source, "name", type(source).__name__)
        with reading(f"model {name!r}", "a model", "Save it and load the file."):
            found = read_module(source, example, shape) if is_module(source) else _read_live(source)
    if not outputs:
        return found
    return found.cut([name.strip() for name in outputs.split(",")] if isinstance(outputs, str) else outputs)


def _read_live(source: Any) -> Reading:
    if type(source).__name__ == "ModelProto":
        from fxnn.readers.onnx.graph import read_proto

        return read_proto(source, Path("model"))
    return read_keras(containers.from_live_model(source), str(source.name))


def _read_path(path: Path, weights: Path | None) -> Reading:
    if path.name == "saved_model.pb" and path.exists():
        path = path.parent
    head = b"" if path.is_dir() else first_bytes(path, MAX_MODEL_BYTES)
    if head.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{") and head[4:8] != b"TFL3":
        return containers.read_json(path, weights)
    if weights:
        raise FxnnError("a weights file goes only with a .json architecture. Leave it out.")
    if (path / "saved_model.pb").is_file():
        from fxnn.readers.keras.saved_model import from_saved_model

        return read_keras(from_saved_model(path), str(path))
    if (path / "config.json").is_file():
        return containers.read_json(path / "config.json", None)
    if not head:
        raise FxnnError("the folder holds no saved_model.pb. Give the model file itself.")
    if head[4:8] == b"TFL3" or looks_like_c(head):
        from fxnn.readers.tflite.graph import read_tflite

        return read_tflite(path.read_bytes() if head[4:8] == b"TFL3" else model_in_source(path), path)
    if head.startswith(hdf5.MAGIC):
        return read_keras(containers.from_hdf5(path), str(path))
    if head.startswith(b"PK"):
        return read_keras(containers.from_zip(path), str(path))
    if head.startswith(b"\x08"):  # The tag of ONNX's first field, its version.
        from fxnn.readers.onnx.graph import read_onnx

        return read_onnx(path)
    if head.startswith(b"\x80"):
        raise FxnnError("it is a pickle, which fxnn never loads. Save the model as .keras, or export it to ONNX.")
    raise FxnnError(
        "it is not a model file that fxnn knows. "
        "Give a .keras, .h5, .json, .onnx or .tflite file, the last as a C array in UTF-8 too, or a SavedModel folder."
    )

"""Reads a live torch.nn.Module, by way of PyTorch's own exporter to ONNX."""

import inspect
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.extras import require
from fxnn._support.geometry import Shape
from fxnn.data.batches import LABEL_KEYS, Ports, first_batch, is_loader, split
from fxnn.data.dataset import Dataset
from fxnn.readers.report import Reading


def is_module(source: Any) -> bool:
    """It imports nothing. A Keras model on PyTorch is a module too, and is read as Keras's."""
    packages = [cls.__module__.partition(".")[0] for cls in type(source).__mro__]
    return "torch" in packages and "keras" not in packages and hasattr(source, "forward")


def read_module(module: Any, example: Any, shape: Shape | None = None) -> Reading:
    """With a `shape`, it is traced for a first input of that shape, in place of the example's."""
    from fxnn.readers.onnx.graph import read_proto

    torch = require("torch", "torch", "Reading a PyTorch module")
    require("onnxscript", "torch", "PyTorch's exporter")
    if example is None:
        raise FxnnError("a module does not know the shape of its input. Give some samples, as `example` or as x.")
    needed, optional = _argument_names(module)
    batch = _batch_in(example, needed)
    given = [name for name in optional if isinstance(batch, Mapping) and name in batch and name not in LABEL_KEYS]
    names = [*needed, *given] or ["x"]
    samples = [rows[:1] for rows in _inputs_in(batch, names)]
    inputs = tuple(_like_weights(torch, module, rows) for rows in (_resized(samples, shape) if shape else samples))
    by_place, by_name = inputs[: len(names) - len(given)], dict(zip(given, inputs[len(needed) :]))
    with _for_inference(torch, module):
        try:
            module(*by_place, **by_name)
        except Exception as error:
            shapes = ", ".join(str(tuple(each.shape)) for each in inputs)
            raise FxnnError(f"it cannot run on a batch of shape {shapes} ({error}). Check the samples.") from error
        try:
            program = torch.onnx.export(module, by_place, kwargs=by_name, dynamo=True, verbose=False)
        except Exception as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise FxnnError(f"PyTorch cannot export it ({cause}). Mend it until torch.onnx.export takes it.") from error
    return read_proto(program.model_proto, Path(type(module).__name__))


def _argument_names(module: Any) -> tuple[list[str], list[str]]:
    """Those that `forward` needs, and those that have a default."""
    arguments = inspect.signature(module.forward).parameters.values()
    needed = [each.name for each in arguments if each.default is each.empty and each.kind < each.VAR_POSITIONAL]
    return needed, [each.name for each in arguments if each.default is not each.empty]


def _batch_in(example: Any, needed: list[str]) -> Any:
    if isinstance(example, Dataset):
        return example
    if is_loader(example):
        return first_batch(example)[0]
    if isinstance(example, list) and example and (len(needed) <= 1 or not hasattr(example[0], "__array__")):
        return example[0]  # Of a list of batches.
    return example


def _inputs_in(batch: Any, names: list[str]) -> list[np.ndarray]:
    if isinstance(batch, Dataset):
        return next(batch.batches(1))[: len(names)]
    return split(batch, Ports(names, ["y"]))[0]


def _resized(samples: list[np.ndarray], shape: Shape) -> list[np.ndarray]:
    """Another input changes along the axes where it is as long as the first."""
    first = samples[0].shape[1:]
    resized = [np.resize(samples[0], (1, *shape))]
    for sample in samples[1:]:
        if sample.ndim - 1 == len(first) == len(shape):
            lengths = (new if own == old else own for own, old, new in zip(sample.shape[1:], first, shape))
            sample = np.resize(sample, (1, *lengths))
        resized.append(sample)
    return resized


def _like_weights(torch: Any, module: Any, rows: np.ndarray) -> Any:
    """On the module's device and, unless they are tokens, of its type."""
    weights = next(module.parameters(), torch.zeros(1))
    has_tokens = rows.dtype.kind in "iu" and any(isinstance(each, torch.nn.Embedding) for each in module.modules())
    return torch.tensor(rows).to(weights.device, torch.int64 if has_tokens else weights.dtype)


@contextmanager
def _for_inference(torch: Any, module: Any) -> Iterator[None]:
    """Each part's own mode comes back afterwards. The exporter's remarks are of its own workings."""
    modes = {part: part.training for part in module.modules()}
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    try:
        module.eval()
        logger.setLevel(logging.ERROR)
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
        for part, mode in modes.items():
            part.training = mode

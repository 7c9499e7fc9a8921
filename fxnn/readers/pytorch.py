"""Reads a live torch.nn.Module, by way of PyTorch's own exporter to ONNX."""

import inspect
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn._support.extras import require
from fxnn.data.batches import Ports, first_batch, is_loader, split
from fxnn.data.dataset import Dataset
from fxnn.readers.report import Reading


def is_module(source: Any) -> bool:
    """It imports nothing. A Keras model on PyTorch is a module too, and is read as Keras's."""
    packages = [cls.__module__.partition(".")[0] for cls in type(source).__mro__]
    return "torch" in packages and "keras" not in packages and hasattr(source, "forward")


def read_module(module: Any, example: Any) -> Reading:
    from fxnn.readers.onnx.graph import read_proto

    torch = require("torch", "torch", "Reading a PyTorch module")
    require("onnxscript", "torch", "PyTorch's exporter")
    if example is None:
        raise FxnnError("a module does not know the shape of its input. Give some samples, as `example` or as x.")
    names = _input_names(module)
    inputs = tuple(_like_weights(torch, module, rows[:1]) for rows in _inputs_in(example, names))
    with _for_inference(torch, module):
        try:
            module(*inputs)
        except Exception as error:
            shapes = ", ".join(str(tuple(each.shape)) for each in inputs)
            raise FxnnError(f"it cannot run on a batch of shape {shapes} ({error}). Check the samples.") from error
        try:
            program = torch.onnx.export(module, inputs, dynamo=True, verbose=False)
        except Exception as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise FxnnError(f"PyTorch cannot export it ({cause}). Remove branches on tensors' values.") from error
    return read_proto(program.model_proto, Path(type(module).__name__))


def _input_names(module: Any) -> list[str]:
    """The arguments that `forward` needs."""
    arguments = inspect.signature(module.forward).parameters.values()
    needed = [each.name for each in arguments if each.default is each.empty and each.kind < each.VAR_POSITIONAL]
    return needed or ["x"]


def _inputs_in(example: Any, names: list[str]) -> list[np.ndarray]:
    if isinstance(example, Dataset):
        return next(example.batches(1))[: len(names)]
    if is_loader(example):
        example = first_batch(example)[0]
    elif isinstance(example, list) and example and (len(names) == 1 or not hasattr(example[0], "__array__")):
        example = example[0]  # Of a list of batches.
    return split(example, Ports(names, ["y"]))[0]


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

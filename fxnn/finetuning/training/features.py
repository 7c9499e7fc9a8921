"""The samples' values between blocks, and the error of one block."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from fxnn._support.geometry import Window
from fxnn.finetuning.balancing import Sensitivities
from fxnn.finetuning.training.student import Student, batch_size
from fxnn.model import operations as ops
from fxnn.model.averaging import averaged_layers
from fxnn.model.layer import Layer
from fxnn.to_torch import windows
from fxnn.to_torch.module import Results, real_values
from fxnn.to_torch.steps import like

_PATCH_SIDE, _PATCH_WEIGHT = 4, 4  # Before a global average, errors that neighbouring pixels share count more.


class Block(NamedTuple):
    layers: tuple[Layer, ...]
    ends: tuple[str, ...]


def _patch_means(x: torch.Tensor) -> torch.Tensor:
    size = tuple(min(_PATCH_SIDE, length) for length in x.shape[1:-1])
    if not size:
        return x
    return windows.total(x, replace(Window.whole(size), strides=size)) / math.prod(size)


class Features:
    """What some samples have become where the next block starts, in the network and in the float model."""

    def __init__(self, student: Student, inputs: Sequence[np.ndarray], sensitivities: Sensitivities) -> None:
        self._sensitivities = sensitivities
        self._student, self._size, model = student, batch_size(student.model), student.model
        self.count, self._averaged = len(inputs[0]), averaged_layers(model)
        self._ours = student.module.encoded(inputs, torch.device("cpu"))
        encodings = student.module.plan.encodings
        names = [*(layer.name for layer in model.inputs), *model.states]
        self._floats = {name: encodings[name].applied(x) if name in encodings else x for name, x in zip(names, inputs)}

    def aim_at(self, block: Block) -> None:
        """Runs the float model to the block's end."""
        model = self._student.model
        own = {layer.name for layer in block.layers}
        read = dict.fromkeys(name for layer in block.layers for name in layer.inputs if name not in own)
        earlier = (model.by_name[name] for name in read)
        starts = [Layer(each.name, each.origins, (), each.shape, ops.Identity()) for each in earlier]
        part = replace(model, layers=(*starts, *block.layers), outputs=block.ends)
        given = [self._floats.pop(layer.name) for layer in part.inputs]
        given += [self._floats.pop(name) for name in part.states if name in self._floats]
        self._floats |= dict(zip(block.ends, part.run_many(given)))
        self._block, self._read = block, own | read.keys()

    def results(self, rows: np.ndarray) -> Results:
        given = {name: x[rows].to(self._student.device) for name, x in self._ours.items() if name in self._read}
        return self._student.module.run(given, self._block.layers)

    def error(self, rows: np.ndarray) -> torch.Tensor:
        """The mean squared error at the block's end, in the float model's terms or weighted by the sensitivities."""
        results, errors = self.results(rows), []
        for name in self._block.ends:
            layer = self._student.module.by_name[name]
            ours = real_values(layer.result, results[name])
            equalization = like(ours, 1 if layer.plan.equalization is None else layer.plan.equalization)
            difference = ours / equalization - torch.from_numpy(self._floats[name][rows]).to(ours)
            if name in self._sensitivities:
                difference = difference * (equalization * like(ours, np.sqrt(self._sensitivities[name])))
            errors.append(difference.square().mean())
            if layer.layer in self._averaged:
                errors.append(_PATCH_WEIGHT * _patch_means(difference).square().mean())
        return torch.stack(errors).sum()

    @torch.no_grad()
    def whole_error(self) -> float:
        return sum(len(rows) * self.error(rows).item() for rows in self._batches()) / self.count

    @torch.no_grad()
    def move_on(self) -> None:
        (name,) = self._block.ends
        ends = torch.empty(self._floats[name].shape, dtype=torch.float32)
        for rows in self._batches():
            ends[rows] = self.results(rows)[name].cpu()
        self._ours = {key: x for key, x in self._ours.items() if key not in self._read} | {name: ends}

    def _batches(self) -> list[np.ndarray]:
        return np.array_split(np.arange(self.count), math.ceil(self.count / self._size))

"""A whole plan as a PyTorch module."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from fxnn._support.errors import FxnnError
from fxnn.data.dataset import Dataset, for_user
from fxnn.graph import primitives as p
from fxnn.graph.tensor import Parameter, Tensor
from fxnn.model.layer import Layer
from fxnn.model.loops import Loop
from fxnn.model.operations import Embed, Linear
from fxnn.plan.plan import Plan
from fxnn.to_torch.layer import EXACT_BITS, TorchLayer, codes_of
from fxnn.to_torch.rounding import straight_through
from fxnn.to_torch.steps import like, units_of

Results = dict[str, torch.Tensor]  # By layer.
_FINEST_IN_FLOAT32 = 40  # The product of two such steps is still a normal float32.


class TorchNetwork(nn.Module):
    """It takes what `Network.predict` takes, as one tensor for each input, and gives the same values."""

    def __init__(self, plan: Plan, keeps_formats: bool, dtype: torch.dtype | None = None) -> None:
        super().__init__()
        self.plan, self.model = plan, plan.computed
        dtype = dtype or _least_dtype(plan)
        self.by_name: dict[str, TorchLayer] = {}
        for layer in self.model.layers:
            sources = [self.by_name[name].result for name in layer.inputs]
            self.by_name[layer.name] = TorchLayer(layer, plan.layers[layer.name], sources, keeps_formats, dtype)
        self.layers = nn.ModuleList(self.by_name.values())

    @property
    def dtype(self) -> torch.dtype:
        return self.layers[0].zero.dtype

    def forward(self, *inputs: torch.Tensor) -> Any:
        model = self.model
        if len(inputs) != len(model.inputs):
            raise FxnnError(f"the network has {len(model.inputs)} inputs. Give a tensor for each, in their order.")
        inputs = tuple(x.float() if x.dtype == torch.bfloat16 else x for x in map(torch.as_tensor, inputs))
        arrays = [x.detach().cpu().numpy() for x in inputs]
        batch = Dataset.of(for_user(arrays), model.input_shapes).batch(slice(None), finite=True)
        known = self.encoded(batch, inputs[0].device)
        for node, x in zip(self.plan.graph.inputs, inputs):
            slopes = like(known[node.layer], node.conversion.scales if node.conversion else 1)
            smooth = x.to(self.dtype).reshape(len(x), *node.shape) * slopes
            known[node.layer] = straight_through(known[node.layer], smooth)
        with _plain_convolutions():
            results = self.run(known, model.layers, is_exact=True)
        dtype = torch.promote_types(inputs[0].dtype, self.dtype)
        return for_user([self._output(name, results[name].to(dtype)) for name in model.outputs])

    def encoded(self, batch: Sequence[np.ndarray], device: torch.device) -> Results:
        """From the float model's inputs, and any states after those, to the codes that the layers start from."""
        known = {}
        for node, x in zip(self.plan.graph.inputs, batch):
            known[node.layer] = node.format.encode(node.conversion.applied(x) if node.conversion else x)
        for name, x in zip(self.model.states, batch[len(known) :]):
            known[name] = self.by_name[name].result.format.encode(x)
        steps = {name: units_of(self.by_name[name].nodes[0].result).item() for name in known}
        return {name: torch.tensor(x * steps[name], dtype=self.dtype, device=device) for name, x in known.items()}

    def run(self, given: Mapping[str, torch.Tensor], layers: Sequence[Layer], is_exact: bool = False) -> Results:
        """`given` has what those layers read of earlier ones, and what is `encoded` for their inputs and states."""
        results = dict(given)
        for layer in layers:
            if not (loop := self.model.loops.get(layer.name)):
                sources = [results[name] for name in layer.inputs or [layer.name]]
                results[layer.name] = self.by_name[layer.name].function(is_exact)(sources)
            elif layer is loop.layers[0]:
                results |= self._looped(loop, results, is_exact)
        return results

    def _looped(self, loop: Loop, results: Results, is_exact: bool) -> Results:
        functions = {layer.name: self.by_name[layer.name].function(is_exact) for layer in loop.layers}
        feeds = {name: results[name].unbind(dim=1) for name in loop.feeds}
        first = feeds[loop.feeds[0]][0]
        states = {name: results.get(name, self._initial(name, first)) for name in loop.states}
        steps = []
        for index in range(loop.layers[0].shape[0]):
            now = {name: values[index] for name, values in feeds.items()} | states
            for layer in loop.layers:
                read = [layer.name] if layer.name in states else layer.inputs
                now[layer.name] = functions[layer.name]([now[name] for name in read])
            states = {name: now[fed_back] for name, fed_back in loop.states.items()}
            steps.append(now)
        return {name: torch.stack([now[name] for now in steps], dim=1) for name in functions}

    def _initial(self, name: str, feed: torch.Tensor) -> torch.Tensor:
        state = self.by_name[name].nodes[0]
        assert isinstance(state, p.State)
        return feed.new_full((len(feed), state.channels), state.initial * units_of(state.result).item())

    def _output(self, name: str, x: torch.Tensor) -> torch.Tensor:
        if self.plan.output != "class":
            return real_values(self.by_name[name].result, x)
        node = self.plan.graph.producers[self.plan.graph.outputs[self.model.outputs.index(name)]]
        return like(x, node.run(codes_of(node.sources[0], x)))

    def is_of(self, plan: Plan) -> bool:
        """Whether it started from that plan's weights."""
        return _codes_of(plan) == _codes_of(self.plan)

    def written_into(self, plan: Plan) -> Plan:
        """Returns the plan with the present weights. It may end otherwise than this module's own."""
        layers = {name: each.written_into(plan.layers[name]) for name, each in self.by_name.items() if each.weights}
        return replace(plan, layers=plan.layers | layers)


def real_values(tensor: Tensor, x: torch.Tensor) -> torch.Tensor:
    return (x - tensor.zero_point) * tensor.step if tensor.meaning else x


def _codes_of(plan: Plan) -> dict[str, tuple[bytes, tuple[int, ...]]]:
    weights = {name: layer.products.weights for name, layer in plan.layers.items() if layer.products}
    trained = (layer.name for layer in plan.model.layers if isinstance(layer.operation, Linear | Embed))
    return {name: (weights[name].codes.tobytes(), weights[name].frac_bits) for name in trained if name in weights}


def _least_dtype(plan: Plan) -> torch.dtype:
    """What holds every layer's result and every weight."""
    tensors = [*plan.graph.layer_results.values(), *(node.result for node in plan.graph.inputs)]
    weights = [layer.products.weights for layer in plan.layers.values() if layer.products]
    held: list[Tensor | Parameter] = [*tensors, *weights]
    widest = max(each.signed_width for each in held)
    finest = max(abs(bits) for each in held for bits in each.frac_bits)
    return torch.float32 if widest <= EXACT_BITS[torch.float32] and finest <= _FINEST_IN_FLOAT32 else torch.float64


@contextmanager
def _plain_convolutions() -> Iterator[None]:
    """These two libraries may use Winograd's method or shorter floats, which round."""
    with torch.backends.cudnn.flags(enabled=False), torch.backends.nnpack.flags(enabled=False):
        yield

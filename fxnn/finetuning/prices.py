"""Before training for the least logic, rounding for cost gets as far as it can, which takes far less time."""

from fxnn._support.errors import FxnnError
from fxnn.analysis.quantizing.pipeline import Pipeline
from fxnn.analysis.quantizing.request import Request
from fxnn.config.arguments import with_arguments
from fxnn.config.scopes import Config, as_config
from fxnn.config.settings import DEFAULT_BITS
from fxnn.data.dataset import Dataset
from fxnn.finetuning.budget import Budget
from fxnn.finetuning.front import Front
from fxnn.model.operations import Linear
from fxnn.network.quantized import QuantizedNetwork

_LEAST_EXPONENT, _MOST_EXPONENT, _TRIES = -10, -2, 5
_MOST_SPENT = 0.2


def offer_priced(front: Front, start: QuantizedNetwork, training: Dataset, budget: Budget, seed: int) -> None:
    """Quantizes the model again with its own settings, and looks for the highest `lut_price` within the budget."""
    if start.tuning or not start.origin or start.origin.config.gives("lut_price"):
        return
    base = _with_widths_of(start, start.origin.config)
    low, high = float(_LEAST_EXPONENT), float(_MOST_EXPONENT)
    for _ in range(_TRIES):
        if budget.spent > _MOST_SPENT:
            return
        middle = (low + high) / 2
        config = with_arguments(base, lut_price=float(f"{10**middle:.2g}"), output=start.output)
        request = Request(
            start.model, config, None, training, start.contract, is_stream=start.carries_states, seed=seed
        )
        try:
            network = Pipeline(request).network
        except FxnnError:  # Its settings allow no price, as with formats that are spelt out.
            return
        low, high = (middle, high) if front.share_of_budget(front.offer(network)) <= 1 else (low, middle)


def _with_widths_of(start: QuantizedNetwork, config: Config) -> Config:
    """With a price fxnn widens nothing, so the inputs and activations that it widened at first are named."""
    config = as_config(config)
    if any(each.code == "widened" for each in start.diagnostics):
        for name, result in start.graph.layer_results.items():
            layer, width = start.plan.computed.by_name[name], result.width
            if width > DEFAULT_BITS and (not layer.inputs or isinstance(layer.operation, Linear)):
                config.layers[layer.name]["activations" if layer.inputs else "input"] = width
    return config

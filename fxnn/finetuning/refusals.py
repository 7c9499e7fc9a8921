"""The networks that cannot be fine-tuned."""

from fxnn._support.diagnostics import Option, doubt
from fxnn._support.errors import FxnnError
from fxnn.graph import primitives as p
from fxnn.network.quantized import QuantizedNetwork
from fxnn.quantizer.calibrating.pricing.market import MAX_PRICED_WEIGHTS
from fxnn.quantizer.calibrating.rounding.digits import MAX_PRICED_BITS


def check_trainable(network: QuantizedNetwork) -> None:
    if network.model.is_quantized:
        raise FxnnError(
            f"{network.name!r} came quantized and keeps its own integers, so there is no float model to learn from. "
            "Give it narrower widths, or fine-tune the float model that it was made from."
        )
    if not any(layer.products for layer in network.plan.layers.values()):
        raise FxnnError(f"{network.name!r} has no weights to train. Use more bits.")
    for node in network.graph.weighted_sums:
        if isinstance(node, p.ShiftAddDot) or node.weights.floats is not None:
            raise FxnnError(
                f"layer {node.layer!r}: its weights are {node.weights.format_text}, and only fixed-point ones can be "
                "trained. Give them a width."
            )


def check_trainable_for_accuracy(network: QuantizedNetwork) -> None:
    is_priced = any(layer.lut_price for layer in network.plan.layers.values())
    if is_priced or (network.tuning and network.tuning.objective == "luts"):
        cause = f"{network.name!r} was made for the least logic, which training for accuracy would undo."
        raise FxnnError(doubt("made-for-logic", cause, "Give {}.", Option("objective", "luts")))


def check_trainable_for_logic(network: QuantizedNetwork) -> None:
    if network.model.weight_count > MAX_PRICED_WEIGHTS:
        raise FxnnError(
            f"training for LUTs is for fully parallel designs, and no FPGA holds one of over {MAX_PRICED_WEIGHTS:,} "
            "weights. Use a smaller model."
        )
    for node in network.graph.weighted_sums:
        if node.weights.is_odd or node.weights.width > MAX_PRICED_BITS:
            raise FxnnError(
                f"layer {node.layer!r}: training for LUTs needs weights of up to {MAX_PRICED_BITS} bits that can be "
                f"zero, and these are {node.weights.format_text}. Start from 8 bits."
            )

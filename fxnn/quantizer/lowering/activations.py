"""A layer's activation, and the narrowing that ends it."""

from fxnn.formats.fixed import Fixed
from fxnn.graph import primitives as p
from fxnn.graph.tensor import Tensor
from fxnn.model.activations import Rectifier
from fxnn.model.operations import State
from fxnn.quantizer.lowering.emitter import Emitter
from fxnn.quantizer.plan import LayerPlan


def lower_activation(out: Emitter, plan: LayerPlan, x: Tensor) -> Tensor:
    """From a layer's exact result to its own format."""
    if plan.after is not None:
        return out.converted(x, plan.after)
    x = _in_format(out, plan, x)
    return out.emit(p.Truncate, x, dropped_bits=plan.dropped_bits) if plan.dropped_bits else x


def _in_format(out: Emitter, plan: LayerPlan, x: Tensor) -> Tensor:
    function, format = out.layer.activation, plan.format
    if format is None or not out.sources or isinstance(out.layer.operation, State):
        return x
    if function is None:
        return out.emit(p.Requantize, x, format=format)
    if not isinstance(function, Rectifier):
        assert plan.table
        table = plan.table
        index = out.emit(p.Requantize, x, format=plan.inner, role="index")
        return out.emit(p.Lookup, index, table=table.entries, function=table.function, max_error=table.max_error)
    if not function.only_clips:
        return out.emit(p.Requantize, _with_slopes(out, plan, function, x), format=format)
    # Rounding never reorders values, so the limits can be applied after it.
    cap = None if function.cap is None else int(Fixed(64, format.frac_bits, True, format.rounding).encode(function.cap))
    return out.emit(p.Requantize, x, format=format, low=0, high=cap)


def _with_slopes(out: Emitter, plan: LayerPlan, function: Rectifier, x: Tensor) -> Tensor:
    if plan.inner:
        x = out.emit(p.Requantize, x, format=plan.inner, role="inner")
    threshold, cap = rectifier_limits(function, x)
    return out.emit(p.Rectify, x, slopes=plan.slopes, threshold=threshold, cap=cap)


def rectifier_limits(function: Rectifier, x: Tensor) -> tuple[int, int]:
    """Its threshold and its cap, as codes of x."""
    threshold = int(Fixed(34, x.point, rounding="floor").encode(function.threshold))
    cap = x.high if function.cap is None else min(int(Fixed(34, x.point).encode(function.cap)), x.high)
    return threshold, cap

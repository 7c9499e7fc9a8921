"""The primitives, a file for each family. Others use the names here."""

from fxnn.graph.primitives.activations import Lookup, Rectify, Softmax
from fxnn.graph.primitives.base import Primitive
from fxnn.graph.primitives.conversions import Input, Requantize, Truncate
from fxnn.graph.primitives.elementwise import Add, Multiply
from fxnn.graph.primitives.movement import Concatenate, Rearrange, Reshape
from fxnn.graph.primitives.products import Dot, WeightedSum
from fxnn.graph.primitives.reductions import ArgMax, Reduce
from fxnn.graph.primitives.rescaling import Magnify, Offset, Rescale
from fxnn.graph.primitives.shift_add import ShiftAddDot
from fxnn.graph.primitives.staircases import Narrow, Threshold

__all__ = [
    "PRIMITIVES",
    "Add",
    "ArgMax",
    "Concatenate",
    "Dot",
    "Input",
    "Lookup",
    "Magnify",
    "Multiply",
    "Narrow",
    "Offset",
    "Primitive",
    "Rearrange",
    "Rectify",
    "Reduce",
    "Requantize",
    "Rescale",
    "Reshape",
    "ShiftAddDot",
    "Softmax",
    "Threshold",
    "Truncate",
    "WeightedSum",
]

PRIMITIVES = (
    Input,
    Dot,
    ShiftAddDot,
    Requantize,
    Truncate,
    Offset,
    Magnify,
    Rescale,
    Threshold,
    Narrow,
    Reduce,
    Add,
    Multiply,
    Rectify,
    Lookup,
    Softmax,
    ArgMax,
    Reshape,
    Rearrange,
    Concatenate,
)

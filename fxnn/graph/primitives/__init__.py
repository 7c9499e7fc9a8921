"""The primitives, a file for each family. Others use the names here."""

from fxnn.graph.primitives.activations import Lookup, Rectify, Softmax
from fxnn.graph.primitives.base import Primitive
from fxnn.graph.primitives.conversions import Input, Requantize, Truncate
from fxnn.graph.primitives.elementwise import Add, Multiply
from fxnn.graph.primitives.movement import Concatenate, Rearrange, Reshape
from fxnn.graph.primitives.products import Dot, WeightedSum
from fxnn.graph.primitives.reductions import ArgMax, Reduce
from fxnn.graph.primitives.shift_add import ShiftAddDot

__all__ = [
    "PRIMITIVES",
    "Add",
    "ArgMax",
    "Concatenate",
    "Dot",
    "Input",
    "Lookup",
    "Multiply",
    "Primitive",
    "Rearrange",
    "Rectify",
    "Reduce",
    "Requantize",
    "Reshape",
    "ShiftAddDot",
    "Softmax",
    "Truncate",
    "WeightedSum",
]

PRIMITIVES = (
    Input,
    Dot,
    ShiftAddDot,
    Requantize,
    Truncate,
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

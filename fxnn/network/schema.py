"""What a .fxnn file calls each thing that it holds.

The names here are the format, and the classes are free to change around them. After renaming a field, map its
stored name to the new one: `_record(Window, "size", strides="steps")`. Any other change to this table needs a
new FORMAT_VERSION, a migration, and a sample in tests/samples.
"""

from typing import NamedTuple

from fxnn._support.geometry import Selection, Window
from fxnn.data.encoding import Encoding
from fxnn.formats.fixed import Fixed
from fxnn.formats.sign_magnitude import SignMagnitude
from fxnn.formats.small_float import SmallFloat
from fxnn.graph import primitives as p
from fxnn.graph.graph import Graph
from fxnn.graph.tensor import Meaning, Parameter
from fxnn.model import operations as ops
from fxnn.model.activations import Curve, Rectifier, SampledCurve
from fxnn.model.model import Layer, Model, SourceLayer
from fxnn.model.quantizers import ElementFormats, Grid, Levels
from fxnn.network.integer import IntegerNetwork

FORMAT_VERSION = 2


class Record(NamedTuple):
    cls: type
    attributes: dict[str, str]  # By their stored names.


def _record(cls: type, names: str = "", **renamed: str) -> Record:
    return Record(cls, {name: name for name in names.split()} | renamed)


_NETWORK = "model graph output notes fingerprints gains multipliers scale offset lut_prices remarks calibrated"
_LINEAR = "kernel bias channels window groups spread steps width"
_WEIGHTED_SUM = "layer sources weights bias window groups transposed"
_RESCALE = "layer sources multipliers addends product_shift shifts format zero_point low high meaning"

# A file can name no other class.
RECORDS = {
    "Network": _record(IntegerNetwork, _NETWORK),
    "Encoding": _record(Encoding, "scales offsets is_raw"),
    "Fixed": _record(Fixed, "width frac_bits signed rounding overflow"),
    "SignMagnitude": _record(SignMagnitude, "kind width frac_bits"),
    "SmallFloat": _record(SmallFloat, "exponent_bits frac_bits"),
    "Window": _record(Window, "size strides dilation padding"),
    "Selection": _record(Selection, "order picks"),
    # The float model.
    "Model": _record(Model, "name layers outputs summary"),
    "Layer": _record(Layer, "name origins inputs shape operation activation quantizer"),
    "SourceLayer": _record(SourceLayer, "name kind shape parameters weight_range problem"),
    "Curve": _record(Curve, "name arguments"),
    "SampledCurve": _record(SampledCurve, "name x y"),
    "Rectifier": _record(Rectifier, "slopes threshold cap"),
    "Grid": _record(Grid, "scale width signed low high zero_point rounding rule term_scale"),
    "Levels": _record(Levels, "edges values"),
    "ElementFormats": _record(ElementFormats, "signed integer_bits frac_bits rounding overflow"),
    "float.Identity": _record(ops.Identity),
    "float.Linear": _record(ops.Linear, _LINEAR),
    "float.Scale": _record(ops.Scale, _LINEAR),
    "float.Pool": _record(ops.Pool, "window maximum"),
    "float.Sum": _record(ops.Sum, "signs divisor"),
    "float.Product": _record(ops.Product),
    "float.Softmax": _record(ops.Softmax),
    "float.Concatenate": _record(ops.Concatenate, "axis"),
    "float.Reshape": _record(ops.Reshape, "shape"),
    "float.Rearrange": _record(ops.Rearrange, "selection"),
    # The integer graph.
    "Graph": _record(Graph, "nodes outputs"),
    "Meaning": _record(Meaning, "scale zero_point"),
    "Parameter": _record(Parameter, "codes width signed frac_bits floats system small_float"),
    "integer.Input": _record(p.Input, "layer sources shape format encoding meaning"),
    "integer.Dot": _record(p.Dot, _WEIGHTED_SUM),
    "integer.ShiftAddDot": _record(p.ShiftAddDot, f"{_WEIGHTED_SUM} product_bits"),
    "integer.Requantize": _record(p.Requantize, "layer sources format low high role meaning"),
    "integer.Truncate": _record(p.Truncate, "layer sources dropped_bits"),
    "integer.Offset": _record(p.Offset, "layer sources amount format meaning"),
    "integer.Rescale": _record(p.Rescale, _RESCALE),
    "integer.Threshold": _record(p.Threshold, "layer sources thresholds directions levels meaning"),
    "integer.Narrow": _record(p.Narrow, "layer sources dropped_bits lows highs rounding wraps"),
    "integer.Reduce": _record(p.Reduce, "layer sources window maximum divisor_bits"),
    "integer.Add": _record(p.Add, "layer sources signs divisor_bits"),
    "integer.Multiply": _record(p.Multiply, "layer sources"),
    "integer.Rectify": _record(p.Rectify, "layer sources slopes threshold cap"),
    "integer.Lookup": _record(p.Lookup, "layer sources table function max_error meaning"),
    "integer.Softmax": _record(p.Softmax, "layer sources table index_shift max_error"),
    "integer.ArgMax": _record(p.ArgMax, "layer sources"),
    "integer.Reshape": _record(p.Reshape, "layer sources shape"),
    "integer.Rearrange": _record(p.Rearrange, "layer sources selection"),
    "integer.Concatenate": _record(p.Concatenate, "layer sources axis"),
}
NAMES = {record.cls: name for name, record in RECORDS.items()}

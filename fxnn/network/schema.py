"""What a .fxnn file calls each thing that it holds.

The names here are the format, and the classes are free to change around them. After renaming a field, map its
stored name to the new one: `_record(Window, "size", strides="steps")`. Any other change to this table needs a
new FORMAT_VERSION, a migration, and a sample in tests/samples, where a test holds the names to a list.
"""

from dataclasses import fields
from typing import NamedTuple

from fxnn._support.diagnostics import Diagnostic
from fxnn._support.framing import Framing
from fxnn._support.geometry import Selection, Window
from fxnn.data.columns import Columns
from fxnn.data.contract import InputContract
from fxnn.data.encoding import Encoding
from fxnn.formats.fixed import Fixed
from fxnn.formats.sign_magnitude import SignMagnitude
from fxnn.formats.small_float import SmallFloat
from fxnn.graph.graph import Graph
from fxnn.graph.primitives import PRIMITIVES, ChannelMultiply, Threshold
from fxnn.graph.primitives.voting import Voting
from fxnn.graph.tensor import Meaning, Parameter
from fxnn.model import operations as ops
from fxnn.model.activations import Curve, Rectifier, SampledCurve
from fxnn.model.layer import Layer
from fxnn.model.model import Model, SourceLayer
from fxnn.model.quantizers import ElementFormats, Grid, Staircase
from fxnn.model.sound import Spectrum, Transform
from fxnn.network.integer import IntegerNetwork
from fxnn.network.origin import Origin, Tuning
from fxnn.network.quantized import QuantizedNetwork
from fxnn.network.verdict import Verdict
from fxnn.plan.layer_plan import LayerPlan, Products, SoftmaxTable, SpectrumTables
from fxnn.plan.plan import Plan

FORMAT_VERSION = 3


class Record(NamedTuple):
    cls: type
    attributes: dict[str, str]  # By their stored names.


def _record(cls: type, names: str = "", **renamed: str) -> Record:
    return Record(cls, {name: name for name in names.split()} | renamed)


def _primitive(cls: type, **renamed: str) -> Record:
    names = (item.name for item in fields(cls) if item.init and item.name not in renamed.values())
    return _record(cls, " ".join(names), **renamed)


_CONTRACT = "scale offset columns label_columns classes sampling_rate sample_bits first_label words"
_MODEL = (
    "name layers outputs summary open_axes open_frame keeps_size gives_classes is_stateful call_steps keeps_weights "
    "sampling_rate front_end"
)
_LINEAR = "kernel bias channels window groups spread steps width"
_RENAMED = {ChannelMultiply: ("integer.Magnify", {}), Threshold: ("integer.Threshold", {"levels": "outputs"})}

# A file can name no other class.
RECORDS = {
    "Network": _record(
        QuantizedNetwork, "plan contract multipliers diagnostics fingerprints verdict carries_states origin tuning"
    ),
    "Origin": _record(Origin, "settings seed version calibration_indices"),
    "Tuning": _record(Tuning, "objective steps seed trained_on"),
    "IntegerNetwork": _record(IntegerNetwork, "name graph output contract multipliers"),
    "Diagnostic": _record(Diagnostic, "code severity cause remedy options layer"),  # A file's path is private.
    "Verdict": _record(Verdict, "findings loss max_loss"),
    "InputContract": _record(InputContract, _CONTRACT),
    "Encoding": _record(Encoding, "scales offsets is_raw rounding"),
    "Columns": _record(Columns, "names words"),
    "Fixed": _record(Fixed, "width frac_bits signed rounding overflow"),
    "SignMagnitude": _record(SignMagnitude, "kind width frac_bits"),
    "SmallFloat": _record(SmallFloat, "exponent_bits frac_bits"),
    "Window": _record(Window, "size strides dilation padding"),
    "Selection": _record(Selection, "order picks"),
    "Framing": _record(Framing, "size stride count before reflects"),
    # The float model.
    "Model": _record(Model, _MODEL),
    "Layer": _record(Layer, "name origins inputs shape operation activation quantizer is_inner is_wide"),
    "SourceLayer": _record(SourceLayer, "name kind shape parameters weight_range problem former_name"),
    "Curve": _record(Curve, "name arguments"),
    "SampledCurve": _record(SampledCurve, "name x y"),
    "Rectifier": _record(Rectifier, "slopes threshold cap"),
    "Grid": _record(Grid, "scale width signed low high zero_point rounding rule term_scale"),
    "Levels": _record(Staircase, "edges values"),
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
    "float.Slice": _record(ops.Slice, "start stop"),
    "float.State": _record(ops.State, "of channels"),
    "float.Mean": _record(ops.Mean),
    "float.MatMul": _record(ops.MatMul),
    "float.Embed": _record(ops.Embed, "table"),
    "float.Frames": _record(ops.Frames, "framing"),
    "float.Spectrum": _record(Spectrum, "window_values length gives_power"),
    "float.Transform": _record(Transform, "matrix window"),
    # The plan. Its conversions are primitives with no layer and no sources.
    "Plan": _record(Plan, "model layers output calibrated approximates"),
    "LayerPlan": _record(
        LayerPlan, "before products softmax spectrum format meaning encoding after equalization lut_price"
    ),
    "Products": _record(Products, "weights bias shift_add_bits"),
    "SoftmaxTable": _record(SoftmaxTable, "entries index_shift max_error"),
    "SpectrumTables": _record(SpectrumTables, "taper cosines guard_bits dropped_bits"),
    # The integer graph.
    "Voting": _record(Voting, "columns classes tests rules"),
    "Graph": _record(Graph, "nodes outputs"),
    "Meaning": _record(Meaning, "scale zero_point"),
    "Parameter": _record(Parameter, "codes width signed frac_bits floats system small_float levels"),
}
RECORDS |= {f"integer.{cls.__name__}": _primitive(cls) for cls in PRIMITIVES if cls not in _RENAMED}
RECORDS |= {name: _primitive(cls, **renamed) for cls, (name, renamed) in _RENAMED.items()}
NAMES = {record.cls: name for name, record in RECORDS.items()}

"""Where tflite-micro does not compute what a file describes. fxnn does, and so gives other codes."""

from fxnn._support.diagnostics import Diagnostic, note
from fxnn.readers.tflite.operator import Operator
from fxnn.readers.tflite.operators.lstm import HIDDEN

_ASSUMED_RESULTS = {"TANH": (1 / 128, 0), "LOGISTIC": (1 / 256, -128)}  # The scale and the zero point.
_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")


def departure_notes(layer: str, op: Operator) -> list[Diagnostic]:
    if not (fault := _fault(op)):
        return []
    cause = f"from layer {layer!r} on, tflite-micro gives other codes than fxnn, because its {op.kind} {fault}."
    return [note("tflite-micro-departs", f"{cause} fxnn follows the model.", layer=layer)]


def _fault(op: Operator) -> str | None:
    grid = None if op.result.holds_indices else op.result.grid()
    if not (grid and grid.signed and grid.width == 8):
        return None
    if op.kind == "RELU6" and _has_other_codes(op, 0):
        return "clips the input's codes, and does not bring them to the result's scale"
    if op.kind == "REVERSE_V2" and _has_other_codes(op, 0):
        return "copies the input's codes, and does not bring them to the result's scale"
    if op.kind == "UNIDIRECTIONAL_SEQUENCE_LSTM" and _has_other_codes(op, HIDDEN):
        return "gives codes at the scale of its state, and the file gives its result another"
    if op.kind in _ASSUMED_RESULTS and (grid.scale, grid.zero_point) != _ASSUMED_RESULTS[op.kind]:
        return "always gives codes at one scale, and the file gives its result another"
    if op.kind == "SPACE_TO_BATCH_ND" and 0 in op.result.open_axes:
        return "keeps the batch of one that the file states, and so drops values"
    if op.kind == "SPACE_TO_BATCH_ND" and grid.zero_point and op.source(2).constant().values.any():
        return "pads with the code 0, and not with the zero point"
    if op.kind in _CONVOLUTIONS and (weights := op.sources[1]) and weights.zero_points.any():
        return "ignores the zero point of its weights"
    return None


def _has_other_codes(op: Operator, operand: int) -> bool:
    source = op.sources[operand]
    return source is not None and not op.result.has_codes_like(source)

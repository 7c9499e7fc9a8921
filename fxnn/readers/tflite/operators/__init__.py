"""Each supported TFLite operator, in terms of the float network's operations."""

from fxnn.readers.tflite.operators import elementwise, linear, lstm, reductions, resizing, shapes

__all__ = ["elementwise", "linear", "lstm", "reductions", "resizing", "shapes"]

"""Each supported ONNX operator, in terms of the float network's operations. Importing them fills the tables."""

from fxnn.readers.onnx.operators import (
    dynamic,
    elementwise,
    linear,
    pooling,
    quantized,
    resizing,
    sequences,
    shapes,
    sklearn,
    sound,
)

__all__ = [
    "dynamic",
    "elementwise",
    "linear",
    "pooling",
    "quantized",
    "resizing",
    "sequences",
    "shapes",
    "sklearn",
    "sound",
]

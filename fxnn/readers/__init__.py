"""Turns Keras and ONNX files into the float network. Only this package knows those frameworks."""

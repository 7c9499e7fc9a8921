"""Writes a quantized network as an ONNX model, whose tensors hold the real values that its codes stand for."""

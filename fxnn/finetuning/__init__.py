"""Quantization-aware training that starts from a quantized network, with its float model as the teacher."""

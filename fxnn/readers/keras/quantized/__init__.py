"""Layers of QKeras and HGQ2, each as a plain Keras layer with quantized weights, between quantizers."""

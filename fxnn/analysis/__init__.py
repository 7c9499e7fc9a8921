"""Measures what quantization costs: evaluation, diagnosis, sweeps and search."""

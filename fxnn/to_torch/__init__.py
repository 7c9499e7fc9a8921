"""A plan as a trainable PyTorch module.

A tensor holds each code times its power of two, which a float holds exactly. Rounding passes gradients on as they are
(the straight-through estimator).
"""

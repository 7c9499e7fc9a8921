"""The float network: one framework-free graph of layers, channels last."""

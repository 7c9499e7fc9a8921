"""Designs for images and fast signals: video ports, several pixels a cycle, and frames of any size."""

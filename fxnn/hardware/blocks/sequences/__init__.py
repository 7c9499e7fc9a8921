"""Entities for recurrent layers, attention and streams."""

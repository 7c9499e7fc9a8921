"""Builds a network from the user's own blocks."""

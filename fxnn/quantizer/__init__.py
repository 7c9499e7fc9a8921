"""Chooses formats, rounds parameters, and lowers the float network to the integer graph."""

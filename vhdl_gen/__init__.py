"""Writes a design as VHDL, and runs open tools on it. Networks go through `fxnn.generate`."""

"""Writes parameters for hardware flows. `export_array` is public; networks go through `fxnn.export`."""

from fxnn.exporters.bare_array import export_array

__all__ = ["export_array"]

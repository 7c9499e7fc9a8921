"""The geometry that the entities for sliding windows share."""

from typing import NamedTuple

from fxnn._support.geometry import Shape, Window


class Plane(NamedTuple):
    """A window over rows and columns. A line of pixels is one row."""

    window: Window
    spatial: Shape

    @classmethod
    def needed(cls, window: Window | None, shape: Shape) -> "Plane | None":
        """None where the input already comes in the order that the window reads it."""
        if window is None or (not window.is_padded and max(window.size + window.strides) == 1):
            return None
        spatial = shape[:-1]
        if len(spatial) == 2 and window.padded(spatial)[1] > 1:
            return cls(window, spatial)
        size, strides, dilation, spatial = (
            (1, pair[0]) for pair in (window.size, window.strides, window.dilation, spatial)
        )
        return cls(Window(size, strides, dilation, ((0, 0), window.padding[0])), spatial)

    @property
    def generics(self) -> dict[str, object]:
        window = self.window
        geometry: dict[str, object] = {"KERNEL": window.size, "STRIDE": window.strides, "DILATION": window.dilation}
        before = tuple(pad for pad, _ in window.padding)
        return {"ROWS": self.spatial[0], "COLUMNS": self.spatial[1], **geometry, "PAD_BEFORE": before}

"""From a design to a board that answers. Others use `board`, `wrapping`, `building` and `trial`."""

"""Lists of bit widths, as users type them."""

import re

from fxnn._support.errors import FxnnError


def parse_widths(text: str) -> list[int]:
    """
    >>> parse_widths("2..4, 8")
    [2, 3, 4, 8]
    """
    widths: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r"\s*([0-9]{1,2})(?:\s*(?:\.\.|-)\s*([0-9]{1,2}))?\s*", part)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= first <= last <= 32:
            raise FxnnError(f"{text!r}: give widths from 1 to 32, like 2..16 or 4,6,8.")
        widths.update(range(first, last + 1))
    return sorted(widths)

"""Turns users' names into identifiers and file names that are safe everywhere."""

import re
import unicodedata
from collections.abc import Iterable

from fxnn._support.errors import FxnnError

_MAX_LENGTH = 48


def identifier(name: str, fallback: str = "layer") -> str:
    """Lower-case letters, digits and single underscores. Callers add a suffix, so it is never a keyword."""
    letters = unicodedata.normalize("NFKD", name)
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter)).lower()
    words = re.sub(r"[^a-z0-9]+", "_", plain)[:_MAX_LENGTH].strip("_")
    return words if words[:1].isalpha() else f"{fallback}_{words}".rstrip("_")


def own_name(name: str) -> str:
    """The one that a user gives to a design or an export. It is refused if it would have to change."""
    wanted = str(name).strip().lower()
    if identifier(wanted) != wanted or wanted.split("_")[0] == "fxnn" or wanted == "network":
        raise FxnnError(
            f"the name {name!r:.60} cannot start identifiers. Give a letter and then letters, digits and single "
            f"underscores, up to {_MAX_LENGTH} in all. `fxnn` and `network` are taken."
        )
    return wanted


def distinct_identifiers(names: Iterable[str], suffixes: Iterable[str] = ("",)) -> dict[str, str]:
    """No two results are the same, even with any of the suffixes added. Legal names keep their spelling."""
    names, endings = list(names), ["", *suffixes]
    taken: set[str] = set()
    chosen = {}
    for name in sorted(names, key=lambda name: identifier(name) != name):
        candidate, count = identifier(name), 1
        while any(candidate + ending in taken for ending in endings):
            count += 1
            candidate = f"{identifier(name)}_{count}"
        taken.update(candidate + ending for ending in endings)
        chosen[name] = candidate
    return {name: chosen[name] for name in names}


def comment_text(text: str) -> str:
    """Users' text for a comment in any language: ASCII on one line, with nothing that could end or continue it."""
    return re.sub(r"[^A-Za-z0-9 _.,:;()<>=+/'-]", "_", text.replace("×", "x"))[:200]

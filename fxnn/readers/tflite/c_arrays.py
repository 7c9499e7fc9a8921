"""A TFLite file as an array of bytes in C or C++ source, which is how microcontroller projects keep one."""

import re
from pathlib import Path

from fxnn._support.errors import FxnnError, first_few

_COMMENT_OR_STRING = re.compile(r'("(?:\\.|[^"\\\n])*+")|/\*.*?(?:\*/|\Z)|//[^\n]*', re.DOTALL)
# A name, any brackets and attributes, and then a list of numbers or of strings.
_ARRAY = re.compile(
    r"\b(\w+)\s*(?:\[[^\]\n]{0,99}\][^=;{}]{0,200})?=?\s*"
    r'(?:\{[\s{]*+([^{}"]*)\}|\{?\s*((?:"(?:\\.|[^"\\\n])*+"\s*)++))'
)
_CAST = re.compile(r"\([\w ]{1,20}\)")
_STRING = re.compile(r'"((?:\\.|[^"\\])*+)"')
_IDENTIFIER = b"TFL3"  # At byte 4 of every such file.


def looks_like_c(head: bytes) -> bool:
    """Its first bytes are text, with a comment, a directive or an array."""
    return not re.search(rb"[\x00-\x08]", head) and bool(
        re.search(rb"/[/*]|#\s*(include|if|pragma|define)|\w\s*\[[\w ]*\]|0x\w\w,|std::", head)
    )


def model_in_source(path: Path) -> bytes:
    """The source is only read as text."""
    source = _COMMENT_OR_STRING.sub(lambda found: found[1] or " ", path.read_text("latin-1"))
    arrays = {found[1]: _bytes_of(found[2], found[3]) for found in _ARRAY.finditer(source)}
    arrays = arrays or {"": _bytes_of(source, None)}  # On a pipe, xxd writes the bare list.
    models = {name: content for name, content in arrays.items() if content[4:8] == _IDENTIFIER}
    if len(models) > 1:
        raise FxnnError(
            f"it holds {len(models)} models: {first_few(models)}. Put the one that you want in a file alone."
        )
    if not models:
        raise FxnnError(
            "it is C source with no whole array of a TFLite file's bytes. "
            "Give the file that lists those, and not a header that only declares them."
        )
    return next(iter(models.values()))


def _bytes_of(numbers: str | None, strings: str | None) -> bytes:
    """An array of anything else has none."""
    try:
        if strings:
            text = "".join(part.encode("latin-1").decode("unicode_escape") for part in _STRING.findall(strings))
            return text.encode("latin-1")
        words = (word.rstrip("uU") for word in _CAST.sub("", numbers or "").replace(",", " ").split())
        return bytes(code + 256 * (code < 0) for code in map(_number, words))
    except ValueError:
        return b""


def _number(word: str) -> int:
    """In C, a leading zero means octal."""
    return int(word, 8 if word.isdigit() and word.startswith("0") else 0)

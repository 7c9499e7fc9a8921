"""An operator's options as plain values, beside the defaults that the schema gives."""

from functools import cache
from typing import Any

import flatbuffers
import numpy as np
import tflite

from fxnn.readers.lowering_table import Options

_EMPTY_TABLE = (b"\x04\x00\x04\x00\x04\x00\x00\x00", 4)  # A list of no fields, and at byte 4 a table that points to it.
_MOST_LATER_FIELDS = 16


def names_in(enumeration: type) -> dict[int, str]:
    return {number: name for name, number in vars(enumeration).items() if not name.startswith("_")}


_TABLES = names_in(tflite.BuiltinOptions)


def options_of(operator: Any) -> Options:
    """What a later schema has added has no name here, and goes by its number."""
    number, table = operator.BuiltinOptionsType(), operator.BuiltinOptions()
    if operator.BuiltinOptions2Type() or number not in _TABLES:
        return Options({"options_type": operator.BuiltinOptions2Type() or number})
    if not (number and table):
        return Options({})
    given, defaults = _fields(_TABLES[number], table.Bytes, table.Pos), _fields(_TABLES[number], *_EMPTY_TABLE)
    # A table stores only the fields that differ from their defaults. Their offsets start at byte 4 of its list.
    known = _slots(_TABLES[number])
    later = [slot for slot in range(known, known + _MOST_LATER_FIELDS) if table.Offset(4 + 2 * slot)]
    unchanged = [name for name, value in given.items() if value == defaults[name]]
    return Options(given | {f"option_{slot + 1}": "set" for slot in later}, unchanged)


def _fields(kind: str, content: bytes, position: int) -> dict[str, Any]:
    table = getattr(tflite, kind)()
    table.Init(content, position)
    getters = {name: getattr(table, f"{name}AsNumpy", getattr(table, name)) for name in _field_names(kind)}
    return {name: np.asarray(getter()).tolist() for name, getter in getters.items()}


@cache
def _slots(kind: str) -> int:
    """Fields that the schema has given up keep theirs."""
    builder = flatbuffers.Builder()
    getattr(tflite, f"{kind}Start")(builder)
    return len(builder.current_vtable)


@cache
def _field_names(kind: str) -> list[str]:
    """The schema's code has a function that writes each."""
    return [name.removeprefix(f"{kind}Add") for name in dir(tflite) if name.startswith(f"{kind}Add")]

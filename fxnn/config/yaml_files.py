"""Configurations as YAML text."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from fxnn._support.errors import FxnnError
from fxnn._support.files import staged_file

MAX_CHARACTERS = 1 << 20
SIGNATURE = "# fxnn configuration"
PREAMBLE = f"""{SIGNATURE}. The most specific level wins: layers, then types, then model.
# A format is 8 (bits; calibration picks the sign and the binary point), s8 or u8 (it picks the point),
# or s8/4 (signed, 8 bits in all, 4 of them fraction; obeyed to the letter). `auto` leaves it all to fxnn.
"""


class _Loader(yaml.BaseLoader):
    """Reads every scalar as text, so that layers called `no` or `010` keep their names, and builds no objects."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise FxnnError(f"line {key.start_mark.line + 1}: {key.value!r} appears twice. Merge the two entries.")
            seen.add(key.value if isinstance(key, yaml.ScalarNode) else None)
        entries = {key: _plain(value) for key, value in super().construct_mapping(node, deep).items()}
        merged = entries.pop("<<", None)
        return merged | entries if isinstance(merged, dict) else entries


def _plain(value: Any) -> Any:
    if value in ("", "~", "null"):
        return None
    return int(value) if isinstance(value, str) and value.isdecimal() and len(value) < 10 else value


def read_text(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(MAX_CHARACTERS + 1)


def parse_yaml(text: str) -> Any:
    if len(text) > MAX_CHARACTERS:
        raise FxnnError(f"it is past the limit of {MAX_CHARACTERS:,} characters. Check that it is a configuration.")
    try:
        return yaml.load(text.replace("\xa0", " ").expandtabs(4), _Loader) or None
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise FxnnError(f"{line}it is not valid YAML ({error.problem}). Check the indentation and colons.") from None
    except (yaml.YAMLError, RecursionError):
        raise FxnnError("it is not YAML text, or is nested too deeply. Save it as UTF-8.") from None


def write_text(path: Path, text: str) -> None:
    with staged_file(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def _scalar(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(str, value))}]"
    if isinstance(value, float):
        return repr(value)
    plain = "auto" if value is None else _plain(str(value))
    style = "" if str(plain).isprintable() else '"'
    return yaml.safe_dump(plain, allow_unicode=True, width=1 << 20, default_style=style).split("\n")[0]


def quoted_key(name: str) -> str:
    return _scalar(name) if not name.isdecimal() and _plain(name) else f"'{name}'"


def entry_lines(entries: Mapping[str, Any], indent: int) -> list[str]:
    return [f"{' ' * indent}{key}: {_scalar(value)}" for key, value in entries.items()]


def yaml_text(document: Mapping[str, Any], comment: str = "") -> str:
    lines = [f"# {line}" for line in textwrap.wrap(comment, 100)] + [f"version: {document['version']}"]
    if "model" in document:
        lines += ["model:", *entry_lines(document["model"], 2)]
    for section in ("types", "layers"):
        if section in document:
            lines.append(f"{section}:")
        for name, entries in document.get(section, {}).items():
            lines += [f"  {quoted_key(name)}:", *entry_lines(entries, 4)]
    return PREAMBLE + "\n".join(lines) + "\n"

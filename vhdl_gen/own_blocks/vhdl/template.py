"""An ordinary VHDL file with marker comments."""

import re
from collections.abc import Mapping
from pathlib import Path

from fxnn._support.errors import FxnnError, suggestion
from fxnn._support.files import PathLike
from fxnn.vhdl_gen.own_blocks.vhdl.parsing import read_text
from fxnn.vhdl_gen.own_blocks.vhdl.source import VhdlFile

_MARKER = re.compile(r"^([ \t]*)--[ \t]*<[ \t]*([A-Za-z]\w*)[ \t]*>[ \t]*(?=\r?$)", re.MULTILINE)


class Template:
    """A VHDL file in which comment lines such as `-- <SIGNALS>` mark where code goes. `markers` lists their names.

    Args:
        path: The file.

    Example:
        >>> _ = Path("top.vhd").write_text("entity top is\\n  -- <PORTS>\\nend entity;")
        >>> print(Template("top.vhd").fill({"PORTS": "port (clk : in bit);"}).text)
        entity top is
          port (clk : in bit);
        end entity;
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self._text = read_text(self.path)
        self.markers = list(dict.fromkeys(marker[2].upper() for marker in _MARKER.finditer(self._text)))

    def fill(self, code: Mapping[str, str]) -> VhdlFile:
        """Returns the file with each marker replaced by its `code`, at the marker's indentation. The rest is kept."""
        given = {name.strip("<>").upper(): text for name, text in code.items()}
        for name in given.keys() - set(self.markers):
            hint = suggestion(name, self.markers) if self.markers else f"Add a line `-- <{name}>`."
            raise FxnnError(f"{self.path}: it has no marker <{name}>. {hint}")
        newline = "\r\n" if "\r\n" in self._text else "\n"

        def replacement(marker: re.Match[str]) -> str:
            if marker[2].upper() not in given:
                line = self._text.count("\n", 0, marker.start()) + 1
                raise FxnnError(
                    f"{self.path}: line {line}: nothing fills the marker <{marker[2]}>. "
                    "Check its spelling, fill it from Python, or remove it."
                )
            return newline.join(line and marker[1] + line for line in given[marker[2].upper()].splitlines())

        return VhdlFile(self.path, _MARKER.sub(replacement, self._text))

"""A VHDL file that a script can edit, and the other files that it needs."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tree_sitter import Node

from fxnn._support.errors import FxnnError, located, suggestion
from fxnn._support.files import PathLike
from fxnn._support.identifiers import identifier
from fxnn._support.publishing import MANIFEST, publish
from fxnn.vhdl_gen.own_blocks.vhdl import parsing
from fxnn.vhdl_gen.own_blocks.vhdl.parsing import find, name_of, parts, text_of
from fxnn.vhdl_gen.own_blocks.vhdl.units import Entity, literal

MAX_FILES = 2000


class VhdlFile:
    """A parsed VHDL file, with its `libraries`, `uses`, `entities`, `architectures` and `packages`.

    An edit changes only the words that it must, so the rest of its `text` keeps its layout and comments.

    Args:
        path: The file.
        text: Its source, if it is not to be read from the file.

    Example:
        >>> source = VhdlFile("a.vhd", "entity a is generic (N : natural := 1); end entity;")
        >>> source.set_default("a", "N", 8)
        >>> source.rename_entity("a", "layer")
        >>> source.text
        'entity layer is generic (N : natural := 8); end entity;'
    """

    def __init__(self, path: PathLike, text: str | None = None) -> None:
        self.path = Path(path)
        self._take(parsing.read_text(self.path) if text is None else text)

    def _take(self, text: str) -> None:
        with located(self.path):
            self._root = root = parsing.parse(text)
        self.text = text
        self.libraries = [text_of(name) for names in find(root, "logical_name_list") for name in parts(names)]
        self.uses = [text_of(name) for clause in find(root, "use_clause") for name in find(clause, "selected_name")]
        self.entities = list(map(parsing.entity_of, find(root, "entity_declaration")))
        self.architectures = list(map(parsing.architecture_of, find(root, "architecture_definition")))
        self.packages = list(map(parsing.package_of, find(root, "package_declaration")))

    def entity(self, name: str) -> Entity:
        """Returns the entity of that `name`, in any letter case."""
        for entity in self.entities:
            if entity.name.lower() == name.lower():
                return entity
        hint = suggestion(name, [entity.name for entity in self.entities]) if self.entities else "It has none."
        raise FxnnError(f"{self.path}: it has no entity {name!r}. {hint}")

    def rename_entity(self, name: str, new_name: str) -> None:
        """Gives the entity `name` a `new_name`, wherever this file declares, implements or instantiates it."""
        self.entity(name)
        if not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", new_name):
            raise FxnnError(f"{new_name!r} is not a VHDL name. Use letters, digits and single underscores.")
        places = []
        for node in find(self._root, "entity_declaration", "architecture_definition"):
            places.append(parts(node)[node.type == "architecture_definition"])
            for inner in find(node, "end_entity", "component_declaration", "component_instantiation_statement"):
                for child in (*parts(inner), *find(inner, "end_component", "instantiated_unit")):
                    places += parts(child) if child.type in ("end_component", "instantiated_unit") else [child]
        self._splice({node: new_name for node in places if text_of(node).lower() == name.lower()})

    def set_default(self, entity: str, generic: str, value: Any) -> None:
        """Makes `value` the default of an entity's generic. One that shares a declaration gets its own."""
        with located(self.path):
            found = self.entity(entity)
            (name,) = found._matched("generic", found.generics, {generic: value})
        node = next(node for node in find(self._root, "entity_declaration") if name_of(node) == found.name)
        listed = list(parsing.declarations(next(find(node, "generic_clause"))))
        place = next(where for where, item in listed if item.name == name)
        rows = [
            (item, literal(value) if item.name == name else item.default) for where, item in listed if where == place
        ]
        if len(rows) == 1 and (initialiser := next(find(place, "initialiser"), None)):
            self._splice({initialiser: f":= {literal(value)}"})
        else:
            separate = (f"{item.name} : {item.type}" + (f" := {text}" if text else "") for item, text in rows)
            self._splice({place: "; ".join(separate)})

    def save(self, folder: PathLike, search: Iterable[PathLike] | None = None, force: bool = False) -> list[Path]:
        """Writes this file and all that it needs to a folder, and returns them in the order of analysis.

        Packages and sub-designs are looked for in the `search` folders: by default, this file's own.
        `force` overwrites files that fxnn did not write.
        """
        paths = [path for place in search or [self.path.parent] for path in vhdl_paths(Path(place))]
        others = [VhdlFile(path) for path in paths if path.resolve() != self.path.resolve()]
        files = contents(with_dependencies([self], others))
        manifest: dict[str, Any] = {"files": {name: {} for name in files}}
        return publish(Path(folder), {name: [text] for name, text in files.items()}, manifest, force)[:-1]

    def _splice(self, edits: dict[Node, str]) -> None:
        text = self.text
        for node in sorted(edits, key=lambda node: -node.start_byte):
            text = text[: node.start_byte] + edits[node] + text[node.end_byte :]
        self._take(text)

    def _declared(self) -> list[str]:
        return [name.lower() for name in (*(e.name for e in self.entities), *(p.name for p in self.packages))]

    def _completed(self) -> set[str]:
        """The units whose architecture or body is here."""
        bodies = map(name_of, find(self._root, "package_definition"))
        return {name.lower() for name in (*bodies, *(architecture.entity for architecture in self.architectures))}

    def _needed(self) -> Iterator[tuple[str, bool]]:
        """Each unit that it names, and whether that must be ours rather than a vendor's."""
        has_vendor = bool({name.lower() for name in self.libraries} - {"ieee", "std", "work"})
        yield from ((name, True) for name in sorted(self._completed()))
        for name in find(self._root, "selected_name", "name"):
            if selected := re.match(r"work\s*\.\s*(?!all\b)(\w+)", text_of(name).lower()):
                yield selected[1], True
        for architecture in self.architectures:
            yield from ((name.lower(), not has_vendor) for name in architecture.instances)


def vhdl_paths(folder: Path) -> list[Path]:
    """All below a folder, but for hidden ones and fxnn's own output."""
    found = [path for path in sorted(folder.rglob("*")) if path.suffix.lower() in (".vhd", ".vhdl") and path.is_file()]
    if len(found) > MAX_FILES:
        raise FxnnError(f"{folder}: it has over {MAX_FILES:,} VHDL files. Give a folder with only the blocks.")
    shown = [path for path in found if not any(part.startswith(".") for part in path.relative_to(folder).parts)]
    return [path for path in shown if path.parent == folder or not (path.parent / MANIFEST).exists()]


def with_dependencies(roots: list[VhdlFile], others: list[VhdlFile]) -> list[VhdlFile]:
    """The roots and all that they need, each after what it uses."""
    ordered: list[VhdlFile] = []
    seen: set[VhdlFile] = set()

    def visit(file: VhdlFile) -> None:
        if file in seen:
            return
        seen.add(file)
        for name, is_required in file._needed():
            holders = [item for item in roots if name in item._declared()]
            holders = holders or [item for item in others if name in item._declared()]
            if len(holders) > 1:
                raise FxnnError(f"{holders[0].path} and {holders[1].path} both declare {name}. Remove one.")
            if holders:
                visit(holders[0])
            elif is_required:
                raise FxnnError(f"{file.path}: it needs {name}, which no file beside it declares. Add that file.")
        ordered.append(file)
        for other in others:
            if (other._completed() - set(other._declared())) & set(file._declared()):
                visit(other)

    for root in roots:
        visit(root)
    return ordered


def contents(files: list[VhdlFile]) -> dict[str, bytes]:
    """By names that are distinct, and safe in a script."""
    named: dict[str, bytes] = {}
    for file in files:
        stem = file.path.stem
        suffix = file.path.suffix.lower()
        stem = stem if re.fullmatch(r"\w[\w-]*", stem, re.ASCII) else identifier(stem, "file")
        suffix = suffix if suffix == ".vhdl" else ".vhd"
        while (stem + suffix).lower() in map(str.lower, named):
            stem += "_2"
        named[stem + suffix] = file.text.encode(parsing.ENCODING, "replace")
    return named

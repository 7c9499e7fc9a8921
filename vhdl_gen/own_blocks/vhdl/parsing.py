"""From tree-sitter's syntax tree to design units."""

from collections.abc import Iterator
from pathlib import Path

import tree_sitter
import tree_sitter_vhdl
from tree_sitter import Node

from fxnn._support.errors import FxnnError, reading
from fxnn._support.files import GIB, check_size
from fxnn.vhdl_gen.own_blocks.vhdl.units import Architecture, Declaration, Entity, Package, Type

# VHDL's own character set. It maps every byte to itself, so comments in any code page survive.
ENCODING = "latin-1"
_BYTE_ORDER_MARK = "\xef\xbb\xbf"
MAX_BYTES = GIB // 64


def read_text(path: Path) -> str:
    with reading(path, "VHDL", "Give a .vhd file."):
        check_size("the file", path.stat().st_size, MAX_BYTES)
        return path.read_bytes().decode(ENCODING).removeprefix(_BYTE_ORDER_MARK)


def parse(text: str) -> Node:
    """Offsets in the tree are those of the text."""
    if "\0" in text:
        raise FxnnError("it is not plain text. Save it as UTF-8 or in an 8-bit code page.")
    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_vhdl.language()))
    root = node = parser.parse(text.replace("\xa0", " ").encode("ascii", "replace")).root_node
    if not root.has_error:
        return root
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    row = node.start_point.row
    cause = f"{node.type!r} is missing" if node.is_missing else "a syntax error starts here or just before"
    raise FxnnError(f"line {row + 1}: {cause}: {text.split(chr(10))[row].strip()[:80]}")


def parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if "comment" not in child.type]


def find(node: Node, *kinds: str) -> Iterator[Node]:
    """The outermost nodes of those kinds, in order."""
    pending = parts(node)[::-1]
    while pending:
        if (child := pending.pop()).type in kinds:
            yield child
        else:
            pending += parts(child)[::-1]


def text_of(node: Node) -> str:
    """On one line, without comments."""
    text = bytearray(node.text or b"")
    pending = [node]
    while pending:
        if "comment" in (child := pending.pop()).type:
            start, end = child.start_byte - node.start_byte, child.end_byte - node.start_byte
            text[start:end] = b" " * (end - start)
        else:
            pending += child.children
    return " ".join(filter(None, map(str.strip, text.decode().splitlines())))


def name_of(node: Node) -> str:
    return text_of(parts(node)[0])


def declarations(node: Node) -> Iterator[tuple[Node, Declaration]]:
    kinds = ("interface_declaration", "interface_constant_declaration", "interface_signal_declaration")
    for item in find(node, *kinds, "element_declaration"):
        mode, default = next(find(item, "mode"), None), next(find(item, "initialiser"), None)
        for name in parts(next(find(item, "identifier_list"))):
            yield (
                item,
                Declaration(
                    text_of(name),
                    text_of(next(find(item, "subtype_indication"), item)),
                    text_of(mode).lower() if mode else "in",
                    default and text_of(default).removeprefix(":=").strip(),
                ),
            )


def entity_of(node: Node) -> Entity:
    generics, ports = (
        tuple(item for clause in find(node, kind) for _, item in declarations(clause))
        for kind in ("generic_clause", "port_clause")
    )
    return Entity(name_of(node), generics, ports)


def architecture_of(node: Node) -> Architecture:
    units = []
    for statement in find(node, "component_instantiation_statement"):
        unit = next(find(statement, "name", "instantiated_unit"))
        units.append(text_of(next(find(unit, "name"), unit)).split("(")[0].split(".")[-1].strip())
    return Architecture(name_of(node), text_of(parts(node)[1]), tuple(units))


def package_of(node: Node) -> Package:
    package = Package(name_of(node))
    for item in find(node, "type_declaration", "subtype_declaration"):
        name = name_of(item).lower()
        definition = parts(item)[-1]
        if definition.type == "record_type_definition":
            package.records[name] = tuple(element for _, element in declarations(definition))
        elif definition.type == "subtype_indication":
            package.types[name] = Type(text_of(definition))
        elif definition.type == "array_type_definition":
            open_ranges = list(find(parts(definition)[0], "index_subtype_definition"))
            ranges = open_ranges or parts(next(find(definition, "index_constraint")))
            package.types[name] = Type(text_of(parts(definition)[-1]), len(ranges), not open_ranges)
    for item in find(node, "constant_declaration"):
        for value in find(item, "initialiser"):
            names = (text_of(name).lower() for name in parts(parts(item)[0]))
            package.constants.update(dict.fromkeys(names, text_of(value).removeprefix(":=").strip()))
    return package

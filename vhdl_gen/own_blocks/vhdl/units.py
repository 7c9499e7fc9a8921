"""The parts of a VHDL file that wiring needs. Types and defaults stay text, and names ignore case."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from fxnn._support.errors import FxnnError, suggestion

WORD = re.compile(r"\"[^\"]*\"|'.'|(?<![\w.'#])[A-Za-z]\w*+(?!\")")


def substituted(text: str, words: Mapping[str, str]) -> str:
    """Replaces whole names, but nothing in a literal or after a dot. The keys are in lower case."""
    return WORD.sub(lambda word: words.get(word[0].lower(), word[0]), text)


def literal(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


@dataclass(frozen=True)
class Declaration:
    """A generic, a port or a record's element."""

    name: str
    type: str
    mode: str = "in"
    default: str | None = None


@dataclass(frozen=True)
class Type:
    """An array of `element`, or with no dimensions a subtype of it."""

    element: str
    dimensions: int = 0
    is_constrained: bool = False


@dataclass(frozen=True)
class Package:
    name: str
    records: dict[str, tuple[Declaration, ...]] = field(default_factory=dict)
    types: dict[str, Type] = field(default_factory=dict)
    constants: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Architecture:
    name: str
    entity: str
    instances: tuple[str, ...]  # The entities and components that it instantiates.


@dataclass(frozen=True)
class Entity:
    """A parsed entity. Each of its `generics` and `ports` has a `name`, `type`, `mode` and `default`."""

    name: str
    generics: tuple[Declaration, ...]
    ports: tuple[Declaration, ...]

    def component(self) -> str:
        """Returns its component declaration."""
        lines = [f"component {self.name} is"]
        for keyword, items in (("generic", self.generics), ("port", self.ports)):
            rows = {
                item.name: f"{item.mode + ' ' if keyword == 'port' else ''}{item.type}"
                + (f" := {item.default}" if item.default else "")
                for item in items
            }
            lines += _listed(keyword, rows, ":", ";", ";")
        return "\n".join([*lines, f"end component {self.name};"])

    def signals(self, prefix: str = "", generics: Mapping[str, Any] | None = None) -> str:
        """Returns a signal declaration for each port, named with the `prefix`, and sized by the `generics`' values."""
        given = self._matched("generic", self.generics, generics)
        values: dict[str, str] = {}
        for generic in self.generics:
            if value := given.get(generic.name) or (generic.default and substituted(generic.default, values)):
                values[generic.name.lower()] = value if value.isalnum() else f"({value})"
        return "\n".join(f"signal {prefix}{port.name} : {substituted(port.type, values)};" for port in self.ports)

    def instance(
        self,
        label: str,
        generics: Mapping[str, Any] | None = None,
        ports: Mapping[str, Any] | None = None,
        component: bool = False,
    ) -> str:
        """Returns an instantiation of it.

        Args:
            label: The instance's name.
            generics: Values by the generics' names.
            ports: Signals by the ports' names. Outputs that are left out stay open.
            component: Whether to instantiate its component, and not the entity itself.
        """
        generic_map, port_map = self.maps(generics, ports)
        lines = [f"{label} : {self.name if component else 'entity work.' + self.name}"]
        lines += _listed("generic map", generic_map, "=>", ",") + _listed("port map", port_map, "=>", ",")
        return "\n".join(lines) + ";"

    def maps(
        self, generics: Mapping[str, Any] | None, ports: Mapping[str, Any] | None
    ) -> tuple[dict[str, str], dict[str, str]]:
        """Both maps in the entity's own order and spelling. Refuses a name that it lacks, and an input left out."""
        generic_map = self._matched("generic", self.generics, generics)
        port_map = self._matched("port", self.ports, ports)
        for what, items, given in (("generic", self.generics, generic_map), ("input", self.ports, port_map)):
            for item in items:
                if item.mode == "in" and not item.default and given.get(item.name, "open").lower() == "open":
                    raise FxnnError(
                        f"the {what} {item.name} of {self.name} has no default, and is not connected. Connect it."
                    )
        outputs = {port.name: "open" for port in self.ports if port.mode != "in"}
        return generic_map, {
            port.name: actual for port in self.ports if (actual := (outputs | port_map).get(port.name))
        }

    def _matched(self, what: str, items: tuple[Declaration, ...], given: Mapping[str, Any] | None) -> dict[str, str]:
        values = {str(name).lower(): literal(value) for name, value in (given or {}).items()}
        for name in given or {}:
            if str(name).lower() not in (item.name.lower() for item in items):
                hint = suggestion(name, [item.name for item in items]) if items else "It has none."
                raise FxnnError(f"{self.name} has no {what} {name!r}. {hint}")
        return {item.name: values[item.name.lower()] for item in items if item.name.lower() in values}


def _listed(keyword: str, rows: Mapping[str, str], sign: str, separator: str, ending: str = "") -> list[str]:
    width = max(map(len, rows), default=0)
    body = f"{separator}\n".join(f"    {name:{width}} {sign} {value}" for name, value in rows.items())
    return [f"  {keyword} (", body, f"  ){ending}"] if rows else []

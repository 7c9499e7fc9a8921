"""Simplifies a netlist's operations, while each still has a net of its own.

GHDL folds no constants, works out every integer in 32 bits, and ends each function's choices with an unknown value.
All of that hides the design from its reader, and from a linter. An operand always has the width of its operation.
"""

import operator
import re
from collections import Counter, deque
from collections.abc import Callable, Container

from fxnn.vhdl_gen.verilog.modules import NAME, Module, Net

_TERM = r"(\d+'b[01X]+|[a-z_]\w*)"
_SLICE = re.compile(r"([a-z_]\w*)\[(\d+)(?::(\d+))?\]")
_CHOICE = re.compile(rf"{_TERM} \? {_TERM} : {_TERM}")
_INVERSE = re.compile(rf"~{_TERM}")
_ARITHMETIC = re.compile(rf"{_TERM} ([-+&|^]) {_TERM}")
_COMPARISON = re.compile(rf"(?:(\$signed\()|\$unsigned\()?{_TERM}\)? ([<>]=?|[=!]=) (?:\$\w+\()?{_TERM}\)?")
_JOINED = re.compile(rf"\{{{_TERM}(?:, {_TERM})*\}}")
_OPERATORS: dict[str, Callable[[int, int], int]] = {
    **{"+": operator.add, "-": operator.sub, "&": operator.and_, "|": operator.or_, "^": operator.xor},
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne},
}
_MOST_ROUNDS = 8


def simplify(module: Module, in_loops: Container[str] = ()) -> None:
    """The readers of a vector `in_loops` take its parts instead, since only the vector as a whole makes that loop."""
    for _ in range(_MOST_ROUNDS):
        if not _Round(module, in_loops).run():
            break


def _literal(bits: int, value: int) -> str:
    return f"{bits}'b{value % (1 << bits):0{bits}b}"


def _value_of(term: str) -> int | None:
    found = re.fullmatch(r"\d+'b([01]+)", term)
    return int(found[1], 2) if found else None


def _is_unknown(term: str) -> bool:
    return bool(re.fullmatch(r"\d+'bX+", term))


class _Round:
    def __init__(self, module: Module, in_loops: Container[str]) -> None:
        self._module, self._in_loops = module, in_loops
        self._readers = Counter(name for text in module.expressions() + module.others for name in NAME.findall(text))
        self._waiting = deque(module.assignments)

    def run(self) -> bool:
        """Returns whether anything has changed."""
        assignments, has_changed = self._module.assignments, False
        while self._waiting:
            name = self._waiting.popleft()
            if (simpler := self._simpler(assignments[name], self._bits(name))) not in (None, assignments[name]):
                assignments[name], has_changed = str(simpler), True
        return has_changed

    def _simpler(self, text: str, bits: int) -> str | None:
        if re.fullmatch(_TERM, text):
            return self._plain(text)
        if (found := _SLICE.fullmatch(text)) and found[1] in self._module.nets:
            return self._part(self._plain(found[1]), int(found[3] or found[2]), bits)
        if found := _CHOICE.fullmatch(text):
            return self._choice(*map(self._plain, found.groups()), bits=bits)
        if found := _INVERSE.fullmatch(text):
            return self._inverse(self._plain(found[1]), bits)
        if found := _ARITHMETIC.fullmatch(text):
            return self._arithmetic(self._plain(found[1]), found[2], self._plain(found[3]), bits)
        if found := _COMPARISON.fullmatch(text):
            return self._comparison(self._plain(found[2]), found[3], self._plain(found[4]), bool(found[1]))
        if _JOINED.fullmatch(text):
            return self._joined(self._parts_of(text))
        return None

    def _bits(self, term: str) -> int:
        return self._module.nets[term].bits if term in self._module.nets else int(term.partition("'")[0])

    def _behind(self, term: str) -> str:
        """The operation that a numbered net stands for. A signal of the VHDL keeps its name."""
        is_named = term in self._module.signals or term not in self._module.nets or self._module.nets[term].direction
        return "" if is_named and term not in self._in_loops else self._module.assignments.get(term, "")

    def _plain(self, term: str) -> str:
        """Past any copies."""
        for _ in range(len(self._module.nets)):
            source = self._module.assignments.get(term, "")
            is_copy = _value_of(source) is not None or re.fullmatch(_TERM, self._behind(term))
            if not is_copy or self._bits(source) != self._bits(term):
                break
            term = source
        return term

    def _parts_of(self, joined: str) -> list[str]:
        """From the highest down."""
        return [self._plain(part) for part in joined[1:-1].split(", ")]

    def _net_for(self, text: str, bits: int) -> str:
        if re.fullmatch(_TERM, text):
            return text
        number = len(self._module.nets)
        while (name := f"part{number}_o") in self._module.nets:
            number += 1
        self._module.nets[name], self._module.assignments[name] = Net(bits), text
        self._readers[name] = 1
        self._waiting.appendleft(name)
        return name

    def _slice(self, term: str, low: int, bits: int) -> str:
        if bits == self._bits(term):
            return term
        if term not in self._module.nets:
            digits = term.partition("'b")[2]
            digits = digits.rjust(self._bits(term), "X" if digits[0] == "X" else "0")
            return f"{bits}'b{digits[len(digits) - low - bits : len(digits) - low]}"
        return f"{term}[{low + bits - 1}:{low}]" if bits > 1 else f"{term}[{low}]"

    def _part(self, term: str, low: int, bits: int) -> str:
        """Where nothing else reads the whole, only that part is worked out."""
        behind = self._behind(term) if bits < self._bits(term) else ""

        def narrowed(operand: str) -> str:
            return self._net_for(self._slice(self._plain(operand), low, bits), bits)

        if (found := _SLICE.fullmatch(behind)) and found[1] in self._module.nets:
            return self._slice(found[1], int(found[3] or found[2]) + low, bits)
        if _JOINED.fullmatch(behind):
            kept: list[str] = []
            start = 0
            for part in reversed(self._parts_of(behind)):
                first, stop = max(low, start), min(low + bits, start + self._bits(part))
                if first < stop:
                    kept.insert(0, self._net_for(self._slice(part, first - start, stop - first), stop - first))
                start += self._bits(part)
            return self._joined(kept)
        if self._readers[term] == 1 and (found := _CHOICE.fullmatch(behind)):
            return f"{found[1]} ? {narrowed(found[2])} : {narrowed(found[3])}"
        found = _ARITHMETIC.fullmatch(behind)
        if self._readers[term] == 1 and found and (low == 0 or found[2] not in "+-"):
            return f"{narrowed(found[1])} {found[2]} {narrowed(found[3])}"
        return self._slice(term, low, bits)

    def _joined(self, parts: list[str]) -> str:
        merged: list[str] = []
        for part in parts:
            first, second = _value_of(merged[-1]) if merged else None, _value_of(part)
            if first is None or second is None or self._bits(merged[-1]) > 1024:
                merged.append(part)
            else:
                merged[-1] = _literal(self._bits(merged[-1]) + self._bits(part), first << self._bits(part) | second)
        return merged[0] if len(merged) == 1 else "{" + ", ".join(merged) + "}"

    def _choice(self, condition: str, then: str, otherwise: str, *, bits: int) -> str:
        if _value_of(condition) == 1 or _is_unknown(otherwise) or then == otherwise:
            return then
        if _value_of(condition) == 0 or _is_unknown(then):
            return otherwise
        if found := _INVERSE.fullmatch(self._behind(condition)):
            return self._choice(self._plain(found[1]), otherwise, then, bits=bits)
        if bits == 1 and (_value_of(then), _value_of(otherwise)) in ((1, 0), (0, 1)):
            return condition if _value_of(then) else f"~{condition}"
        return f"{condition} ? {then} : {otherwise}"

    def _inverse(self, term: str, bits: int) -> str:
        if (value := _value_of(term)) is not None:
            return _literal(bits, ~value)
        found = _INVERSE.fullmatch(self._behind(term))
        return found[1] if found else f"~{term}"

    def _arithmetic(self, left: str, sign: str, right: str, bits: int) -> str:
        first, second, ones = _value_of(left), _value_of(right), (1 << bits) - 1
        if first is not None and second is not None:
            return _literal(bits, _OPERATORS[sign](first, second))
        if first is not None and sign != "-":
            return self._arithmetic(right, sign, left, bits)
        if second == (ones if sign == "&" else 0):
            return left
        if (sign, second) in (("&", 0), ("|", ones)):
            return right
        return f"{left} {sign} {right}"

    def _without_zeros(self, term: str) -> str:
        """What is left of it without the zeros that extend it."""
        while _JOINED.fullmatch(behind := self._behind(term)):
            zeros, *rest = self._parts_of(behind)
            if _value_of(zeros) != 0 or len(rest) != 1:
                break
            term = rest[0]
        return term

    def _comparison(self, left: str, sign: str, right: str, is_signed: bool) -> str | None:
        bits, sides = self._bits(left), [self._without_zeros(left), self._without_zeros(right)]
        values = [_value_of(side) for side in sides]
        ranges = [(0, (1 << self._bits(side)) - 1) if v is None else (v, v) for side, v in zip(sides, values)]
        if is_signed and max(high for _, high in ranges) >> bits - 1:
            return None
        (least, most), (other_least, other_most) = ranges
        answers = {_OPERATORS[sign](least, other_most), _OPERATORS[sign](most, other_least)}
        overlap = max(least, other_least) <= min(most, other_most)
        if len(answers) == 1 and not (sign in ("==", "!=") and overlap and None in values):
            return _literal(1, answers.pop())
        widths = {self._bits(side) for side, value in zip(sides, values) if value is None}
        if len(widths) > 1:
            return None
        width = widths.pop()
        first, second = (side if value is None else _literal(width, value) for side, value in zip(sides, values))
        return f"{first} {sign} {second}"

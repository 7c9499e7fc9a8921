"""A set of rules: voting, wording, and its file."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fxnn._support.errors import FxnnError, reading
from fxnn._support.files import GIB, PathLike, first_bytes, staged_file
from fxnn.data.columns import Columns
from fxnn.data.examples import Examples
from fxnn.graph.primitives.voting import Voting
from fxnn.hardware.figures import Estimate
from fxnn.hardware.targets.target import Target
from fxnn.learning.rules.network import rules_network
from fxnn.learning.rules.passes import Call, Condition, Passes
from fxnn.learning.rules.reference import EQUAL, IncrementUse
from fxnn.learning.rules.vhdl import emit_kernels
from fxnn.network.network import Network

FORMAT_VERSION = 1
SIGNATURE = "fxnn_rules_version"
_HEAD_BYTES = 512  # The signature is the first key.


class Rule(NamedTuple):
    label: int
    conditions: tuple[Condition, ...]
    covered: int  # Out-of-bag examples,
    right: int  # and those of them that have its class.


@dataclass(frozen=True, eq=False)
class RuleSet:
    """Rules that vote for `classes`. `confusion` has a row of out-of-bag predictions for each true class."""

    classes: list[Any]
    attributes: list[str]
    confusion: list[list[int]]
    _categories: dict[int, list[str]] = field(repr=False)
    _rules: list[Rule] = field(repr=False)
    _commonest: int = field(repr=False)
    _calls: list[Call] = field(default_factory=list, repr=False)

    def __len__(self) -> int:
        return len(self._rules)

    @property
    def accuracy(self) -> float:
        """Returns the out-of-bag accuracy, in which only rules that were grown without an example judge it."""
        return float(np.trace(self.confusion) / max(np.sum(self.confusion), 1))

    def predict(self, x: Any) -> np.ndarray:
        """Returns the class with the most rules that hold for each row of `x`.

        A missing value or an unseen category passes no `=` test.
        """
        passes = Passes(self._columns.numbered(Examples.of(x)), set(self._categories))
        votes = [passes.zeros] * len(self.classes)
        for rule in self._rules:
            covered = passes.covered_by(rule.conditions)
            votes[rule.label] = passes.increment(IncrementUse.OUT_OF_BAG_B, covered, passes.zeros, votes[rule.label])
        return np.array(self.classes)[winners(votes, self._commonest)]

    def describe(self, per_class: int = 5) -> list[str]:
        """Returns the `per_class` best rules of each class, by their out-of-bag record."""
        best: dict[int, dict[str, Rule]] = defaultdict(dict)
        for rule in sorted(self._rules, key=lambda rule: (rule.label, 3 * (rule.covered - rule.right) - rule.right)):
            best[rule.label].setdefault(" and ".join(map(self._worded, sorted(rule.conditions))), rule)
        return [
            f"{self.classes[label]} if {text}  ({rule.right} of {rule.covered} right)"
            for label, rules in best.items()
            for text, rule in list(rules.items())[:per_class]
        ]

    def network(self, name: str = "rules") -> Network:
        """Returns a network of this `name` for `fxnn.generate`. Its result is a class's index in `classes`."""
        rules = ((rule.label, rule.conditions) for rule in self._rules)
        return Network(rules_network(name, self._columns, self.classes, rules, self._commonest))

    def emit(
        self,
        folder: PathLike,
        lanes: int = 4,
        force: bool = False,
        *,
        part: str | None = None,
        clock_mhz: float | None = None,
    ) -> Estimate:
        """Writes the kernels in VHDL, with a testbench that replays calls from this training.

        Args:
            folder: Where the design goes.
            lanes: The rows that each kernel takes in a cycle.
            force: Whether to replace another design.
            part: The FPGA, as for `fxnn.generate`.
            clock_mhz: The clock that its scripts ask for.
        """
        if not self._calls:
            raise FxnnError("only rules just learnt have kernel calls to replay. Learn them again.")
        return emit_kernels(self._calls, Path(folder), lanes, force, Target.of(part, clock_mhz))

    def save(self, path: PathLike) -> None:
        """Writes a JSON file to `path`."""
        document = {SIGNATURE: FORMAT_VERSION, "classes": self.classes, "attributes": self.attributes}
        document |= {"confusion": self.confusion, "categories": self._categories, "commonest": self._commonest}
        with staged_file(path) as temporary:
            temporary.write_text(json.dumps(document | {"rules": self._rules}) + "\n", encoding="utf-8")

    @staticmethod
    def load(path: PathLike) -> "RuleSet":
        """Opens the file at `path`, which this or an earlier release saved."""
        with reading(path, "a set of rules", "Give a file that fxnn learn rules wrote."):
            first_bytes(Path(path), GIB // 4)
            saved = json.loads(Path(path).read_bytes())
            if saved[SIGNATURE] != FORMAT_VERSION:
                raise FxnnError(f"this fxnn reads format version {FORMAT_VERSION}. Upgrade fxnn.")
            rules = [
                Rule(label, tuple(Condition(*item) for item in items), *record)
                for label, items, *record in saved["rules"]
            ]
            categories = {int(column): list(map(str, names)) for column, names in saved["categories"].items()}
            found = RuleSet(
                saved["classes"],
                list(map(str, saved["attributes"])),
                saved["confusion"],
                categories,
                rules,
                saved["commonest"],
            )
            found.describe(len(rules))
            found.predict(np.full((1, len(found.attributes)), np.nan))  # Between them, these follow every index.
            return found

    def _worded(self, condition: Condition) -> str:
        attribute, comparison, scalar = condition
        value = (
            self._categories[attribute][scalar] if comparison >= EQUAL else f"{np.int32(scalar).view(np.float32):.5g}"
        )
        return f"{self.attributes[attribute]} {Voting.SIGNS[comparison]} {value}"

    @property
    def _columns(self) -> Columns:
        words = map(self._categories.get, range(len(self.attributes)))
        return Columns(tuple(self.attributes), tuple(None if each is None else tuple(each) for each in words))


def holds_rules(path: Path) -> bool:
    with reading(path, "a set of rules", "Give a file that fxnn learn rules wrote."), path.open("rb") as file:
        return SIGNATURE.encode() in file.read(_HEAD_BYTES)


def winners(votes: list[np.ndarray], commonest: int) -> np.ndarray:
    """A tie, such as no vote at all, goes to the commonest class."""
    return (2 * np.array(votes) + (np.arange(len(votes)) == commonest)[:, None]).argmax(axis=0).astype(np.int32)

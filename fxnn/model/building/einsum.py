"""Einstein sums, as dense layers and products of matrices. A letter names an axis."""

import math
import string
from typing import NamedTuple

import numpy as np

from fxnn._support.errors import FxnnError
from fxnn.model import operations as ops
from fxnn.model.building.axes import shaped
from fxnn.model.building.builder import Builder, Codes, Value


class Equation(NamedTuple):
    """The letters of one sample's axes."""

    left: str
    right: str
    result: str

    @classmethod
    def of(cls, text: str, rank: int, right_has_batch: bool) -> "Equation":
        """`rank` is that of one sample of the left operand."""
        operands, _, result = text.replace(" ", "").partition("->")
        parts = [*operands.split(","), result]
        unused = "".join(letter for letter in string.ascii_letters if letter not in text)
        parts = [part.replace("...", unused[: rank + 1 - len(parts[0].replace("...", ""))]) for part in parts]
        if len(parts) != 3 or any(len(set(part)) < len(part) for part in parts):
            raise FxnnError(f"the equation {text!r} needs two operands, and no letter twice in one. Split it.")
        left, right, result = parts
        if not result.startswith(left[0]) or right.find(left[0]) != (0 if right_has_batch else -1):
            raise FxnnError(f"the equation {text!r} works along the batch axis. Keep the batch first in it.")
        return cls(left[1:], right[right_has_batch:], result[1:])

    def letters(self, in_left: bool, in_right: bool, in_result: bool | None = True) -> str:
        """Those that stand just so. None is for either way."""
        every = dict.fromkeys(self.left + self.right)
        found = (each for each in every if (each in self.left, each in self.right) == (in_left, in_right))
        return "".join(each for each in found if in_result in (None, each in self.result))


def with_weights(
    builder: Builder, equation: Equation, x: Value, kernel: np.ndarray, bias: np.ndarray | None, codes: Codes | None
) -> Value:
    """The bias has all the result's axes, with a length of 1 where it does not change."""
    lengths = dict(zip(equation.right, kernel.shape)) | dict(zip(equation.left, x.shape, strict=True))
    rows, groups, columns = equation.letters(True, False), equation.letters(True, True), equation.letters(False, True)
    summed = "".join(letter for letter in equation.left if letter not in equation.result)
    if equation.letters(False, True, False):
        raise FxnnError("its equation sums the kernel over an axis of its own, which is not supported. Leave that out.")

    def count(letters: str) -> int:
        return math.prod(lengths[letter] for letter in letters)

    def as_matrix(array: np.ndarray) -> np.ndarray:
        order = summed + groups + columns
        moved = _in_order(np.broadcast_to(array, kernel.shape), equation.right, order)
        return np.broadcast_to(moved, [lengths[letter] for letter in order]).reshape(count(summed), -1).copy()

    row_shape = [lengths[letter] for letter in rows]
    x = x.transposed([equation.left.index(letter) for letter in rows + groups + summed])
    x = builder.reshape(x, (*row_shape, count(groups + summed)), "_rows")
    order = rows + groups + columns
    shape = [lengths[letter] for letter in order]
    terms = None if bias is None else np.broadcast_to(_in_order(bias, equation.result, order), shape)
    by_row = None if terms is None else terms.reshape(count(rows), -1)
    own_bias = by_row[0].copy() if by_row is not None and (by_row == by_row[0]).all() else None
    linear = ops.Linear(as_matrix(kernel), own_bias, count(groups + columns), groups=count(groups))
    x = builder.linear(x, linear, codes=codes and codes._replace(steps=as_matrix(codes.steps)))
    x = shaped(builder, x, shape, "_reshape")
    if terms is not None and own_bias is None:
        x = builder.scale(x, offsets=terms)
    return x.transposed([order.index(letter) for letter in equation.result]) if order else x


def _in_order(array: np.ndarray, letters: str, order: str) -> np.ndarray:
    """With an axis of length 1 for each letter that it lacks."""
    moved = array.transpose([letters.index(letter) for letter in order if letter in letters])
    return np.expand_dims(moved, [place for place, letter in enumerate(order) if letter not in letters])


def of_two_tensors(builder: Builder, equation: Equation, left: Value, right: Value) -> Value:
    if equation.letters(True, False, False) or equation.letters(False, True, False):
        raise FxnnError("its equation sums one operand over an axis of its own, which is not supported. Sum it first.")
    lengths = dict(zip(equation.left + equation.right, left.shape + right.shape, strict=True))
    pairs, summed = equation.letters(True, True), equation.letters(True, True, False)
    rows, columns = equation.letters(True, False), equation.letters(False, True)

    def as_matrices(x: Value, letters: str, own: str) -> Value:
        x = x.transposed([letters.index(letter) for letter in pairs + own + summed])
        sizes = (math.prod(lengths[letter] for letter in part) for part in (pairs, own, summed))
        return builder.reshape(x, tuple(sizes), "_rows")

    matrices = as_matrices(left, equation.left, rows), as_matrices(right, equation.right, columns).moved(-1, -2)
    order = pairs + rows + columns
    product = shaped(builder, builder.matmul(*matrices), [lengths[letter] for letter in order], "_reshape")
    return product.transposed([order.index(letter) for letter in equation.result]) if order else product

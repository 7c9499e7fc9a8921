"""What a reader found: the model or, if some layers cannot be run, all the reasons."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from fxnn._support.errors import FxnnError, first_few, located, suggestion
from fxnn._support.files import GIB
from fxnn._support.geometry import Shape, shape_text
from fxnn.data.recordings import USUAL_STEPS
from fxnn.model.building.builder import Builder, Value
from fxnn.model.frames import USUAL_SIDE
from fxnn.model.model import Model, SourceLayer

MAX_CONFIG_BYTES = GIB // 16
MAX_NESTING = 16
_MOST_NAMED = 3  # Of the layers that share a problem.
_MOST_IN_A_TAIL = 0.1  # Of the parameters.
ALONG_THE_BATCH = "it works along the batch axis, which is not supported: each sample runs alone."
# What a lowering raises when its options, weights and inputs do not fit together.
MISFITS = (AssertionError, AttributeError, LookupError, ValueError, TypeError, ArithmeticError)
NOT_FOLLOWED = (
    "fxnn cannot follow how its options, weights and inputs fit together. If the model runs in its own framework, "
    "that is a fault of fxnn's: please report it."
)


@dataclass(frozen=True)
class Reading:
    place: str
    summary: tuple[SourceLayer, ...]
    model: Model | None
    name: str = ""
    builder: Builder | None = None
    open_inputs: "OpenInputs | None" = None
    read_again: Callable[[Shape], "Reading"] | None = None  # For other lengths of their open axes.

    def cut(self, outputs: Sequence[str]) -> "Reading":
        """With the results of these layers as its outputs, and without the layers that those do not need."""
        assert self.builder
        names = {layer.former_name: layer.name for layer in self.summary}
        names |= {layer.name: layer.name for layer in self.summary}
        for output in outputs:
            if not output or output not in names:
                known = [layer.name for layer in self.summary]
                raise FxnnError(f"--outputs: the model has no layer {output!r}. {suggestion(output, known)}")
            if names[output] not in self.builder.results:
                self.supported_model()
                raise FxnnError(f"--outputs: layer {output!r} gives no tensor of samples. Choose another layer.")
        model = self.builder.model(self.name, [self.builder.results[names[output]] for output in outputs], ())
        last = max(place for place, layer in enumerate(self.summary) if layer.name in map(names.get, outputs))
        summary = tuple(layer for layer in self.summary[: last + 1] if layer.shape and not layer.problem)
        reading = replace(self, summary=summary, model=replace(model, summary=summary))
        if not ((again := self.read_again) and self.open_inputs):
            return reading
        return with_open_lengths(lambda lengths: again(lengths).cut(outputs), reading, self.open_inputs)

    def supported_model(self) -> Model:
        if self.model:
            return self.model
        names: dict[tuple[str, str], dict[str, None]] = {}
        for layer in self.summary:
            if layer.problem:
                names.setdefault((layer.kind, layer.problem), {})[repr(layer.name)] = None
        problems = [
            f"  layer {first_few(alike, _MOST_NAMED)} ({kind}): {problem}" for (kind, problem), alike in names.items()
        ]
        raise FxnnError("\n".join([f"{self.place}: fxnn cannot run this model.", *problems, *self._advice()]))

    def _advice(self) -> list[str]:
        """Where only a tail with few weights cannot be run, how to cut it off."""
        ends = self.builder.last_results() if self.builder else []
        lost = sum(layer.parameters for layer in self.summary if not layer.shape)
        if not 0 < len(ends) <= _MOST_NAMED or lost >= _MOST_IN_A_TAIL * sum(each.parameters for each in self.summary):
            return []
        return [f"To end the model before that, and do the rest yourself, add --outputs {shlex.quote(','.join(ends))}"]


def reading_of(
    place: str,
    name: str,
    builder: Builder,
    summary: Sequence[SourceLayer],
    outputs: Callable[[], tuple[list[Value], bool]],
) -> Reading:
    """`outputs` gives the model's outputs, and whether its file wants only their classes."""
    reading = Reading(place, tuple(summary), None, name, builder)
    if any(layer.problem for layer in summary):
        return reading
    try:
        values, gives_classes = outputs()
    except FxnnError as error:
        return replace(reading, summary=(*summary, SourceLayer("outputs", "Output", problem=str(error))))
    return replace(reading, model=replace(builder.model(name, values, summary), gives_classes=gives_classes))


@dataclass
class OpenInputs:
    """Fills in the lengths that a file leaves open, and notes which those are. They are as in a Model."""

    lengths: Shape = ()  # Without any, the usual ones.
    axes: list[int | None] = field(default_factory=list)
    frame: tuple[int, ...] = ()

    def shape_of(self, given: Sequence[int | None], time_axes: Sequence[int]) -> Shape:
        """An open length is None. One alone, on one of the `time_axes`, is that of a sequence."""
        axes = tuple(axis for axis, length in enumerate(given) if length is None)
        is_time = len(axes) == 1 and axes[0] in time_axes
        self.frame = self.frame if self.axes or is_time else axes
        self.axes.append(axes[0] if is_time else None)
        if axes and (() if is_time else axes) != self.frame:
            raise FxnnError("it leaves other axes open than the first input does. Give it a fixed shape.")
        lengths = iter(self.lengths or [USUAL_STEPS if is_time else USUAL_SIDE] * len(axes))
        return tuple(next(lengths) if length is None else int(length) for length in given)


def with_open_lengths(read: Callable[[Shape], Reading], reading: Reading, inputs: OpenInputs) -> Reading:
    """`read` gives the reading for any lengths."""
    if set(inputs.axes) <= {None} and not inputs.frame:
        return reading
    model = reading.model and replace(
        reading.model, open_axes=tuple(inputs.axes), open_frame=inputs.frame, reread=partial(_model_of, read)
    )
    return replace(reading, model=model, open_inputs=inputs, read_again=read)


def _model_of(read: Callable[[Shape], Reading], lengths: Shape) -> Model:
    size = f"frames of {shape_text(lengths)}" if len(lengths) > 1 else f"sequences of {lengths[0]:,} steps"
    with located(f"for {size}"):
        return read(lengths).supported_model()


def describe(
    name: str, kind: str, shape: Shape | None, weights: Sequence[np.ndarray], problem: str | None
) -> SourceLayer:
    numeric = [array for array in weights if array.size and array.dtype.kind in "iuf"]
    extent = None
    if numeric:
        extent = min(float(array.min()) for array in numeric), max(float(array.max()) for array in numeric)
    return SourceLayer(name, kind, shape, sum(array.size for array in numeric), extent, problem)


def finite_float32(array: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        array = np.asarray(array, np.float32)
    if not np.isfinite(array).all():
        raise FxnnError("its weights hold NaN or infinity. Training may have diverged: use an earlier checkpoint.")
    return array

"""Opens a TFLite file, and hands its inputs and operators to a walker."""

import math
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from fxnn._support.diagnostics import note
from fxnn._support.errors import FxnnError, warn
from fxnn._support.geometry import Shape
from fxnn.data.recordings import USUAL_STEPS
from fxnn.model.building.builder import Value
from fxnn.model.model import SourceLayer
from fxnn.model.operations import State
from fxnn.readers.report import OpenInputs, Reading, reading_of, with_open_lengths
from fxnn.readers.tflite.cells import Cell
from fxnn.readers.tflite.flatbuffer import File
from fxnn.readers.tflite.loops import run_while
from fxnn.readers.tflite.normalization import inner_operators
from fxnn.readers.tflite.signature import Port, with_named_outputs
from fxnn.readers.tflite.steps import Steps
from fxnn.readers.tflite.variables import Variables, in_groups, is_a_cell, written_variables
from fxnn.readers.tflite.walking import UNKNOWN, Walker, Work

_RESTARTED = (
    "it restarts in each call of several steps, while other layers carry their states on, and a stream cannot do "
    "both. Convert the model for one step in a call, or give the Keras model."
)


def read_tflite(content: bytes, path: Path, lengths: Shape = ()) -> Reading:
    """For a file that holds one call of a stream, `lengths` has the steps of a sample."""
    file = File(content)
    reader = _Reader(file, OpenInputs(lengths))
    inputs, outputs, notes = file.signature
    for port in inputs:
        reader.add_input(port)
    reader.add_operators()
    work = reader.work
    reading = reading_of(
        str(path), path.stem, work.builder, work.summary, lambda: ([*map(reader.output, outputs)], False)
    )
    if not lengths:
        warn(*(replace(each, file=str(path)) for each in (*notes, *work.notes)))
    reading = replace(reading, model=reading.model and with_named_outputs(reading.model, outputs))
    return with_open_lengths(partial(read_tflite, content, path), reading, reader.open_inputs)


class _Reader:
    def __init__(self, file: File, open_inputs: OpenInputs) -> None:
        self._graph, self.open_inputs = file.main, open_inputs
        first = self._graph.tensor(self._graph.inputs[0]).shape if self._graph.inputs else ()
        written = set(written_variables(self._graph).values())
        self._variables = Variables(written)
        self.work = Work(file, first[0] if len(first) > 1 else 1, [self._variables, run_while])
        self._walker, self._builder = Walker(self.work, self._graph), self.work.builder
        self._inner = inner_operators(self._graph)
        self._output_names = {port.tensor: port.name for port in file.signature.outputs}
        # A WHILE goes over the steps of a call itself, so its model keeps the length of one.
        self.is_one_call = bool(written) and all(operator.kind != "WHILE" for operator in self._graph.operators)
        if written:
            cause = "the model keeps its past in variables, but `predict` starts each sample from a past of zeros."
            self.work.notes.append(note("stateful", cause, "Network.stream and a stream's design carry the past on."))

    def add_input(self, port: Port) -> None:
        tensor = self._graph.tensor(port.tensor)
        name = port.name or re.sub(r"^serving_default_|:0$", "", tensor.name) or "input"
        self._builder.origin = (name, "InputLayer")
        self._walker.values[port.tensor] = UNKNOWN
        try:
            has_open_frame = tensor.open_axes[-2:] == (1, 2) and len(tensor.shape) == 4 and not self.is_one_call
            is_open = any(tensor.open_axes) and not has_open_frame
            if len(tensor.shape) < 2 or is_open or tensor.shape[0] != self.work.batch:
                raise FxnnError("it needs a batch axis first, and fixed lengths after it. Convert the model that way.")
            rows, row = self._rows_of(tensor.shape) if self.is_one_call else (0, ())
            if rows:
                self.open_inputs.axes.append(0)
                x = self._builder.input((self._length(rows), *row))
            else:
                given = [None if axis in tensor.open_axes else length for axis, length in enumerate(tensor.shape)]
                x = self._builder.input(self.open_inputs.shape_of(given[1:], time_axes=()))
                self._walker.shapes[port.tensor] = (self.work.batch, *x.shape)
            grid = tensor.grid("onnx")
            x = self._builder.quantize(x, grid) if grid else x
            self._walker.values[port.tensor] = Steps(x, rows, rows) if rows else x
            self.work.summary.append(SourceLayer(name, "InputLayer", self._walker.tensor(port.tensor).shape[1:]))
        except FxnnError as error:
            self.work.summary.append(SourceLayer(name, "InputLayer", problem=str(error)))

    def _rows_of(self, shape: Shape) -> tuple[int, Shape]:
        """The steps that one call takes, and the shape of each."""
        if shape[0] > 1:
            raise FxnnError("a model with variables needs a batch of one. Convert it from one with batch_size=1.")
        rows, *row = shape[1:] if len(shape) > 2 else shape
        return rows, tuple(length for length in row if length > 1) or (1,)

    def _length(self, rows: int) -> int:
        if self._builder.call_steps not in (0, rows):
            raise FxnnError("the inputs of a model with variables must have as many steps each. Join them into one.")
        self._builder.call_steps = rows
        return (*self.open_inputs.lengths, rows * math.ceil(USUAL_STEPS / rows))[0]

    def add_operators(self) -> None:
        for group in in_groups(self._graph):
            self._add_group(group)
        if not self._variables.are_followed:  # Then no layer's result is sure, and none may end the model.
            self._builder.results.clear()
        if self._builder.stateful and not self.is_one_call:
            self._follow_calls_of_a_while()

    def _follow_calls_of_a_while(self) -> None:
        """A stream gives the results of such calls only if no other layer mixes their steps."""
        layers = self._builder.layers
        steps = max((layer.shape[0] for layer in layers if isinstance(layer.operation, State)), default=1)
        if steps == 1:
            return
        self._builder.call_steps = steps
        for layer in layers:
            window = getattr(layer.operation, "window", None)
            is_restarted = isinstance(layer.operation, State) and layer.owner not in self._builder.stateful
            if is_restarted or (window and max(window.size) > 1):
                self.work.summary.append(SourceLayer(layer.owner, layer.kind, problem=_RESTARTED))
                self._builder.results.clear()

    def _add_group(self, numbers: list[int]) -> None:
        operators = [self._graph.operators[number] for number in numbers]
        if not is_a_cell(operators):
            for number in numbers:
                self._add_operator(number, number in self._inner)
            return
        self._builder.origin = (name := f"cell_{numbers[0]}", "READ_VARIABLE")
        try:
            cell = self._variables.cell = self._started_cell(numbers)
            for number in numbers:
                self._add_operator(number, is_inner=True)
            if cell and not any(line.problem for line in self.work.summary):
                cell.check()
        except FxnnError as error:
            self.work.summary.append(SourceLayer(name, "READ_VARIABLE", problem=str(error)))
            self._walker.values |= {index: UNKNOWN for operator in operators for index in operator.outputs}
        self._variables.cell = None

    def _started_cell(self, numbers: list[int]) -> Cell:
        """What it reads from outside is brought into step first."""
        values, feeds = self._walker.values, []
        for index in dict.fromkeys(index for number in numbers for index in self._graph.operators[number].inputs):
            if isinstance(steps := values.get(index), Steps):
                if steps.rows > 1:
                    raise FxnnError("its cell takes several steps in a call. Convert it for one step in a call.")
                values[index] = steps.in_step(self._builder, (steps.row_size,))
                feeds.append(values[index].signal)
        if not feeds:
            raise FxnnError("its variable follows from no input that fxnn can run. Mend the layers before it first.")
        return Cell(self._builder, feeds[0])

    def _add_operator(self, number: int, is_inner: bool) -> None:
        operator = self._graph.operators[number]
        name = f"{operator.kind.lower()}_{number}"
        self._builder.origin = (name, operator.kind)
        if not (line := self._walker.run(name, operator, "" if is_inner else None)):
            return
        other_name = next(filter(None, map(self._output_names.get, operator.outputs)), "")
        self.work.summary.append(replace(line, former_name=other_name))
        results = map(self._walker.values.get, operator.outputs)
        values = (each.signal if isinstance(each, Steps) else each for each in results)
        if result := next((each for each in values if isinstance(each, Value)), None):
            self._builder.results[name] = result

    def output(self, port: Port) -> Value:
        value, tensor = self._walker.values.get(port.tensor), self._walker.tensor(port.tensor)
        if not isinstance(value, Value | Steps):
            raise FxnnError("one of its outputs is a constant, or is never computed. Convert the model without it.")
        self._builder.origin = (value.signal if isinstance(value, Steps) else value).layer.origins[0]
        if isinstance(value, Steps):
            if value.rows not in (1, value.new_rows):
                raise FxnnError("one of its outputs repeats steps of earlier calls. Convert the model without it.")
            row = tuple(length for length in value.row_shape(tensor.shape) or [value.row_size] if length > 1)
            value = value.in_step(self._builder, row or (1,)).signal
        # Padding leaves the zero point off, until a product or a port needs it.
        grid = tensor.grid()
        return self._builder.quantize(value, grid) if grid and not value.layer.quantizer else value

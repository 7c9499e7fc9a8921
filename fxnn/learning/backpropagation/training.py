"""The host's part in backpropagation: epochs, the stopping rule, and the model that results."""

import io
import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from fxnn._support.errors import FxnnError, check_count
from fxnn._support.files import PathLike, check_suffix, staged_file
from fxnn._support.progress import reporting
from fxnn.data.examples import Examples
from fxnn.hardware.figures import Estimate
from fxnn.learning.backpropagation.machine import Machine
from fxnn.learning.backpropagation.precision import Precision
from fxnn.learning.backpropagation.vhdl import emit_machine, machine_target

MAX_CONNECTIONS = 1 << 26


@dataclass(frozen=True, eq=False)
class Training:
    """The result of `backprop`. For each epoch it has the mean squared `errors` and the held-out `accuracies`."""

    precision: str
    classes: list[Any]
    errors: tuple[float, ...]
    accuracies: tuple[float, ...]
    samples: int  # Held out.
    _machine: Machine = field(repr=False)
    _first: tuple[Machine, np.ndarray, np.ndarray] = field(repr=False)  # How it began: the state, and some samples.

    @property
    def accuracy(self) -> float:
        """Returns the accuracy after the last epoch."""
        return self.accuracies[-1]

    @property
    def weights(self) -> list[np.ndarray]:
        """Returns the weights of both layers, in Keras's shapes."""
        return [array.copy() for array in self._machine.state[::2]]

    def save(self, path: PathLike) -> None:
        """Writes a Keras .h5 file to `path`. Its sigmoids are exact, where the machine has a Taylor series."""
        check_suffix(path, "a Keras model in HDF5", ".h5", ".hdf5")
        content = self._keras_file()
        with staged_file(path) as temporary:
            temporary.write_bytes(content)

    def emit(
        self,
        folder: PathLike,
        units: int | None = None,
        force: bool = False,
        *,
        part: str | None = None,
        clock_mhz: float | None = None,
    ) -> Estimate:
        """Writes the machine in VHDL, with a testbench that replays the first 20 steps, and returns its `Estimate`.

        Its latency is the cycles to recognize a sample, and its initiation interval is the cycles to learn one.

        Args:
            folder: Where the design goes.
            units: The number of processing units. By default it has up to nine, as many as fit.
            force: Whether to replace another design.
            part: The FPGA, as for `fxnn.generate`.
            clock_mhz: The clock that its scripts ask for.
        """
        return emit_machine(*self._first, Path(folder), units, force, machine_target(part, clock_mhz))

    def _keras_file(self) -> bytes:
        if not all(np.isfinite(weights).all() for weights in self.weights):
            raise FxnnError(
                f"the weights overflowed in {self.precision}. Lower --rate, or scale the data with --scale."
            )
        content = io.BytesIO()
        names = ("hidden", "output")
        layers = [
            {
                "class_name": "InputLayer",
                "config": {"name": "input", "batch_input_shape": [None, self._machine.sizes[0]]},
            }
        ]
        with h5py.File(content, "w") as file:
            root = file.create_group("model_weights")
            root.attrs["layer_names"] = names
            for name, weights in zip(names, self.weights):
                config = {"name": name, "units": weights.shape[1], "activation": "sigmoid", "use_bias": False}
                layers.append({"class_name": "Dense", "config": config})
                root.create_group(name).attrs["weight_names"] = ["kernel"]
                root[name]["kernel"] = weights.astype(np.float32)
            file.attrs["keras_version"] = "2.15.0"
            file.attrs["model_config"] = json.dumps(
                {"class_name": "Sequential", "config": {"name": "learnt", "layers": layers}}
            )
        return content.getvalue()


@reporting("Training")
def backprop(
    x: Any,
    y: Any = None,
    *,
    test: tuple[Any, Any] | None = None,
    hidden: int = 34,
    epochs: int = 30,
    precision: Any = "e7m16",
    rate: float = 0.1,
    momentum: float = 0.5,
    terms: int = 8,
    tolerance: float = 1e-5,
    seed: int = 0,
    progress: Callable[[int, float, float], None] | None = None,
) -> Training:
    """Trains three layers of sigmoids exactly as the backpropagation machine would, and returns a `Training`.

    Args:
        x: The samples, one in each row.
        y: Their classes.
        test: Samples and labels to measure on. By default, a quarter of `x` is held out.
        hidden: The number of hidden neurons. No neuron has a bias.
        epochs: The most passes over the samples.
        precision: The number format, such as "e7m16" or "s16/11:stochastic".
        rate: The learning rate.
        momentum: The share of each weight's last change that is added to its next.
        terms: The length of the sigmoid's Taylor series.
        tolerance: Training stops once an epoch changes the error by less than this.
        seed: Picks the first weights and the held-out samples.
        progress: A function that is called with each epoch's number, error and accuracy.

    Example:
        >>> from fxnn.demo import DATA
        >>> samples = np.load(DATA)
        >>> backprop(samples["x"] / 16, samples["y"], epochs=10).accuracy > 0.8
        True
    """
    check_count("hidden", hidden, 1, 1 << 16)
    check_count("epochs", epochs, 1, 10**6)
    check_count("terms", terms, 1, 20)
    check_count("seed", seed, 0, 2**63)
    if not (0 < rate < math.inf and 0 <= momentum < 1):
        raise FxnnError("the rate is above 0, and the momentum from 0 to below 1.")
    examples = Examples.of(x, y)
    format = Precision.of(precision)
    random = np.random.default_rng(seed)
    classes, labels = examples.classes()
    values = _numbers(examples)
    if test is None:
        held_out, rows = np.split(random.permutation(len(values)), [max(len(values) // 4, 1)])
        test_values = values[held_out]
        test_labels = np.array(classes)[labels[held_out]]
    else:
        testing = Examples.of(*test)
        rows = np.arange(len(values))
        test_values, test_labels = _numbers(testing), np.asarray(testing.labels)
    if test_values.shape[1] != values.shape[1] or hidden * (values.shape[1] + len(classes)) > MAX_CONNECTIONS:
        raise FxnnError(f"all samples must have one size, and the network at most {MAX_CONNECTIONS:,} connections.")
    machine = Machine.seeded(format, (values.shape[1], hidden, len(classes)), rate, momentum, terms, seed)
    targets = np.eye(len(classes))[labels]
    order = random.permutation(rows)
    first = machine.copy(), values[order[:20]], targets[order[:20]]
    errors: list[float] = []
    accuracies = []
    for epoch in range(1, epochs + 1):
        scores = np.nan_to_num(machine.run(values[order], targets[order]))
        errors.append(float(np.square(targets[order] - scores).sum(axis=1).mean()))
        accuracies.append(float(np.mean(np.array(classes)[machine.run(test_values).argmax(axis=1)] == test_labels)))
        if progress:
            progress(epoch, errors[-1], accuracies[-1])
        if epoch > 1 and abs(errors[-1] - errors[-2]) < tolerance:
            break
        order = random.permutation(rows)
    return Training(str(format), classes, tuple(errors), tuple(accuracies), len(test_values), machine, first)


def _numbers(examples: Examples) -> np.ndarray:
    if unfit := [*examples.categories, *np.flatnonzero(~np.isfinite(examples.values).all(axis=0))]:
        raise FxnnError(
            f"column {examples.names[unfit[0]]!r} has words or gaps, and the machine takes numbers. Replace them."
        )
    return examples.values

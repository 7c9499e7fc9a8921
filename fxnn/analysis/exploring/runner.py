"""Measures many configurations of one experiment: here, on an executor, or on Dask."""

import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from fxnn._support.diagnostics import note
from fxnn._support.errors import FxnnError, warn
from fxnn._support.extras import require
from fxnn.analysis.exploring.experiment import Experiment
from fxnn.analysis.results import Evaluation
from fxnn.config.scopes import Config

_T = TypeVar("_T")


class Runner:
    def __init__(self, experiment: Experiment, executor: Any) -> None:
        self._experiment, self._executor = experiment, executor
        self._as_completed: Any = as_completed
        self._failures: tuple[type[Exception], ...] = (BrokenExecutor,)
        if hasattr(executor, "scatter"):
            distributed = require("distributed", "dask", "Running on Dask")
            self._as_completed = distributed.as_completed
            self._failures = (distributed.KilledWorker, OSError)
            # As a task's result, it is sent once, and the scheduler can make it again if its workers die.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                self._shared = executor.submit(pickle.loads, pickle.dumps(experiment))
        else:
            self._shared = experiment

    def measure(self, configs: Sequence[Config]) -> Iterator[tuple[int, Evaluation]]:
        """Each configuration's index and result, as they finish."""
        return self.each(Experiment.measure, [(config,) for config in configs])

    def each(self, work: Callable[..., _T], arguments: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, _T]]:
        """As `measure`, for any function of the experiment and more arguments."""
        if self._executor is None:
            yield from enumerate(work(self._experiment, *each) for each in arguments)
            return
        submit = partial(self._executor.submit, _numbered, work, self._shared)
        futures = {submit(index, *each) for index, each in enumerate(arguments)}
        try:
            for future in self._as_completed(futures):
                yield future.result()
        except self._failures as error:
            raise FxnnError(f"the workers failed ({error}). Check their memory and logs, and run again.") from error
        finally:
            for future in futures:
                future.cancel()


def _numbered(work: Callable[..., _T], experiment: Experiment, index: int, *arguments: Any) -> tuple[int, _T]:
    return index, work(experiment, *arguments)


@contextmanager
def dask_client(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    distributed = require("distributed", "dask", "--scheduler")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FxnnError(
            f"no Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`."
        ) from error
    with client:
        if not client.nthreads():
            warn(note("no-workers", f"The scheduler at {address} has no workers yet, so fxnn waits for one."))
        yield client

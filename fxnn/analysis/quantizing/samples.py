"""Divides a request's samples, in one way for every command, so that what is exported is what was measured."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fxnn._support.diagnostics import Diagnostic, Option, doubt
from fxnn._support.errors import FxnnError
from fxnn.analysis.measuring.outliers import find_outliers, outlier_words
from fxnn.analysis.measuring.streams import as_it_runs
from fxnn.analysis.measuring.tasks import Task, task_of
from fxnn.analysis.quantizing.request import Request
from fxnn.analysis.quantizing.selection import chosen_samples
from fxnn.data.contract import InputContract
from fxnn.data.dataset import Dataset
from fxnn.model.model import Model
from fxnn.model.patching import in_patches, takes_patches
from fxnn.model.settling import sized_for
from fxnn.quantizer.calibrating.statistics.samples import most_samples
from fxnn.quantizer.quantize import input_ranges, output_kind

_LEAST_TO_DIVIDE = 200  # Fewer serve whole both to calibrate and to test, which evaluation reports.
_MOST_FRAMES = 64  # From which patches are cut.
_MOST_FEATURE_VALUES = 1 << 24  # So many of the inputs' ends are held while the samples are chosen.


class Samples(NamedTuple):
    contract: InputContract
    calibrating: Dataset | None = None
    testing: Dataset | None = None  # If none are given to test on, the calibrating ones with their labels.
    diagnostics: tuple[Diagnostic, ...] = ()


def samples_of(request: Request, calibrates: bool = True) -> Samples:
    """A network that needs no calibration is tested on all of the data."""
    model = request.model
    data = request.data.under(request.contract) if request.data is not None else None
    contract = request.contract if data is None else data.contract
    given = request.calibration.under(contract) if request.calibration is not None else None
    contract = (contract if given is None or data is not None else given.contract).completed_by(request.contract)
    data, given = (each and as_it_runs(model, each, request.is_stream) for each in (data, given))
    source = data if given is None else given
    if source is None or (data is not None and not calibrates):
        return Samples(contract, testing=data)
    if not len(source):
        raise FxnnError(f"{source.source} has no samples to calibrate on. Give some, or no data at all.")
    is_divided = given is None and len(source) >= _LEAST_TO_DIVIDE
    model = sized_for(model, source)
    most = _MOST_FRAMES if takes_patches(model) else most_samples(model)
    count = min(most, len(source) // 4 if is_divided else len(source))
    # Finding the task may take a run of the float model, and serves only to choose among samples or to check labels.
    is_moot = count == len(source) and source.labels is None and not source.contract.classes
    task, usable = (Task(), source) if is_moot else usable_task(model, source, output_kind(model, request.config))
    rows, diagnostics = _calibrating_rows(
        replace(request, model=model), usable, count, task if given is None else replace(task, targets=None)
    )
    if is_divided:
        data = source.take(np.setdiff1d(np.arange(len(source)), rows))
    # Samples that are given only to calibrate serve alike with labels and without.
    calibrating = (usable if given is None else replace(usable, labels=None)).take(rows)
    calibrating = in_patches(model, calibrating, request.seed)
    return Samples(
        contract, calibrating if calibrates else None, source.take(rows) if data is None else data, diagnostics
    )


def usable_task(model: Model, data: Dataset, output: str) -> tuple[Task, Dataset]:
    """That of the first output. Labels that do not fit the model are dropped here, and the check says why."""
    try:
        tasks = [task_of(model, data, index, output) for index in range(len(model.outputs))]
        return tasks[0], data
    except FxnnError:
        return task_of(model, data.unlabelled, 0, output), data.unlabelled


def _calibrating_rows(
    request: Request, data: Dataset, count: int, task: Task
) -> tuple[np.ndarray, tuple[Diagnostic, ...]]:
    model = request.model
    features = sum(shape[-1] for shape in data.shapes)
    pool = data.random_order(request.seed)[: max(_MOST_FEATURE_VALUES // features, count)]
    is_outlier = find_outliers(model, data.take(pool), input_ranges(model, request.config))
    usual = pool[~is_outlier]
    rows = np.sort(usual[chosen_samples(model, data.take(usual), count, task)])
    if not is_outlier.any():
        return rows, ()
    cause = (
        f"{outlier_words(data.take(pool), is_outlier)}. Calibration leaves them out, and the network clips such values."
    )
    remedy = "If they stand for missing readings, replace them; if the network must hold them, give an {} that does."
    return rows, (doubt("outliers", cause, remedy, Option("input_range"), file=data.source),)

"""Measures a network that is about to be handed over, and gives it a verdict."""

from dataclasses import replace
from typing import NamedTuple

from fxnn._support.diagnostics import DOUBT, RUIN, Diagnostic, Option, note
from fxnn._support.errors import FxnnError, warn
from fxnn._support.progress import reporting
from fxnn.analysis.measuring.evaluation import Evaluator, Floats
from fxnn.analysis.measuring.judgement import POOR_ERROR, RUINOUS_ERROR
from fxnn.analysis.measuring.metrics import Metric
from fxnn.analysis.measuring.reliability import FLOAT_FAILS
from fxnn.analysis.quantizing.request import Request
from fxnn.analysis.quantizing.scaling import wrong_scale
from fxnn.analysis.quantizing.yardstick import Yardstick
from fxnn.analysis.results import Evaluation, doubts_of
from fxnn.data.dataset import Dataset
from fxnn.network.quantized import QuantizedNetwork
from fxnn.network.verdict import Verdict


class Checked(NamedTuple):
    network: QuantizedNetwork
    check: Evaluation | None = None


@reporting("Checking")
def checked(
    network: QuantizedNetwork, data: Dataset | None, request: Request, may_overflow: bool = True, floats: Floats = None
) -> Checked:
    """Without data, the verdict that the network has stands. Looking inside takes time, so it needs a reason."""
    verdict, result = network.verdict, None
    if data:
        evaluator = _evaluator(network, data, request.metric, floats)
        result = None if may_overflow else evaluator.measure(network, request.threads)
        if not result or doubts_of(result) or evaluator.shortfall(result):
            result = evaluator.examine(network, request.threads)
        verdict = verdict_on(network, result, evaluator)
    return Checked(replace(network, verdict=verdict.given(request.max_loss, network.verdict.max_loss)), result)


def _evaluator(network: QuantizedNetwork, data: Dataset, metric: Metric | None, floats: Floats) -> Evaluator:
    """Labels that cannot be used leave the float model to compare with."""
    if metric:
        return Evaluator.of(network, data, metric, floats)
    if data.labels or data.contract.classes:
        try:
            return Evaluator.of(network, data, floats=floats)
        except FxnnError as error:
            warn(note("unusable-labels", f"the labels cannot be used: {error}"))
    return Evaluator.of(network, data.unlabelled, floats=floats)


def verdict_on(network: QuantizedNetwork, result: Evaluation, evaluator: Evaluator) -> Verdict:
    findings = doubts_of(result)
    loss = 0 if network.is_tflites_own else round((result.without_outliers or result).worst_loss, 3)
    fails = any(finding.code == FLOAT_FAILS for finding in findings)
    if (
        fails
        and not network.model.is_quantized
        and (found := wrong_scale(network.model, evaluator.data, evaluator.tasks[0]))
    ):
        return Verdict((*findings, found[0]), max(loss, found[1]))
    return Verdict(findings, loss)


def synthetic_verdict(network: QuantizedNetwork, probes: list[Dataset]) -> Verdict:
    """Their classes mean little, so the outputs themselves are held against the float model's."""
    share = round(100 * max(Yardstick(network, each).relative_error(network) for each in probes), 3)
    if share <= POOR_ERROR:
        return Verdict(loss=share)
    cause = f"on synthetic inputs within the range, the network is off by {share:.0f}% of the float model's deviation."
    remedy = "Give real samples with {}, or use more bits."
    severity = RUIN if share > RUINOUS_ERROR else DOUBT
    return Verdict((Diagnostic("synthetic-loss", severity, cause, remedy, (Option("data"),)),), share)

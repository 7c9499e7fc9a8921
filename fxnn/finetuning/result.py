"""A fine-tuned network, with what was measured of it."""

from typing import Any

from fxnn._support.diagnostics import Diagnostic
from fxnn._support.errors import FxnnError
from fxnn._support.tables import as_html
from fxnn.analysis.results import Evaluation, Tries, dataframe_of, figure_lines, row_of
from fxnn.model.model import Model
from fxnn.network.network import Network, unwrapped
from fxnn.network.quantized import QuantizedNetwork, as_quantized


class FineTuned(Network):
    """The `Network` that `finetune` returns, with its results. A .fxnn file keeps only the network.

    Attributes:
        evaluation: The emulator's result on samples that took no part in the training.
        before: The result of the network that it started from, on the same samples. After training for LUTs, both have
            the `hardware` that `generate` would write.
        front: After training for LUTs, the Pareto front: every network that is more accurate than all smaller ones,
            from the smallest up. Each is a `FineTuned` too.
    """

    def __init__(
        self,
        network: QuantizedNetwork,
        evaluation: Evaluation,
        before: Evaluation,
        front: tuple["FineTuned", ...] = (),
        remarks: tuple[Diagnostic, ...] = (),
    ) -> None:
        super().__init__(network)
        self.evaluation, self.before, self.front = evaluation, before, front
        self._remarks = remarks

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """Returns the warnings of the network, and then those of this run of fine-tuning."""
        return super().diagnostics + self._remarks

    def _with_model(self, model: Model) -> "FineTuned":
        """For the size that it had before it trained on patches."""
        front = tuple(each._with_model(model) for each in self.front)
        network = as_quantized(unwrapped(self)).with_model(model)
        return FineTuned(network, self.evaluation, self.before, front, self._remarks)

    def _repr_html_(self) -> str:
        lines = [f"{when}: {' '.join(figure_lines(each))}" for when, each in self._stages().items()]
        return "\n".join([super()._repr_html_(), as_html(lines)])

    def _stages(self) -> dict[str, Evaluation]:
        return {"Before": self.before, "After": self.evaluation}

    def to_dataframe(self) -> Any:
        """Returns a pandas DataFrame whose `stage` is "before", "after" or, for each network of that, "front"."""
        stages = [*self._stages().items(), *(("front", each.evaluation) for each in self.front)]
        return dataframe_of([{"stage": stage.lower()} | row_of(result) for stage, result in stages])

    def plot(self, axes: Any = None) -> Any:
        """Draws the `front` of accuracy against LUTs, on Matplotlib `axes` or on new ones, and returns the axes."""
        from fxnn.analysis.reports import plots

        if not self.front:
            raise FxnnError("only training for the least logic has a front to plot. Give objective='luts'.")
        tries = Tries([each.evaluation for each in self.front], self.evaluation, "luts")
        axes = plots.size_against_accuracy(axes or plots.axes_to_show(), self.model.name, tries)
        axes.set_xscale("log")
        return axes

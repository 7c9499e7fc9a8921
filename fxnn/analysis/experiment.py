"""One model, its data and its calibration, on which many configurations are tried."""

from dataclasses import dataclass
from typing import Any

from fxnn.analysis.evaluation import Evaluation, Evaluator
from fxnn.data.dataset import Dataset
from fxnn.network.model import Model
from fxnn.quantizer.calibration import Calibration
from fxnn.quantizer.config import Config
from fxnn.quantizer.network import Network
from fxnn.quantizer.quantize import build_network, calibrate_for, output_kind


@dataclass(frozen=True, eq=False)
class Experiment:
    model: Model
    calibration: Calibration
    evaluator: Evaluator
    threads: int | None

    @classmethod
    def of(
        cls,
        model: Model,
        config: Config,
        calibrating: Dataset,
        testing: Dataset,
        seed: int,
        threads: int | None,
    ) -> "Experiment":
        evaluator = Evaluator(model, testing, output_kind(model, config))
        return cls(model, calibrate_for(model, config, calibrating, seed), evaluator, threads)

    def network(self, config: Config) -> Network:
        return build_network(self.model, config, self.calibration)

    def measure(self, config: Config) -> Evaluation:
        return self.evaluator.measure(self.network(config), self.threads)


def divide(model: Model, x: Any, y: Any, calibration: Any, seed: int) -> tuple[Dataset, Dataset]:
    """The samples to calibrate on, and those to test on."""
    data = Dataset.of(x, model.input_shapes, y, len(model.outputs))
    return (
        data.calibration_and_test(seed) if calibration is None else (Dataset.of(calibration, model.input_shapes), data)
    )

"""What the user asks for. The command parses its options into this, and the library its arguments."""

import math
from dataclasses import dataclass

from fxnn._support.errors import FxnnError
from fxnn.analysis.measuring.metrics import Metric
from fxnn.config.scopes import Config
from fxnn.data.contract import InputContract
from fxnn.data.dataset import Dataset
from fxnn.model.model import Model
from fxnn.network.quantized import QuantizedNetwork
from fxnn.quantizer.quantize import settings_of


@dataclass(frozen=True, eq=False)
class Request:
    model: Model
    config: Config
    data: Dataset | None = None  # To test on. Without `calibration`, some of it is set aside for that.
    calibration: Dataset | None = None
    contract: InputContract = InputContract()  # noqa: RUF009
    like: QuantizedNetwork | None = None
    is_stream: bool = False
    max_loss: float | None = None
    seed: int = 0
    threads: int | None = None
    metric: Metric | None = None

    def __post_init__(self) -> None:
        settings_of(self.config, self.model)  # It refuses wrong names before any long work.
        if self.max_loss is not None:
            check_max_loss(self.max_loss)


def check_max_loss(max_loss: object) -> None:
    if isinstance(max_loss, bool) or not isinstance(max_loss, int | float) or not 0 <= max_loss < math.inf:
        raise FxnnError(f"max_loss is a number of percentage points from 0 up, not {max_loss!r}.")

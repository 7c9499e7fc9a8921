"""How a network was made, so that a result in a paper can be made again."""

import json
from dataclasses import dataclass, field

import numpy as np

from fxnn._support.version import VERSION
from fxnn.config.scopes import Config, as_config
from fxnn.data.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Origin:
    settings: str  # The configuration with all arguments in it, as JSON.
    seed: int
    version: str
    calibration_indices: np.ndarray  # In the user's data.

    @classmethod
    def of(cls, config: Config, seed: int, calibrating: Dataset | None) -> "Origin":
        indices = np.zeros(0) if calibrating is None else (calibrating.cut_from or calibrating).row_numbers
        settings = json.dumps(config.to_dict(), default=str, sort_keys=True)
        return cls(settings, int(seed), VERSION, indices.astype(np.int64))

    @property
    def config(self) -> Config:
        return as_config(json.loads(self.settings))


@dataclass(frozen=True, eq=False)
class Tuning:
    """How a network was fine-tuned. Of the user's own training in PyTorch, none of this is known."""

    objective: str | None = None
    steps: int | None = None
    seed: int | None = None
    trained_on: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))  # Those samples' fingerprints.

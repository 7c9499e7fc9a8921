"""The finished points of a sweep, kept so that an interrupted one resumes."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import msgspec

from fxnn._support.errors import FxnnError
from fxnn._support.files import staged_file
from fxnn.analysis.exploring.experiment import Experiment
from fxnn.analysis.results import Evaluation
from fxnn.config.scopes import Config

_SIGNATURE = "fxnn_sweep_checkpoint"


class Checkpoint:
    """A cache: points from another model, data set, seed or release are ignored."""

    def __init__(self, path: Path, experiments: Iterable[Experiment]) -> None:
        self._path = path
        self._digest = " ".join(each.digest() for each in experiments)
        self._points: dict[str, Evaluation] = {}
        if not path.exists():
            return
        content = path.read_bytes() if path.is_file() else b""
        if _SIGNATURE.encode() not in content[:100]:
            raise FxnnError(f"{path}: it exists, and is not a sweep's checkpoint. Move it, or choose another place.")
        with suppress(ValueError, KeyError, TypeError, msgspec.ValidationError):
            document = json.loads(content)
            if document[_SIGNATURE] == self._digest:
                self._points = msgspec.convert(document["points"], dict[str, Evaluation])

    def get(self, seed: int, config: Config) -> Evaluation | None:
        return self._points.get(repr((seed, config)))

    def add(self, seed: int, config: Config, result: Evaluation) -> None:
        self._points[repr((seed, config))] = result
        points = {key: asdict(point) for key, point in self._points.items()}
        with staged_file(self._path) as temporary:
            temporary.write_text(json.dumps({_SIGNATURE: self._digest, "points": points}), encoding="utf-8")

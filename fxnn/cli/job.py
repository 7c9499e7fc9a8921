"""Turns the shared options into a model, data and a quantized network."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import click

from fxnn._support.errors import FxnnError
from fxnn.analysis.measuring.evaluation import Evaluator
from fxnn.analysis.results import Evaluation
from fxnn.cli.display import warn_of
from fxnn.config.levels import Config
from fxnn.data.dataset import Dataset
from fxnn.model.model import Model, settled_for
from fxnn.network.heads import with_output
from fxnn.network.integer import IntegerNetwork
from fxnn.network.network import Network, unwrapped
from fxnn.network.storage import NETWORK_FILE, is_network_file, load
from fxnn.quantizer.choosing.calibrating.samples import Calibration
from fxnn.quantizer.quantize import (
    as_configured,
    build_network,
    calibrate_for,
    input_ranges,
    needs_samples,
    network_like,
    output_kind,
    settings_of,
    with_arguments,
)
from fxnn.readers.loading import load_model
from fxnn.readers.samples import samples_for

_SETTINGS = (
    "bits",
    "weight_bits",
    "activation_bits",
    "precision",
    "method",
    "scaling",
    "output",
    "input_range",
)


class Job:
    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self.seed: int = options.get("seed", 0)
        self.threads: int | None = options.get("threads")
        self._settings = {key: options[key] for key in _SETTINGS if options.get(key) is not None}
        self._settings |= {"encoding": "raw"} if options.get("raw_input") else {}
        self._calibrations: dict[Hashable, Calibration] = {}

    @cached_property
    def saved(self) -> IntegerNetwork | None:
        path = Path(self._options["model"])
        if path.is_file() and path.suffix.lower() == ".json":
            from fxnn.learning.rules.rule_set import RuleSet, holds_rules  # It takes long to import.

            if holds_rules(path):
                return unwrapped(RuleSet.load(path).network(path.stem))
        return load(path) if path.is_file() and is_network_file(path) else None

    @cached_property
    def like(self) -> IntegerNetwork | None:
        """A design's folder stands for the network in it."""
        if not self._options.get("like"):
            return None
        path = Path(self._options["like"])
        return load(path / NETWORK_FILE if path.is_dir() else path)

    @cached_property
    def _file_model(self) -> Model:
        model, weights, outputs = (self._options.get(key) for key in ("model", "weights", "outputs"))
        if self.saved and outputs:
            raise FxnnError(f"{model}: --outputs cuts a model file, not a quantized network. Give the model's file.")
        return self.saved.model if self.saved else load_model(model, weights, outputs=outputs or ())

    @cached_property
    def model(self) -> Model:
        """As its file has it, for sequences of the data's length if the file leaves that open."""
        if not self._file_model.reread or "data" not in self._options:
            return self._file_model
        return settled_for(self._file_model, self.data or self.calibration_file)

    @cached_property
    def config(self) -> Config:
        config = with_arguments(self._options.get("config"), **self._settings)
        settings_of(config, self.model)
        return config

    @cached_property
    def data(self) -> Dataset | None:
        options = self._options
        if options["data"] is None and (options["labels"] or options["label_column"]):
            raise FxnnError("labels need samples. Give those with --data.")
        return None if options["data"] is None else self._read(options["data"], options["labels"])

    def required_data(self) -> Dataset:
        if self.data is None:
            raise FxnnError("there are no samples to measure on. Give some with --data FILE.")
        return self.data

    @cached_property
    def calibration_file(self) -> Dataset | None:
        return self._read(self._options["calibration"], None) if self._options["calibration"] else None

    @property
    def quantizes(self) -> bool:
        """A saved network is used as it is, unless options ask for another."""
        settings = self._settings.keys() - ({"encoding"} if self.saved and self.saved.takes_raw_input else set())
        if self.saved and self._settings.get("output") in (self.saved.output, "logits", "class"):
            settings -= {"output"}
        return not self.saved or bool(settings or self._options["config"] or self._options["calibration"] or self.like)

    @cached_property
    def calibration_and_test(self) -> tuple[Dataset | None, Dataset | None]:
        """Every command divides the data alike, so that what is exported is what was measured."""
        if not needs_samples(as_configured(self.model, self.config, bool(self.like))[0], self.config):
            return None, self.data
        return self._divided

    @cached_property
    def _divided(self) -> tuple[Dataset | None, Dataset | None]:
        if self.data is None or self.calibration_file is not None:
            return self.calibration_file, self.data
        return self.data.calibration_and_test(self.seed)

    def experiment_arguments(self) -> dict[str, Any]:
        """What a sweep or a search takes from the shared options."""
        arguments = {"model": self.model, "config": self.config, "x": self.required_data()}
        return arguments | {"calibration": self.calibration_file, "seed": self.seed, "threads": self.threads}

    def quantized(self, config: Config) -> IntegerNetwork:
        if self._divided[0] is None and self._given_scaling not in (None, (1, 0)):
            raise FxnnError("--scale and --offset apply to samples. Give some with --data, or use --input-range.")
        model, remarks = as_configured(self.model, config)
        samples = self._divided[0] if needs_samples(model, config) else None
        key = model.is_quantized, output_kind(model, config), input_ranges(model, config)
        if samples is not None and key not in self._calibrations:
            self._calibrations[key] = calibrate_for(model, config, samples, self.seed)
        network = build_network(model, config, None if samples is None else self._calibrations[key])
        return self._with_scaling(replace(network, remarks=(*remarks, *network.remarks)))

    def _with_scaling(self, network: IntegerNetwork) -> IntegerNetwork:
        return replace(network, scale=self._scaling[0], offset=self._scaling[1])

    def _quantized_like(self, old: IntegerNetwork) -> IntegerNetwork:
        if old.takes_raw_input and not self._with_scaling(old).takes_raw_input:
            raise FxnnError(
                f"{self._options['like']}: it has --scale {old.scale:g} --offset {old.offset:g} folded in. "
                "Leave out those options."
            )
        model, remarks = as_configured(self.model, self.config, has_like=True)
        return replace(network_like(model, old, self.config, self._divided[0], self.seed), remarks=remarks)

    @property
    def _would_lose_formats(self) -> bool:
        """A model that came quantized carries its own."""
        return needs_samples(as_configured(self.model, self.config)[0], self.config)

    @cached_property
    def network(self) -> IntegerNetwork:
        if self.saved and self.quantizes and not self.like and self._would_lose_formats:
            problem = f"{self._options['model']}: these options quantize its float model anew, without its formats"
            if not (self.data or self.calibration_file or {"precision", "input_range"} & set(self._settings)):
                raise FxnnError(f"{problem}. Leave them out, or give --data and its other settings again.")
            warn_of([f"{problem}."])
        if self.like:
            network = self._quantized_like(self.like)
        elif self.saved and not self.quantizes:
            network = with_output(self.saved, self._settings.get("output", self.saved.output))
        else:
            network = self.quantized(self.config)
        warn_of(network.notes, network.remarks)
        return self._with_scaling(network)

    @property
    def users_network(self) -> Network:
        """For the functions that the library offers too."""
        return Network(self.network)

    def evaluation(self) -> Evaluation:
        """Of the network, on the samples that did not calibrate it."""
        data = self.required_data()
        return self._examined(self.calibration_and_test[1] or data if self.quantizes else data)

    def _examined(self, data: Dataset) -> Evaluation:
        return Evaluator(self.network.model, data, self.network.output).examine(self.network, self.threads)

    def check(self) -> Evaluation | None:
        """Measures a network that is about to be written. Data that cannot measure it is no reason to refuse."""
        if self.network.model.vote:  # Rules are not rounded, so they lose nothing.
            return None
        data = (self.calibration_and_test[1] if self.quantizes else self.data) or self.calibration_file
        for samples in [data, replace(data, labels=None, class_names=())] if data else []:
            try:
                result = self._examined(samples)
            except FxnnError as error:
                what = "the labels cannot be used" if samples.labels else "the network cannot be checked"
                warn_of([f"{what}: {error}"])
                continue
            warn_of(result.doubts)
            if self.like and result.doubts:
                warn_of((), ["--like keeps the earlier formats. To change one, leave it out, and build a new design."])
            return result
        return None

    @property
    def _given_scaling(self) -> tuple[float, float] | None:
        scale, offset = self._options["scale"], self._options["offset"]
        if (scale, offset) != (None, None) and self.saved and self.saved.model.vote:
            raise FxnnError("rules compare a table's own values. Leave out --scale and --offset.")
        return None if scale is None and offset is None else (1.0 if scale is None else scale, offset or 0.0)

    @property
    def _scaling(self) -> tuple[float, float]:
        """Either option replaces both of a saved network's."""
        earlier = self.saved or self.like
        return self._given_scaling or ((earlier.scale, earlier.offset) if earlier else (1.0, 0.0))

    def refuse_to_overwrite_inputs(self, path: str) -> None:
        for option in ("model", "weights", "data", "labels", "calibration", "like"):
            source = self._options.get(option)
            if source and Path(path).exists() and Path(source).exists() and Path(path).samefile(source):
                raise FxnnError(f"{path}: it is one of this command's inputs. Choose another name for the output.")

    def _read(self, source: str, labels: str | None) -> Dataset:
        options = self._options
        model = self.model if options["data"] not in (None, source) else self._file_model
        column = (
            options["label_column"]
            if source == options["data"] or Path(source).suffix == Path(options["data"] or source).suffix
            else None
        )
        if self._given_scaling is None and self._scaling != (1, 0):
            click.echo(
                "Using --scale {:g} --offset {:g}, as the network was made with.".format(*self._scaling), err=True
            )
        is_scaled = self._given_scaling is not None or self._scaling != (1, 0)
        data = samples_for(model, source, labels, column, self._scaling if is_scaled else None)
        return data.with_classes(options.get("classes"))

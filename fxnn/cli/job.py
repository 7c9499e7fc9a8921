"""Parses the shared options into a request, and hands a command what the pipeline makes of it."""

import math
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import click

from fxnn._support.diagnostics import RUIN, as_flag, doubt
from fxnn._support.errors import CheckError, FxnnError, located, warn
from fxnn.analysis.measuring.evaluation import Evaluator
from fxnn.analysis.measuring.metrics import metric_of
from fxnn.analysis.measuring.rules import measure_rules
from fxnn.analysis.quantizing.checking import checked
from fxnn.analysis.quantizing.pipeline import Pipeline
from fxnn.analysis.quantizing.request import Request
from fxnn.analysis.quantizing.samples import samples_of
from fxnn.analysis.results import Evaluation
from fxnn.config.arguments import with_arguments
from fxnn.config.scopes import Config, as_config
from fxnn.data.contract import InputContract
from fxnn.data.dataset import Dataset
from fxnn.model.model import Model
from fxnn.model.settling import settled_for
from fxnn.network.integer import IntegerNetwork
from fxnn.network.network import unwrapped
from fxnn.network.quantized import QuantizedNetwork, as_quantized
from fxnn.network.storage import NETWORK_FILE, check_name, is_network_file, load
from fxnn.quantizer.quantize import input_ranges, settings_of
from fxnn.readers.front_end import with_front_end
from fxnn.readers.loading import load_model
from fxnn.readers.samples import samples_for, stated_contract, table_for

_SETTINGS = (
    "bits",
    "weight_bits",
    "activation_bits",
    "precision",
    "method",
    "scaling",
    "output",
    "input_range",
    "raw_input",
    "pixel_bits",
)


class Job:
    """Each part is made when a command first asks for it."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self.seed: int = options.get("seed", 0)
        self.threads: int | None = options.get("threads")
        self._metric = metric_of(options.get("metric"))
        self._settings = {key: options[key] for key in _SETTINGS if options.get(key) is not None}

    @classmethod
    def for_design(cls, folder: str, options: dict[str, Any], other: str | None = None) -> "Job":
        """Its model is the network that a design was made from, or the file of an `other`."""
        return cls(options | {"model": other or str(Path(folder, NETWORK_FILE)), "weights": None})

    @cached_property
    def saved(self) -> IntegerNetwork | None:
        path = Path(self._options["model"])
        if path.is_file() and path.suffix.lower() == ".json":
            from fxnn.learning.rules.rule_set import RuleSet, holds_rules  # It takes long to import.

            if holds_rules(path):
                return unwrapped(RuleSet.load(path).network(path.stem))
        if not (path.is_file() and is_network_file(path)):
            return None
        network, shape = load(path), self._options.get("input_shape")
        with located(path):
            return as_quantized(network).with_input_shape(shape) if shape else network

    @cached_property
    def like(self) -> QuantizedNetwork | None:
        """A design's folder stands for the network in it."""
        if not self._options.get("like"):
            return None
        path = Path(self._options["like"])
        return as_quantized(load(path / NETWORK_FILE if path.is_dir() else path))

    @cached_property
    def _file_model(self) -> Model:
        model, weights, outputs = (self._options.get(key) for key in ("model", "weights", "outputs"))
        if self.saved and outputs:
            raise FxnnError(f"{model}: --outputs cuts a model file, not a quantized network. Give the model's file.")
        if self.saved:
            read = as_quantized(self.saved).model
        else:
            read = load_model(model, weights, outputs=outputs or (), input_shape=self._options.get("input_shape"))
        config = as_config(self._options.get("config"))
        if not config.front_end and self.like and self.like.origin and not self.saved:
            config = self.like.origin.config
        return with_front_end(read, config.front_end, config._source)

    @cached_property
    def model(self) -> Model:
        """As its file has it, for sequences of the data's length if the file leaves that open."""
        if not self._file_model.reread or "data" not in self._options:
            return self._file_model
        return settled_for(self._file_model, self.data or self.calibration_file)

    @cached_property
    def config(self) -> Config:
        config = with_arguments(self._options.get("config"), **self._settings)
        settings_of(config, self.model)  # It refuses wrong names before any long work.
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

    @cached_property
    def test_file(self) -> Dataset | None:
        options = self._options
        if options["test_labels"] and not options["test_data"]:
            raise FxnnError("--test-labels needs samples. Give those with --test-data.")
        return self._read(options["test_data"], options["test_labels"]) if options["test_data"] else None

    @property
    def quantizes(self) -> bool:
        """A saved network is used as it is, unless options ask for another."""
        if not self.saved or self.like or any(map(self._options.get, ("config", "calibration", "outputs"))):
            return True
        changes = set(self._settings)
        if self.saved.takes_raw_input:
            changes.discard("raw_input")
        origin = self.saved.origin if isinstance(self.saved, QuantizedNetwork) else None
        if origin and origin.config.model.get("pixel_bits") == self._settings.get("pixel_bits"):
            changes.discard("pixel_bits")
        if self._settings.get("output") in (self.saved.output, "logits", "class"):
            changes.discard("output")
        return bool(changes)

    def experiment_arguments(self) -> dict[str, Any]:
        """What a sweep or a search takes from the shared options."""
        arguments = {"model": self.model, "config": self.config, "x": self.required_data(), "metric": self._metric}
        return arguments | {"calibration": self.calibration_file, "seed": self.seed, "threads": self.threads}

    @cached_property
    def _request(self) -> Request:
        options = self._options
        if self._metric and self.data is None:
            raise FxnnError("--metric needs samples to measure on. Give some with --data.")
        has_samples = self.data is not None or self.calibration_file is not None
        if self.quantizes and not self.like and not has_samples and self._stated.scaling != (1, 0):
            raise FxnnError("--scale and --offset apply to samples. Give some with --data, or use --input-range.")
        return Request(
            self.model,
            self.config,
            self.data,
            self.calibration_file,
            self._contract,
            self.like,
            is_stream=bool(options.get("stream") or self._continues_a_stream),
            max_loss=options.get("max_loss"),
            seed=self.seed,
            threads=self.threads,
            metric=self._metric,
        )

    @property
    def _continues_a_stream(self) -> bool:
        carries_states = isinstance(self.saved, QuantizedNetwork) and self.saved.carries_states
        return carries_states and self.data is not None and self.data.is_recording

    @cached_property
    def _pipeline(self) -> Pipeline:
        pipeline = Pipeline(self._request)
        if self.saved and not self.like and pipeline.calibrates:
            lost = "its formats or its fine-tuning" if as_quantized(self.saved).tuning else "its formats"
            problem = f"these options requantize its float model, without {lost}"
            if not (self.data or self.calibration_file or {"precision", "input_range"} & set(self._settings)):
                remedy = "Leave them out, or give --data and its other settings again."
                raise FxnnError(f"{self._options['model']}: {problem}. {remedy}")
            warn(doubt("formats-dropped", f"{problem}.", file=self._options["model"]))
        return pipeline

    def preview(self, config: Config) -> QuantizedNetwork:
        """To show what a configuration does. With nothing better to go by, the inputs run from -1 to 1."""
        if not (self.data or self.calibration_file or self.model.is_quantized or all(input_ranges(self.model, config))):
            config = with_arguments(config, input_range="-1..1")
        return Pipeline(replace(self._request, config=config, like=None)).network

    @cached_property
    def network(self) -> QuantizedNetwork:
        """Before its check."""
        if self.saved and not self.quantizes:
            network = as_quantized(self.saved).with_output(self._settings.get("output", self.saved.output))
            network = replace(network, contract=self._contract)
        else:
            network = self._pipeline.network
        warn(*network.diagnostics)
        return network

    @property
    def _test_data(self) -> Dataset | None:
        return (self._pipeline.samples if self.quantizes else samples_of(self._request, calibrates=False)).testing

    def evaluation(self, weights_only: bool = False) -> Evaluation:
        """Of the network, on the samples that did not calibrate it."""
        data, network = self.required_data(), self.network
        evaluator = Evaluator.of(network, self._test_data or data, self._metric)
        return (
            evaluator.measure(network, weights_only=True) if weights_only else evaluator.examine(network, self.threads)
        )

    def checked(self) -> tuple[IntegerNetwork, Evaluation | None]:
        """For a command that writes the network. It stops here if the network is ruined."""
        if self.saved and self._contract.words and not self.quantizes and self._settings.get("output") != "logits":
            return self.saved, measure_rules(self.saved, self.data) if self.data else None
        request, network = self._request, self.network
        result = self._pipeline.result if self.quantizes else checked(network, self._test_data, request)
        verdict = result.network.verdict
        warn(*(each for each in verdict.diagnostics if each.severity != RUIN))
        if ruins := [each.text(as_flag) for each in verdict.diagnostics if each.severity == RUIN]:
            if self.like:
                ruins.append("--like keeps the earlier formats. To change one, leave it out, and build a new design.")
            accepting = f"Nothing was written. To accept it, give --max-loss {math.ceil(verdict.loss)}."
            raise CheckError(" ".join([*ruins, accepting]))
        return result

    @property
    def _stated(self) -> InputContract:
        options = self._options
        return stated_contract(options["scale"], options["offset"], options.get("classes"))

    @property
    def _contract(self) -> InputContract:
        earlier = self.saved or self.like
        return self._stated.completed_by(earlier.contract) if earlier else self._stated

    def check_network_destination(self, path: str, force: bool) -> None:
        check_name(path)
        if Path(path).is_file() and not is_network_file(Path(path)) and not force:
            raise FxnnError(f"{path}: it exists, and is not a .fxnn file. Choose another name, or use --force.")
        self.refuse_to_overwrite_inputs(path)

    def refuse_to_overwrite_inputs(self, path: str) -> None:
        for option in ("model", "weights", "data", "labels", "calibration", "like", "test_data", "test_labels"):
            source = self._options.get(option)
            if source and Path(path).exists() and Path(source).exists() and Path(path).samefile(source):
                raise FxnnError(f"{path}: it is one of this command's inputs. Choose another name for the output.")

    def _read(self, source: str, labels: str | None) -> Dataset:
        options = self._options
        if self._contract.words:
            return table_for(self._contract, source, labels, options["label_column"])
        model = self.model if options["data"] not in (None, source) else self._file_model
        is_like_the_data = Path(source).suffix == Path(options["data"] or source).suffix
        column = options["label_column"] if is_like_the_data else None
        if self._contract.scaling != self._stated.scaling:
            click.echo(f"Using {self._contract.scaling_flags}, as the network was made with.", err=True)
        data = self.data if options["data"] not in (None, source) else None
        if data is not None and data.contract.columns and data.contract.label_columns:
            column = None  # The names tell the columns apart, and this file may have no labels.
        return samples_for(model, source, labels, column, self._contract if data is None else data.contract)

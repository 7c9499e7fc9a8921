"""Small models, shared files and outside tools for the tests."""

import json
import shutil
import subprocess
import sysconfig
import warnings
from functools import cache
from pathlib import Path

import h5py
import numpy as np
import pytest
from click.testing import CliRunner

import fxnn
from fxnn.cli import commands
from fxnn.demo import DATA, MODEL

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = ROOT / "tests" / "samples"
SHARED = ROOT.parent / "shared"
DEMO = [MODEL, "--data", DATA, "--scale", "1/16"]


def shared(*parts):
    if not SHARED.is_dir():
        pytest.skip("needs the models and data in ../shared")
    return SHARED.joinpath(*parts)


def shared_names(group):
    """The models of one of the manifest's groups; plain float models have none."""
    entries = json.loads((SHARED / "manifest.json").read_text())["models"] if SHARED.is_dir() else []
    return [entry["name"] for entry in entries if entry.get("group") == group]


def shared_entry(name):
    return next(entry for entry in json.loads(shared("manifest.json").read_text())["models"] if entry["name"] == name)


def shared_path(name):
    return shared("models", name, shared_entry(name)["entry"])


@cache
def shared_model(name):
    """The model, its reference inputs, and its framework's outputs."""
    if name == "mlperf_kws_dscnn":
        pytest.importorskip("tensorflow")
    with warnings.catch_warnings(action="ignore", category=fxnn.FxnnWarning):
        model = fxnn.load_model(shared_path(name))
    reference = np.load(shared("models", name, "reference.npz"))
    return model, [reference["x"], reference["x_1"]] if "x_1" in reference else reference["x"], reference["y_float"]


def shared_data(name):
    entry = shared_entry(name)
    data = np.load(shared("data", entry["dataset"] + ".npz"))
    return (data["x"] * float(entry["scale"]) + entry["offset"]).astype(np.float32), data["y"]


@cache
def demo():
    data = np.load(DATA)
    return fxnn.load_model(MODEL), (data["x"] / 16).astype(np.float32), data["y"]


def quantize(*arguments, **options):
    with warnings.catch_warnings(action="ignore", category=fxnn.FxnnWarning):
        return fxnn.quantize(*arguments, **options)


def layer(kind, *weights, **config):
    return kind, [np.asarray(array, np.float32) for array in weights], config


def dense(kernel, bias=None, **config):
    weights = [kernel] if bias is None else [kernel, bias]
    return layer("Dense", *weights, units=np.shape(kernel)[1], use_bias=bias is not None, **config)


def save_h5(path, shape, *layers, version="2.15.0"):
    """A Sequential model, as Keras 2 saves one."""
    entries = [{"class_name": "InputLayer", "config": {"name": "input", "batch_input_shape": [None, *shape]}}]
    with h5py.File(path, "w") as file:
        root = file.create_group("model_weights")
        for index, (kind, weights, config) in enumerate(layers):
            entries.append({"class_name": kind, "config": {"name": f"layer{index}"} | config})
            # A name that HDF5 cannot hold is matched by its place in the order.
            name = entries[-1]["config"]["name"]
            group = root.create_group(name if name.isidentifier() else f"group{index}")
            group.attrs["weight_names"] = [f"w{number}" for number in range(len(weights))]
            group.update({f"w{number}": array for number, array in enumerate(weights)})
            root.attrs["layer_names"] = [*root.attrs.get("layer_names", []), group.name.split("/")[-1]]
        file.attrs["keras_version"] = version
        file.attrs["model_config"] = json.dumps(
            {"class_name": "Sequential", "config": {"name": "m", "layers": entries}}
        )
    return path


def model_of(folder, shape, *layers, **options):
    return fxnn.load_model(save_h5(folder / "model.h5", shape, *layers, **options))


def cli(*arguments, code=0):
    result = CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def cli_json(*arguments, code=0):
    return json.loads(cli(*arguments, "--json", code=code).stdout)


def need(*programs):
    for program in programs:
        if not (shutil.which(program) or shutil.which(program, path=sysconfig.get_path("scripts"))):
            pytest.skip(f"needs {program}")


def run_tool(folder, *command):
    if not str(command[0]).startswith("."):
        need(command[0])
    result = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def source_names(design):
    return (design / "files.txt").read_text().split()


def as_list(value):
    return value if isinstance(value, list) else [value]


def assert_same(left, right):
    for a, b in zip(as_list(left), as_list(right), strict=True):
        assert a.shape == b.shape
        assert a.tolist() == b.tolist()

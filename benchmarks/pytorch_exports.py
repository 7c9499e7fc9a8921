"""Exports everyday PyTorch models with both exporters, for a batch of one and an open batch, and loads them."""

import contextlib
import io
import logging
import tempfile
import warnings
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import torch
from common import chosen
from pytorch_models import MODELS

import fxnn


def export(model: torch.nn.Module, x: torch.Tensor, path: Path, dynamo: bool, is_open: bool) -> None:
    batch = {"dynamic_shapes": ({0: "batch"},)} if dynamo else {"input_names": ["x"], "dynamic_axes": {"x": {0: "n"}}}
    with contextlib.redirect_stdout(io.StringIO()):
        torch.onnx.export(
            model, (x[: 2 if is_open and dynamo else 1],), path, dynamo=dynamo, **(batch if is_open else {})
        )


def outcome(name: str, path: Path, dynamo: bool, is_open: bool) -> tuple[str, str]:
    torch.manual_seed(0)
    make, shape = MODELS[name]
    model, x = make().eval(), torch.randn(32, *shape)
    try:
        export(model, x, path, dynamo, is_open)
    except (torch.onnx.OnnxExporterError, torch.onnx.errors.SymbolicValueError) as error:
        return "not exported", str(error)[:100]
    try:
        ours = fxnn.load_model(path)
    except fxnn.FxnnError as error:
        return "refused", str(error)
    expected = model(x).detach().numpy().reshape(len(x), -1)
    results = ours.predict(x.numpy()), fxnn.quantize(ours, x.numpy(), 16).predict(x.numpy())
    errors = [np.abs(each.reshape(len(x), -1) - expected).max() / np.ptp(expected) for each in results]
    return "right" if errors[0] < 1e-4 and errors[1] < 0.02 else "wrong", f"{errors[0]:.0e}; {errors[1]:.0e} at 16 bits"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for case in product(chosen(MODELS), (False, True), (False, True)):
            verdict, detail = outcome(case[0], Path(folder, "model.onnx"), *case[1:])
            counts[verdict] += 1
            if verdict != "right":
                print(f"{case[0]} (dynamo {case[1]}, open batch {case[2]}): {verdict}: {detail}", flush=True)
    print(dict(counts))

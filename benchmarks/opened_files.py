"""Quantized and streaming files from the real converters, beside their own runtimes. Name some cases, or run all.

The seeded models are those of the tests, and more of them.
"""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from common import SHARED, chosen

import fxnn
from fxnn.data.dataset import Dataset
from fxnn.hardware.targets.target import Target
from fxnn.quantizer.importing.deciding import undefined_layer
from fxnn.vhdl_gen.tools.verification import verify

HELPERS = Path(__file__).resolve().parents[1] / "tests" / "helpers"
sys.path.append(str(HELPERS))
import random_streams  # noqa: E402
import random_tflite as lite  # noqa: E402

SEEDS = range(30)
FILES = SHARED / "cases" / "files"
CALLS, WAKE_WORD_OUTPUT, WAKE_WORD_LOGIT = 1000, 69, 67
TFLITE: dict[str, Callable[[int], bytes]] = {
    "newer": lambda seed: lite.converted(lite.random_keras(seed, has_newer=True), seed),
    "16-bits": lambda seed: lite.converted(lite.random_keras(seed), seed, "int16"),
    "unrolled": lambda seed: lite.converted(lite.random_unrolled(seed), seed),
    "streams": lambda seed: random_streams.random_stream(seed)[0],
}


def _summary(errors: list[np.ndarray], runtime: str) -> str:
    differing, total = sum(map(np.count_nonzero, errors)), sum(each.size for each in errors)
    models, most = sum(each.any() for each in errors), max(np.abs(each).max() for each in errors)
    return f"{differing} of {total:,} differ from {runtime}'s, in {models} of {len(errors)} files, by {most:g}"


def tflite_case(kind: str) -> str:
    errors = []
    with tempfile.TemporaryDirectory() as folder:
        for seed in SEEDS:
            content = TFLITE[kind](seed)
            model = fxnn.load_model(lite.saved(Path(folder), content))
            if undefined_layer(model):  # The converter left a state in float, so the file defines no codes for it.
                continue
            network = fxnn.quantize(model)
            shape, call = network.model.input_shapes[0], network.model.call_steps
            codes = lite.random_codes((call, *shape[1:]) if call else shape, seed, 64, "i2" if "16" in kind else "i1")
            ours = network.stream().run(codes.reshape(-1, *shape[1:])) if call else network.run(codes)
            errors.append(ours - np.int64(lite.micro_results(content, codes, is_stream=bool(call))))
    return _summary(errors, "tflite-micro")


def _onnx_errors(path: Path, x: np.ndarray) -> np.ndarray:
    """In codes of the output."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session, network = onnxruntime.InferenceSession(path, options), fxnn.quantize(path)
    expected = np.concatenate([session.run(None, {session.get_inputs()[0].name: sample[None]})[0] for sample in x])
    return np.rint((network.predict(x) - expected) / np.diff(np.unique(expected)).min())


def pytorch_case() -> str:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, str(HELPERS / "quantized_torch.py"), folder, str(SEEDS[0]), str(SEEDS[-1])]
        subprocess.run(command, check=True, capture_output=True)
        lines = []
        for kind in ("converted", "attention"):
            paths = [Path(folder, f"{kind}-{seed}.onnx") for seed in SEEDS]
            errors = [_onnx_errors(path, np.load(path.with_suffix(".npy"))) for path in paths]
            lines.append(f"\n  {kind}: {_summary(errors, 'onnxruntime')}")
    return "".join(lines)


def brevitas_case() -> str:
    import torch
    from brevitas import nn as quantized
    from brevitas.export import export_onnx_qcdq
    from brevitas.quant import Int8ActPerTensorFloat, Int32Bias

    errors = []
    for seed in SEEDS:
        torch.manual_seed(seed)
        bits, x = 2 + seed % 7, torch.randn(64, 2, 8, 8)
        weights = {
            "weight_bit_width": bits,
            "weight_scaling_per_output_channel": bool(seed % 2),
            "bias_quant": Int32Bias,
        }
        module = torch.nn.Sequential(
            quantized.QuantIdentity(bit_width=max(bits, 4), return_quant_tensor=True),
            quantized.QuantConv2d(2, 6, 3, **weights),
            quantized.QuantReLU(bit_width=bits, return_quant_tensor=True),
            torch.nn.MaxPool2d(2),
            torch.nn.Flatten(),
            quantized.QuantLinear(54, 8, output_quant=Int8ActPerTensorFloat, **weights),
        )
        module(x)  # In training, this sets the activations' scales.
        with tempfile.TemporaryDirectory() as folder:
            export_onnx_qcdq(module.eval(), x[:1], export_path=f"{folder}/model.onnx", dynamo=False)
            errors.append(_onnx_errors(Path(folder, "model.onnx"), x.numpy()))
    return _summary(errors, "onnxruntime")


def wake_word_case(architecture: str) -> str:
    """Noise leaves its output at zero, so the logit before that is made an output too."""
    whole, codes = (FILES / "wake_word_with_state.tflite").read_bytes(), random_streams.wake_word_codes(CALLS)
    tensors = WAKE_WORD_OUTPUT, WAKE_WORD_LOGIT
    expected = [lite.micro_results(random_streams.with_outputs(whole, each), codes, is_stream=True) for each in tensors]
    with tempfile.TemporaryDirectory() as folder:
        network = fxnn.quantize(lite.saved(Path(folder), random_streams.with_outputs(whole, *tensors)))
        emulated = network.stream().run(codes.reshape(-1, codes.shape[-1]))
        figures = fxnn.generate(network, Path(folder, "rtl"), architecture=architecture, part="lfe5u-25f")
        shape = network.model.input_shapes[0]
        frames = np.resize(codes, (-(-codes.size // np.prod(shape)), *shape))
        grid = network.model.layers[1].quantizer
        data = Dataset.of((frames - np.float64(grid.zero_point)) * grid.scale, [shape])
        proof = verify(Path(folder, "rtl"), CALLS, data, "verilator")
    assert figures
    return (
        f"{np.count_nonzero(np.not_equal(emulated, expected))} codes of {CALLS:,} calls differ from micro's, with "
        f"{len(np.unique(expected[1]))} different logits; {proof.mismatches} of {proof.samples:,} calls differ in "
        f"simulation; {proof.interval_cycles:,} cycles a call; fits: {figures.fits}"
    )


def hgq_tagger_case() -> str:
    """alkaid reads the file itself, and gets as many stages as our design has cycles."""
    import peer
    from hgq_in_alkaid import hgq_logic
    from parallel import ours

    network, logic, target = fxnn.quantize(FILES / "hgq2_jets.keras"), hgq_logic(FILES / "hgq2_jets.keras"), Target.of()
    x = np.random.default_rng(0).integers(-160, 160, (1000, 16)) / 64
    if not np.array_equal(logic.predict(x), network.predict(x)):
        raise RuntimeError("alkaid's logic differs from the emulator")
    figures, own = ours(network, target)
    other = peer.synthesized(logic, figures.latency_cycles, target)
    return f"{figures.latency_cycles} cycles; LUTs {own.lut:,} / {other.lut:,}; flip-flops {own.ff:,} / {other.ff:,}"


CASES: dict[str, Callable[[], str]] = {
    **{f"tflite-{kind}": partial(tflite_case, kind) for kind in TFLITE},
    "pytorch": pytorch_case,
    "brevitas": brevitas_case,
    **{f"wake-word-{architecture}": partial(wake_word_case, architecture) for architecture in ("dataflow", "npu")},
    "hgq-tagger": hgq_tagger_case,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for label in chosen(CASES):
        print(f"{label}: {CASES[label]()}", flush=True)

"""The engine beside onnxruntime: `models`, `threads` and `encoding`; and its `kernels` against their peak.

Unless said: one thread, float32 in and scores out, as the median and range of five runs that take turns.
FXNN_CPU_PATH chooses another of this processor's paths.
"""

import logging
import math
import os
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from common import SHARED, chosen, load, rounds_of, spread
from onnxruntime import quantization
from to_onnx import to_onnx

import fxnn
from fxnn.formats.cpu import current_path
from fxnn.formats.fixed import ROUNDINGS

# With the batch sizes that onnxruntime may choose from, and the samples of one run.
MODELS = {
    "fashion_mlp": ((64, 256, 1000), 10_000),
    "fashion_cnn": ((16, 64, 256), 10_000),
    "mlperf_resnet8": ((1, 8, 64), 256),
    "mlperf_kws_dscnn": ((1, 8, 64), 500),
}
SETTINGS = {bits: {"bits": bits} for bits in (4, 8, 16, 24, 32)}
SETTINGS["lv20"] = {"config": {"model": {"weights": "lv20", "bias": "sv24"}}}
Job = Callable[[], object]


class _Batches(quantization.CalibrationDataReader):
    def __init__(self, name: str, x: np.ndarray) -> None:
        self._feeds = iter([{name: x}])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def onnx_files(name: str, x: np.ndarray, folder: Path) -> list[Path]:
    """In float32, and then in onnxruntime's own int8, in both of its forms."""
    given, plain = SHARED / "models" / name / "logits.onnx", folder / "float.onnx"
    plain.write_bytes(given.read_bytes() if name.startswith("fashion") else to_onnx(load(name)[0]))
    source = onnx.load(plain).graph.input[0]
    x = x[:250].reshape(-1, *(size.dim_value for size in source.type.tensor_type.shape.dim[1:]))
    files, prepared = [plain], folder / "prepared.onnx"
    quantization.quant_pre_process(plain, prepared, skip_symbolic_shape=True)
    for form in quantization.QuantFormat:
        files.append(folder / f"{form}.onnx")
        options = {"quant_format": form, "activation_type": quantization.QuantType.QUInt8}
        quantization.quantize_static(prepared, files[-1], _Batches(source.name, x), **options)
    return files


def onnx_jobs(file: Path, x: np.ndarray, sizes: tuple[int, ...], classes: np.ndarray) -> list[Job]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    (source,) = session.get_inputs()
    x = x.reshape(len(x), *source.shape[1:])
    assert np.mean(session.run(None, {source.name: x[: len(classes)]})[0].argmax(axis=1) == classes) > 0.8

    def in_batches(size: int) -> None:
        for start in range(0, len(x), size):
            session.run(None, {source.name: x[start : start + size]})

    return [partial(in_batches, size) for size in sizes]


def models() -> None:
    for name, (sizes, count) in MODELS.items():
        model, x, _ = load(name)
        x, labels = x[:count], list(SETTINGS)[: None if name.startswith("fashion") else 3]
        jobs: list[Job] = [partial(fxnn.quantize(model, x[:250], **SETTINGS[k]).predict, x, threads=1) for k in labels]
        with tempfile.TemporaryDirectory() as folder:
            for file in onnx_files(name, x, Path(folder)):
                jobs += onnx_jobs(file, x, sizes, model.predict(x[:100]).argmax(axis=1))
        ours, floats, ints = np.split(len(x) / rounds_of(jobs), [len(labels), len(labels) + len(sizes)], axis=1)
        floats, ints = floats.max(axis=1), ints.max(axis=1)
        print(f"{name}: onnxruntime float32 {spread(floats, ',.0f')}, int8 {spread(ints, ',.0f')}")
        for label, rates in zip(labels, ours.T):
            ratios = f"{spread(rates / floats, '.2f')} of float32, {spread(rates / ints, '.2f')} of int8"
            print(f"  {label}: {spread(rates, ',.0f')}; {ratios}", flush=True)


def threads() -> None:
    for name, (_, count) in MODELS.items():
        model, x, _ = load(name)
        network = fxnn.quantize(model, x[:250], 8)
        x = np.concatenate([x[:count]] * 8)  # Starting a thread should not count.
        one, two = rounds_of([partial(network.predict, x, threads=n) for n in (1, 2)]).T
        print(f"{name}, two threads against one: {spread(one / two, '.2f')}")


def encoding() -> None:
    x = np.random.default_rng(0).normal(0, 8, 10_000_000).astype(np.float32)
    copying, *ours = rounds_of(
        [x.copy, *(partial(fxnn.Fixed(16, 10, rounding=rule).encode, x) for rule in ROUNDINGS)]
    ).T
    for rule, seconds in zip(ROUNDINGS, ours):
        print(f"encode to s16/10:{rule} against np.copy: {spread(copying / seconds, '.2f')}")


def peaks() -> dict[str, float]:
    """The most products a second that this path's instructions make."""
    path, here = current_path().name, Path(__file__).parent
    vectors = path.title().replace("_", "")
    with tempfile.TemporaryDirectory() as folder:
        names = f'-DFXNN_PATH_FILE="vectors/{path}.cpp"', f"-DFXNN_VECTORS={vectors}"
        flags = "-std=c++20", "-O3", "-march=native", f"-I{here.parent / 'cpp'}", *names
        plain = os.environ | {"LD_PRELOAD": ""}  # The compiler would take only_avx2's signals for its own faults.
        subprocess.run(["g++", *flags, here / "peak.cpp", "-o", f"{folder}/peak"], check=True, env=plain)
        words = subprocess.run(f"{folder}/peak", check=True, capture_output=True, text=True).stdout.split()
    return {name: 1e9 * float(rate) for name, rate in zip(words[::2], words[1::2])}


def kernels() -> None:
    """Twelve equal layers in a row, so that input and output hardly count. Requantizing and padding do."""
    import keras

    layers = {
        "Dense, 256": ((256,), partial(keras.layers.Dense, 256)),
        "3 × 3, 64 channels": ((8, 8, 64), partial(keras.layers.Conv2D, 64, 3, padding="same")),
        "3 × 3, 16 channels": ((32, 32, 16), partial(keras.layers.Conv2D, 16, 3, padding="same")),
        "1 × 1, 64 channels": ((16, 16, 64), partial(keras.layers.Conv2D, 64, 1)),
        "Depthwise 3 × 3, 64 channels": ((16, 16, 64), partial(keras.layers.DepthwiseConv2D, 3, padding="same")),
    }
    peak = peaks()
    print("peaks, in billions of products a second:", {name: round(rate / 1e9) for name, rate in peak.items()})
    for name, (shape, layer) in layers.items():
        keras.utils.set_random_seed(0)
        stack = keras.Sequential([keras.Input(shape), *(layer(activation="relu") for _ in range(12))])
        x = np.random.default_rng(0).random((2_000_000 // math.prod(shape), *shape), np.float32)
        kernel = stack.layers[0].get_weights()[0]
        products = 12 * len(x) * math.prod(shape[:-1]) * kernel.size
        networks = [fxnn.quantize(fxnn.load_model(stack), x[:100], bits=bits) for bits in (4, 8, 16)]
        rates = products / rounds_of([partial(network.predict, x, threads=1) for network in networks])
        for bits, rate in zip((4, 8, 16), rates.T):
            most = peak["words"] if bits == 16 else max(peak.values())
            print(f"{name}, {bits} bits: {np.median(rate) / 1e9:.0f} billion; {spread(rate / most, '.0%')}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", fxnn.FxnnWarning)
    logging.disable(logging.WARNING)
    print("path:", current_path().name)
    CASES = {"models": models, "threads": threads, "encoding": encoding, "kernels": kernels}
    for case in chosen(CASES):
        CASES[case]()

"""Times fxnn beside onnxruntime, hls4ml, APyTypes and fxpmath, and prints ratios. Name some parts, or run all.

The peers come from `pip install '.[benchmark]'`. Unless said: one thread, float32 in, scores out.
"""

import contextlib
import io
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from common import SHARED, best_times, load, model_path
from to_onnx import to_onnx

import fxnn
from fxnn.formats.fixed import ROUNDINGS

FASHION = ("fashion_mlp", "fashion_cnn")
SHIFT_ADD = {"config": {"model": {"weights": "lv20", "bias": "sv24"}}}


def onnx_jobs(name: str, x: np.ndarray, sizes: tuple[int, ...]) -> list[Callable[[], object]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    model = load(name)[0]
    session = onnxruntime.InferenceSession(
        SHARED / "models" / name / "logits.onnx" if name in FASHION else to_onnx(model), options
    )
    (source,) = session.get_inputs()
    batch = x.reshape(len(x), *source.shape[1:])
    (scores,) = session.run(None, {source.name: batch[:64]})
    assert np.array_equal(scores.argmax(axis=1), model.predict(x[:64]).argmax(axis=1))

    def in_batches(size: int) -> None:
        for start in range(0, len(x), size):
            session.run(None, {source.name: batch[start : start + size]})

    return [partial(in_batches, size) for size in sizes]


def inference() -> None:
    """onnxruntime gets its best batch size."""
    widths = {f"{bits} bits": {"bits": bits} for bits in (8, 16, 24, 32)} | {"lv20": SHIFT_ADD}
    for name in (*FASHION, "mlperf_resnet8", "mlperf_kws_dscnn"):
        model, x, _ = load(name)
        chosen, x = (widths, x) if name in FASHION else ({"8 bits": {}}, x[:500])
        networks = {label: fxnn.quantize(model, x[:250], **options) for label, options in chosen.items()}
        ours = [partial(network.predict, x, threads=1) for network in networks.values()]
        times = best_times(*ours, *onnx_jobs(name, x, (64, 256, 1000) if name in FASHION else (1, 8, 64)), rounds=5)
        theirs = min(times[len(ours) :])
        print(f"{name}: onnxruntime float32 {len(x) / theirs:,.0f}/s")
        for label, seconds in zip(networks, times):
            print(f"  {label}: {len(x) / seconds:,.0f}/s, {theirs / seconds:.2f}×")


def threads_and_single_samples() -> None:
    model, x, _ = load("fashion_cnn")
    network = fxnn.quantize(model, x[:250])
    one, two = best_times(*(partial(network.predict, x, threads=threads) for threads in (1, 2)), rounds=15)
    print(f"fashion_cnn, two threads against one: {one / two:.2f}×")
    ours, theirs = best_times(
        lambda: [network.predict(x[i : i + 1]) for i in range(500)], *onnx_jobs("fashion_cnn", x[:500], (1,))
    )
    print(f"fashion_cnn, one sample a call: {2000 * ours:.0f} µs, onnxruntime {2000 * theirs:.0f} µs")


def encoding() -> None:
    import fxpmath

    x = np.random.default_rng(0).normal(0, 8, 10_000_000).astype(np.float32)
    copying, *ours = best_times(x.copy, *(partial(fxnn.Fixed(16, 10, rounding=rule).encode, x) for rule in ROUNDINGS))
    print(f"encode to s16/10 against np.copy: {', '.join(f'{r} {copying / t:.2f}×' for r, t in zip(ROUNDINGS, ours))}")
    (theirs,) = best_times(lambda: fxpmath.Fxp(x[:100_000], True, 16, 10, rounding="around"), rounds=2)
    print(f"encode against fxpmath: {100 * theirs / max(ours):,.0f}×")


def apytypes_mlp() -> None:
    import apytypes

    model, x, _ = load("fashion_mlp")
    network = fxnn.quantize(model, precision="s16/10")
    fixed = partial(apytypes.APyFixedArray.from_float, int_bits=6, frac_bits=10)
    layers = [[fixed(found[key] / 1024) for key in ("weights", "bias")] for found in network.parameters().values()]

    def run() -> None:  # With no activations, which only flatters it.
        values = fixed(x[:1000])
        for weights, bias in layers:
            values = (values @ weights + bias).cast(int_bits=6, frac_bits=10)

    apytypes.reset_thread_pool(1)
    ours, theirs = best_times(partial(network.predict, x[:1000], threads=1), run, rounds=3)
    print(f"fashion_mlp at s16/10: APyTypes {1000 / theirs:,.0f}/s, fxnn {theirs / ours:.1f}×")


def process_seconds(*arguments: object, rounds: int = 5) -> float:
    command = [sys.executable, *map(str, arguments)]
    return best_times(lambda: subprocess.run(command, check=True, capture_output=True), rounds=rounds)[0]


def sweep_seconds() -> float:
    data = ["--data", SHARED / "data" / "fashion_mnist_test.npz", "--scale", "1/255"]
    return process_seconds("-m", "fxnn", "sweep", model_path("fashion_cnn"), *data, "--bits", "2..16", rounds=3)


def sweep_against_hls4ml() -> None:
    import hls4ml
    import keras

    _, x, _ = load("fashion_cnn")
    model, start = keras.models.load_model(model_path("fashion_cnn")), time.perf_counter()
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        config = hls4ml.utils.config_from_keras_model(model, default_precision="fixed<16,6>", backend="Vitis")
        theirs = hls4ml.converters.convert_from_keras_model(
            model, hls_config=config, output_dir=str(Path(folder, "hls")), backend="Vitis", io_type="io_stream"
        )
        theirs.compile()
        compiled = time.perf_counter()
        theirs.predict(x)
    end, ours = time.perf_counter(), sweep_seconds()
    print(f"hls4ml, one width of fashion_cnn: {compiled - start:.0f} s to compile, {len(x) / (end - compiled):,.0f}/s")
    print(f"fxnn sweep --bits 2..16, the whole process: {ours:.1f} s, {ours / (end - start):.3f} of that")


def starting() -> None:
    numpy = process_seconds("-c", "import numpy")
    for arguments in (("-c", "import fxnn"), ("-m", "fxnn", "--help")):
        print(f"{' '.join(arguments[1:])}: {process_seconds(*arguments) / numpy:.2f}× the time of import numpy")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in (inference, threads_and_single_samples, encoding, apytypes_mlp, starting, sweep_against_hls4ml):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()

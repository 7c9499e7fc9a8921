"""ResNet-18 on 500 ImageNet images, beside onnxruntime's static quantizer. Name some widths, or run all.

Both tools calibrate on the same images, and give every layer the same width, the first and the last too.
The image has 8 bits, and the logits stay wide. Each run has a process of its own, so that its memory can be measured.
"""

import multiprocessing
import resource
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from common import chosen, spread
from imagenet import exported, images
from onnxruntime import quantization
from onnxruntime.quantization import QuantType

import fxnn

IMAGES, CALIBRATING, SEEDS = 500, 128, (0, 1, 2)
WIDTHS = {"8/8": (8, 8), "4/8": (4, 8), "4/4": (4, 4)}
Predictor = Callable[[np.ndarray], np.ndarray]


def in_onnxruntime(path: Path) -> Predictor:
    options = onnxruntime.SessionOptions()
    # Its fused kernels take no 4-bit codes.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    name = session.get_inputs()[0].name
    return lambda x: np.concatenate([session.run(None, {name: image[None]})[0] for image in x])


def by_fxnn(path: Path, x: np.ndarray, weights: int, activations: int) -> Predictor:
    return fxnn.quantize(fxnn.load_model(path), x, weight_bits=weights, activation_bits=activations).predict


class Feed(quantization.CalibrationDataReader):
    def __init__(self, name: str, x: np.ndarray) -> None:
        self._batches = ({name: image[None]} for image in x)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._batches, None)


def by_onnxruntime(path: Path, x: np.ndarray, weights: int, activations: int) -> Predictor:
    image = onnx.load(path).graph.input[0].name
    like_fxnn = {
        "TensorQuantOverrides": {image: [{"quant_type": QuantType.QUInt8}]},
        "OpTypesToExcludeOutputQuantization": ["Gemm"],
    }
    with tempfile.TemporaryDirectory() as scratch:
        quantization.quantize_static(
            path,
            Path(scratch) / "quantized.onnx",
            Feed(image, x),
            per_channel=True,
            weight_type=QuantType.QInt8 if weights == 8 else QuantType.QInt4,
            activation_type=QuantType.QUInt8 if activations == 8 else QuantType.QUInt4,
            extra_options=like_fxnn,
        )
        return in_onnxruntime(Path(scratch) / "quantized.onnx")


TOOLS = {"fxnn": by_fxnn, "onnxruntime": by_onnxruntime}


def measured(tool: str, widths: tuple[int, int], seed: int) -> tuple[float, float, float, float]:
    """The accuracy drop and the agreement in points, the seconds to quantize, and the peak memory in GB."""
    warnings.simplefilter("ignore")
    path, x = exported("resnet18"), images(IMAGES)
    calibrating, testing = np.split(np.random.default_rng(seed).permutation(IMAGES), [CALIBRATING])
    labels = 2 * testing  # There is one image for each even class.
    expected = in_onnxruntime(path)(x[testing]).argmax(axis=1)
    start = time.perf_counter()
    predict = TOOLS[tool](path, x[calibrating], *widths)
    seconds = time.perf_counter() - start
    found = predict(x[testing]).argmax(axis=1)
    drop = np.mean(expected == labels) - np.mean(found == labels)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return 100 * drop, 100 * np.mean(found == expected), seconds, gigabytes


if __name__ == "__main__":
    print("| Widths | Tool | Drop | Agreement | Seconds | GB |")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as processes:
        processes.submit(exported, "resnet18").result()
        for label in chosen(WIDTHS):
            for name in TOOLS:
                runs = [processes.submit(measured, name, WIDTHS[label], seed).result() for seed in SEEDS]
                cells = map(spread, zip(*runs), (".1f", ".1f", ".0f", ".1f"))
                print(f"| {label} | {name} | {' | '.join(cells)} |", flush=True)

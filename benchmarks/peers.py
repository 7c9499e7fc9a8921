"""fxnn's rate as a multiple of LiteRT's and onnxruntime's, on one thread. Name some cases, or run all.

The tools take turns, and each figure is the median and range of five runs. Each peer has its best batch size, unless
the case is about single samples. only_avx2.cpp hides the newer instructions from all of them.
"""

import os
import warnings
from collections.abc import Callable
from functools import partial

import imagenet
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from common import SHARED, best_times, chosen, load, model_path, rounds_of, spread
from engine import MODELS, Job, onnx_jobs
from threadpoolctl import threadpool_limits

import fxnn
from fxnn.formats.cpu import current_path


def in_litert(name: str, codes: np.ndarray, batch_size: int) -> Job:
    """With its default engine, XNNPACK."""
    interpreter = Interpreter(str(model_path(name)), num_threads=1)
    first, last = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"]
    interpreter.resize_tensor_input(first, (batch_size, *codes.shape[1:]))
    interpreter.allocate_tensors()

    def run() -> None:
        for start in range(0, len(codes), batch_size):
            interpreter.set_tensor(first, codes[start : start + batch_size])
            interpreter.invoke()
            interpreter.get_tensor(last)

    return run


def one_by_one(function: Callable[[np.ndarray], object], x: np.ndarray) -> None:
    for start in range(len(x)):
        function(x[start : start + 1])


def compared(samples: int, seconds: np.ndarray) -> str:
    """The `seconds` are by run and job. The first job is fxnn's, and the fastest of the others counts."""
    ours, theirs = samples / seconds[:, 0], samples / seconds[:, 1:].min(axis=1)
    return f"{spread(ours / theirs, '.2f')}; {np.median(ours):,.1f} a second against {np.median(theirs):,.1f}"


def beside_litert(name: str, count: int, is_single: bool = False) -> str:
    """Codes go in, and codes come out."""
    network = fxnn.quantize(model_path(name))
    codes = np.load(SHARED / "models" / name / "reference.npz")["x_codes"]
    codes = np.resize(codes, (count, *network.model.input_shapes[0]))
    ours = partial(one_by_one, network.run, codes) if is_single else partial(network.run, codes, threads=1)
    theirs = [in_litert(name, codes, size) for size in ((1,) if is_single else (1, 8, 64))]
    return compared(count, rounds_of([ours, *theirs]))


def fashion_cnn(is_single: bool = False) -> str:
    """Float32 goes in, and scores come out."""
    model, x, _ = load("fashion_cnn")
    network, file = fxnn.quantize(model, x[:250], 8), SHARED / "models/fashion_cnn/logits.onnx"
    ours = partial(one_by_one, network.predict, x) if is_single else partial(network.predict, x, threads=1)
    sizes = (1,) if is_single else MODELS["fashion_cnn"][0]
    return compared(len(x), rounds_of([ours, *onnx_jobs(file, x, sizes, model.predict(x[:100]).argmax(axis=1))]))


def resnet18_in_onnxruntime(x: np.ndarray) -> list[Job]:
    """Its file takes one image at a time."""
    path = imagenet.exported("resnet18")
    return onnx_jobs(path, x, (1,), fxnn.load_model(path).predict(x[:1]).argmax(axis=1))


def resnet18() -> str:
    x = np.ascontiguousarray(imagenet.images(16))
    ours = partial(imagenet.network("resnet18").predict, x, threads=1)
    return compared(len(x), rounds_of([ours, *resnet18_in_onnxruntime(x)]))


def quantizing() -> str:
    """All of `fxnn.quantize` at 8 bits, with its check, against float inference of the same 128 images. Three runs."""
    x, model = np.ascontiguousarray(imagenet.images(128)), fxnn.load_model(imagenet.exported("resnet18"))
    jobs = [partial(fxnn.quantize, model, x, 8), *resnet18_in_onnxruntime(x)]
    return compared(len(x), np.array([best_times(*jobs, rounds=1) for _ in range(3)]))


CASES: dict[str, Callable[[], str]] = {
    **{name: partial(beside_litert, name, 256) for name in ("tflite_vww", "tflite_kws", "tflite_resnet8")},
    "tflite_vww-single": partial(beside_litert, "tflite_vww", 256, True),
    "tflite_ad01-single": partial(beside_litert, "tflite_ad01", 4096, True),
    "fashion_cnn": fashion_cnn,
    "fashion_cnn-single": partial(fashion_cnn, True),
    "resnet18": resnet18,
    "quantizing": quantizing,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("path:", current_path().name)
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # Quantizing would else use every core.
    with threadpool_limits(1):
        for label in chosen(CASES):
            print(f"{label}: {CASES[label]()}", flush=True)

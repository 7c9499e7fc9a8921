"""Times 8-bit predict beside onnxruntime float32: 10,000 samples, one thread."""

import onnxruntime
from common import SHARED, best_times, load

import fxnn


def compare(name: str) -> None:
    model, x, _ = load(name)
    network = fxnn.quantize(model, x, bits=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(SHARED / "models" / name / "logits.onnx", options)
    (source,) = session.get_inputs()
    batch = x.reshape(len(x), *source.shape[1:])

    def in_batches(size: int) -> object:
        return lambda: [session.run(None, {source.name: batch[i : i + size]}) for i in range(0, len(x), size)]

    ours, *theirs = best_times(lambda: network.predict(x, threads=1), *map(in_batches, (64, 256, 1000, 10000)))
    print(f"{name}: fxnn {len(x) / ours:,.0f}/s, onnxruntime {len(x) / min(theirs):,.0f}/s, {min(theirs) / ours:.2f}×")


if __name__ == "__main__":
    compare("fashion_mlp")
    compare("fashion_cnn")

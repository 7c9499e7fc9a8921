"""Saves seeded PyTorch models as real quantizers write them, each with inputs: quantized_torch.py FOLDER FIRST LAST."""

import sys
from pathlib import Path

import numpy as np
import torch
from onnxruntime import quantization as ort
from torch import nn
from torch.ao import quantization as ao


class Convolutional(nn.Module):
    def __init__(self):
        super().__init__()
        self.enter, self.leave = ao.QuantStub(), ao.DeQuantStub()
        self.first, self.second, self.last = (
            nn.Conv2d(2, 4, 3),
            nn.Conv2d(4, 4, 3, padding=1, groups=2),
            nn.Linear(32, 5),
        )
        self.sum, self.join = (nn.quantized.FloatFunctional() for _ in range(2))

    def forward(self, x):
        x = self.first(self.enter(x)).relu()
        x = self.join.cat([x, self.sum.add(x, self.second(x))], 1)
        return self.leave(self.last(nn.functional.max_pool2d(x, 2).flatten(1)))


class Attending(nn.MultiheadAttention):
    def forward(self, x):
        return super().forward(x, x, x)[0]


class Recurrent(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.first, self.cells, self.last = nn.Linear(8, 6), kind(6, 5, 2, batch_first=True), nn.Linear(5, 8)

    def forward(self, x):
        return self.last(self.cells(self.first(x))[0][:, -1])


def export(module, x, path):
    np.save(path.with_suffix(".npy"), x)
    torch.onnx.export(module.eval(), torch.tensor(x[:1]), path, input_names=["x"], dynamo=False, opset_version=17)


def converted(x, path):
    module = Convolutional().eval()
    module.qconfig = ao.get_default_qconfig("fbgemm")
    ao.prepare(module, inplace=True)(torch.tensor(x))
    export(ao.convert(module), x, path)


def static(module, x, path, **options):
    class Samples(ort.CalibrationDataReader):
        rest = iter({"x": sample[None]} for sample in x)

        def get_next(self):
            return next(self.rest, None)

    export(module, x, path)
    ort.quantize_static(path, path, Samples(), **options)


def dynamic(module, x, path, **options):
    export(module, x, path)
    ort.quantize_dynamic(path, path, **options)


def save_all(folder, seed):
    torch.manual_seed(seed)
    images, steps = (np.float32(np.random.default_rng(seed).normal(size=(60, *shape))) for shape in ((2, 6, 6), (5, 8)))
    by_channel = {"per_channel": bool(seed % 2), "reduce_range": True}
    converted(images, folder / f"converted-{seed}.onnx")
    static(Attending(8, 2, batch_first=True), steps, folder / f"attention-{seed}.onnx", **by_channel)
    static(Recurrent((nn.LSTM, nn.GRU)[seed % 2]), steps, folder / f"recurrent-{seed}.onnx")
    encoder = nn.Sequential(nn.TransformerEncoderLayer(8, 2, 12, batch_first=True))
    static(encoder, steps, folder / f"encoder-{seed}.onnx")
    dynamic(encoder, steps, folder / f"dynamic-encoder-{seed}.onnx", **by_channel)
    dynamic(Recurrent(nn.LSTM), steps, folder / f"dynamic-recurrent-{seed}.onnx", **by_channel)
    dynamic(Convolutional(), images, folder / f"dynamic-images-{seed}.onnx", weight_type=ort.QuantType.QUInt8)


if __name__ == "__main__":
    for each_seed in range(int(sys.argv[2]), int(sys.argv[3]) + 1):
        save_all(Path(sys.argv[1]), each_seed)

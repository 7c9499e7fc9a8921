"""ResNet-18 with its trained weights, and MobileNetV2 with random ones, at 224 × 224 and 8 bits."""

import warnings
import zipfile
from pathlib import Path

import numpy as np
import torch
from common import SHARED
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from torch import nn

import fxnn
from fxnn.model.operations import Linear, Pool

_KEPT = Path(__file__).parents[1] / "build" / "benchmarks"  # Quantizing them takes minutes.
_MEAN, _DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
NAMES = "resnet18", "mobilenet_v2"


def images(count: int) -> np.ndarray:
    """Normalized, with channels first."""
    with zipfile.ZipFile(SHARED / "data" / "imagenet500_jpeg.zip") as archive:
        pixels = [np.array(Image.open(archive.open(name)).convert("RGB")) for name in archive.namelist()[:count]]
    return ((np.float32(pixels) / 255 - _MEAN) / _DEVIATION).transpose(0, 3, 1, 2)


def exported(name: str) -> Path:
    """The float model's ONNX file."""
    path = _KEPT / f"{name}.onnx"
    if not path.exists():
        _KEPT.mkdir(parents=True, exist_ok=True)
        x = images(8)
        module = _resnet18() if name == "resnet18" else _mobilenet_v2(x)
        torch.onnx.export(module.eval(), (torch.from_numpy(x[:1]),), path, external_data=False, verbose=False)
    return path


def network(name: str) -> fxnn.Network:
    path = _KEPT / f"{name}.fxnn"
    if not path.exists():
        with warnings.catch_warnings(action="ignore", category=fxnn.FxnnWarning):
            fxnn.quantize(fxnn.load_model(exported(name)), images(32), bits=8, max_loss=100).save(path)
    return fxnn.load(path)


def at_4_bits(x: np.ndarray, seed: int) -> fxnn.Network:
    """ResNet-18. Its first and its last layer have 8 bits, and so have their inputs.

    As in the papers, the last layer's input is the last block's result. The first layer's result has 8 bits too.
    """
    model = fxnn.load_model(exported("resnet18"))
    first, *_, last = (layer for layer in model.layers if isinstance(layer.operation, Linear))
    pool = next(layer for layer in reversed(model.layers) if isinstance(layer.operation, Pool))
    layers = {first.owner: {"weights": 8, "activations": 8}, last.owner: {"weights": 8}}
    layers |= {each.owner: {"activations": 8} for each in (model.by_name[pool.inputs[0]], pool)}
    return fxnn.quantize(model, x, 4, scaling="multiplier", config={"layers": layers}, seed=seed)


class _Residual(nn.Module):
    def __init__(self, main: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.main, self.shortcut = main, shortcut

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.main(x) + self.shortcut(x)


def _convolution(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


def _classifier(layers: list[nn.Module], channels: int) -> nn.Module:
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000))


def _resnet18() -> nn.Module:
    layers, inputs = [_convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], 64
    names = ["conv1", "bn1"]  # Those that the file has for each layer with weights, in this module's order.
    for block, outputs in enumerate((64, 64, 128, 128, 256, 256, 512, 512)):
        stride = outputs // inputs
        main = nn.Sequential(_convolution(inputs, outputs, 3, stride), nn.ReLU(), _convolution(outputs, outputs, 3))
        layers += [_Residual(main, _convolution(inputs, outputs, 1, 2) if stride > 1 else nn.Identity()), nn.ReLU()]
        parts = ["conv1", "bn1", "conv2", "bn2"] + ["downsample.0", "downsample.1"] * (stride > 1)
        names += [f"layer{block // 2 + 1}.{block % 2}.{part}" for part in parts]
        inputs = outputs
    module, trained = _classifier(layers, 512), load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    weighted = (each for each in module.modules() if hasattr(each, "weight"))
    for layer, name in zip(weighted, [*names, "fc"], strict=True):
        layer.load_state_dict({key: trained[f"{name}.{key}"] for key in layer.state_dict()})
    return module


def _mobilenet_v2(x: np.ndarray) -> nn.Module:
    torch.manual_seed(0)
    layers, inputs = [_convolution(3, 32, 3, 2), nn.ReLU6()], 32
    groups = (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)
    for outputs, count, first_stride in groups:
        for stride in (first_stride, *[1] * (count - 1)):
            wide = inputs if outputs == 16 else 6 * inputs
            expansion = [_convolution(inputs, wide, 1), nn.ReLU6()] if wide > inputs else []
            depthwise = _convolution(wide, wide, 3, stride, wide)
            main = nn.Sequential(*expansion, depthwise, nn.ReLU6(), _convolution(wide, outputs, 1))
            layers.append(_Residual(main, nn.Identity()) if inputs == outputs else main)
            inputs = outputs
    module = _classifier([*layers, _convolution(320, 1280, 1), nn.ReLU6()], 1280)
    # Without statistics in its normalizations, the activations would vanish.
    torch.optim.swa_utils.update_bn([torch.from_numpy(x)], module)
    return module

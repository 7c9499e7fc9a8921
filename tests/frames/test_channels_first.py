"""PyTorch's image-to-image modules, whose channels come first, as video."""

import numpy as np
import pytest
from random_frames import frames
from simulation import proven
from support import assert_same, quantize

import fxnn
from fxnn.network.network import unwrapped
from fxnn.network.pixel_order import in_pixel_order

torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.long, pytest.mark.filterwarnings("ignore")]
nn, F = torch.nn, torch.nn.functional


class Residual(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.noise = nn.Sequential(
            nn.Conv2d(channels, 2, 3, padding=1), nn.ReLU(), nn.Conv2d(2, channels, 3, padding=1)
        )

    def forward(self, x):
        return (x - self.noise(x)).clamp(0, 1)


class Skipping(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.up, self.last = (
            nn.Conv2d(3, 2, 3, padding=1),
            nn.ConvTranspose2d(2, 1, 2, 2),
            nn.Conv2d(6, 3, 1),
        )

    def forward(self, x):
        small = F.max_pool2d(self.first((x - 0.5) * 2).relu(), 2)
        return self.last(torch.cat([x, F.interpolate(small, scale_factor=2), self.up(small)], 1)).sigmoid()


MODULES = {
    "grey": (1, lambda: Residual(1)),
    "colour": (3, lambda: Residual(3)),
    "skipping": (3, Skipping),
    "shuffling": (3, lambda: nn.Sequential(nn.Conv2d(3, 12, 1), nn.PixelShuffle(2))),
    "shuffling grey": (1, lambda: nn.Sequential(nn.Conv2d(1, 9, 3, padding=1), nn.PixelShuffle(3))),
}


@pytest.mark.parametrize("name", MODULES)
@pytest.mark.parametrize("is_open", [True, False])
def test_the_design_takes_whole_pixels(name, is_open, tmp_path):
    torch.manual_seed(0)
    channels, module = MODULES[name][0], MODULES[name][1]().eval()
    axes = {"x": {0: "n", 2: "h", 3: "w"}} if is_open else None
    example = torch.rand(1, channels, 16, 16)
    torch.onnx.export(module, example, tmp_path / "m.onnx", dynamo=False, input_names=["x"], dynamic_axes=axes)
    network = quantize(tmp_path / "m.onnx", frames(20, channels, 10, 10), 6, pixel_bits=8, input_shape=(channels, 4, 8))
    x = frames(2, channels, 4, 8)
    assert np.abs(network.model.predict(x) - module(torch.tensor(x)).detach().numpy()).max() < 1e-5
    ordered = in_pixel_order(unwrapped(network)).predict(np.moveaxis(x, 1, -1))
    assert_same(np.moveaxis(ordered, -1, 1), network.predict(x))
    proven(network, tmp_path / "rtl", video=True, pixels_per_cycle=4 if is_open else 2, x=x)
    assert "fxnn_rearrange" not in (tmp_path / "rtl" / "files.txt").read_text()
    assert fxnn.verify(tmp_path / "rtl", x)


class UpperHalf(nn.Module):
    def forward(self, x):
        return x[:, :, : x.shape[2] // 2]


@pytest.mark.parametrize("last", [nn.AdaptiveAvgPool2d(2), nn.Upsample(size=(24, 24)), UpperHalf()], ids=str)
def test_a_module_that_looks_at_the_size_takes_no_patches(last):
    module, x = nn.Sequential(nn.Conv2d(1, 2, 3, padding=1), last).eval(), frames(20, 1, 24, 36)
    with pytest.raises(fxnn.FxnnError, match="patches cannot stand in"):
        quantize(module, frames(20, 1, 12, 12), 12, input_shape=(1, 24, 36))
    network = quantize(module, x, 12, input_shape=(1, 24, 36))
    assert np.abs(network.predict(x) - module(torch.tensor(x)).detach().numpy()).max() < 0.01


def test_a_module_takes_a_size_that_its_patches_cannot_grow_to():
    module, x = nn.Conv2d(1, 2, 3, 2, padding=1).eval(), frames(2, 1, 19, 25)
    network = quantize(module, frames(40, 1, 12, 12), 12, input_shape=(1, 19, 25))
    assert np.abs(network.predict(x) - module(torch.tensor(x)).detach().numpy()).max() < 0.01

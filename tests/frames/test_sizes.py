"""Models that take frames of any size."""

import numpy as np
import pytest
from PIL import Image
from random_frames import frames, random_filter
from support import assert_same, cli, cli_json, layer, quantize, save_h5

import fxnn
from fxnn.network.network import unwrapped

pytestmark = pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")


def blur(path, shape=(None, None, 1), *more, strides=1):
    kernel = np.random.default_rng(0).uniform(0.5, 1.5, (3, 3, 1, 1)) / 9
    options = {"filters": 1, "kernel_size": 3, "padding": "same", "use_bias": False, "strides": strides}
    save_h5(path, shape, layer("Conv2D", kernel, name="blur", **options), *more)
    return path


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.long_after(3)
def test_a_stored_network_follows_keras_to_other_sizes(seed, tmp_path):
    pytest.importorskip("keras")
    model = random_filter(seed)
    channels = model.input_shape[-1]
    quantize(model, frames(40, 16, 20, channels), 16).save(tmp_path / "net.fxnn")
    network = fxnn.load(tmp_path / "net.fxnn")
    for shape in ((4, 4, channels), (22, 38, channels)):
        x = frames(2, *shape)
        assert np.abs(network.model.predict(x) - model(x)).max() < 1e-4
        assert np.abs(network.predict(x) - model(x)).max() < 0.05
        assert_same(network.with_input_shape(shape).predict(x, "numpy"), network.predict(x))


def test_the_samples_settle_an_open_size(tmp_path):
    path = blur(tmp_path / "m.h5")
    assert quantize(path, frames(9, 7, 5)).model.input_shapes == [(7, 5, 1)]
    assert quantize(path, frames(9, 7, 5), input_shape="1080x1920x1").model.input_shapes == [(1080, 1920, 1)]
    assert cli_json("inspect", path, "--input-shape", "6,9,1")["layers"][1]["shape"] == [6, 9, 1]


def test_a_fixed_size_changes_only_when_asked(tmp_path):
    path, x = blur(tmp_path / "m.h5", (8, 8, 1)), frames(9, 12, 10, 1)
    with pytest.raises(fxnn.FxnnError, match="do not fit the model's input 8×8×1"):
        quantize(path, x)
    theirs = quantize(blur(tmp_path / "open.h5"), x)
    assert_same(quantize(path, x, input_shape=(20, 30, 1)).predict(x), theirs.predict(x))


def test_patches_are_cut_to_suit_the_strides(tmp_path):
    path, x = blur(tmp_path / "m.h5", strides=2), frames(30, 11, 13, 1)
    with pytest.warns(fxnn.FxnnWarning, match="cut from 11×13×1 to 10×12×1"):
        network = fxnn.quantize(path, x, input_shape=(20, 40, 1))
    assert fxnn.evaluate(network, x, frames(30, 6, 7, 1)).samples == 30
    with pytest.raises(fxnn.FxnnError, match=r"multiple of 2\. In place of 21, give 20 or 22"):
        network.with_input_shape((21, 40, 1))


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ("8,8", "Give N,N,1"),
        ("8,8,3", "Give N,N,1"),
        ("8,-1,1", "is not the shape"),
        ("99999,99999,1", "past the limit"),
    ],
)
def test_a_wrong_shape(shape, message, tmp_path):
    assert message in cli("inspect", blur(tmp_path / "m.h5"), "--input-shape", shape, code=2).stderr


def test_layers_that_are_bound_to_a_size(tmp_path):
    flatten, mean = layer("Flatten"), layer("GlobalAveragePooling2D", name="mean")
    dense = layer("Dense", np.ones((16, 2)), units=2, use_bias=False, name="head")
    with pytest.raises(fxnn.FxnnError, match="layer 'head': it is made for one size"):
        fxnn.load_model(blur(tmp_path / "a.h5", (4, 4, 1), flatten, dense), input_shape=(8, 8, 1))
    network = quantize(blur(tmp_path / "b.h5", (None, None, 1), mean), frames(9, 6, 6, 1))
    with pytest.raises(fxnn.FxnnError, match="layer 'mean' takes a mean"):
        network.with_input_shape((8, 8, 1))


def test_large_frames_calibrate_in_patches(tmp_path):
    x = frames(3, 300, 500, 1)
    network = quantize(blur(tmp_path / "m.h5"), x)
    result = fxnn.evaluate(network, x)
    assert result.calibration_samples == 3 and result.snr_db > 40
    assert network.model.input_shapes == [(300, 500, 1)] and len(unwrapped(network).fingerprints) == 3


def test_folders_of_images_and_their_targets(tmp_path):
    model = fxnn.load_model(blur(tmp_path / "m.h5"))
    noisy = (255 * frames(4, 20, 30)).astype(np.uint8)
    for name, images in (("noisy", noisy), ("clean", model.predict(noisy)[..., 0].round().astype(np.uint8))):
        (tmp_path / name).mkdir()
        for number, image in enumerate(images):
            Image.fromarray(image).save(tmp_path / name / f"{number}.png")
    data = ["--data", tmp_path / "noisy", "--labels", tmp_path / "clean", "--scale", "1/255"]
    assert cli_json("eval", tmp_path / "m.h5", *data, "--metric", "psnr")["float_metric"] > 50
    cli("sweep", tmp_path / "m.h5", *data, "--bits", "4,8", "--input-shape", "400,400,1", "-o", tmp_path / "sweep")
    page = (tmp_path / "sweep" / "report.html").read_text()
    assert page.count("<b>Difference</b>") == 3 and "dB against the target" in page
    (tmp_path / "clean" / "0.png").rename(tmp_path / "clean" / "9.png")
    assert "'0' is not in both folders" in cli("eval", tmp_path / "m.h5", *data, code=2).stderr


@pytest.mark.parametrize(("bits", "ends"), [(8, (0, 1)), (10, (0, 1)), (8, (-1, 1))])
def test_plain_pixels(bits, ends, tmp_path):
    (black, white), top = ends, (1 << bits) - 1
    pixels = np.random.default_rng(0).integers(0, top + 1, (50, 9, 9, 1))
    x = black + (white - black) * pixels / top
    network = quantize(blur(tmp_path / "m.h5"), x, 14, pixel_bits=bits, input_range=ends if black else None)
    assert_same(network.encode(x), pixels)
    expected = np.clip((network.model.predict(x) - black) / (white - black) * top, 0, top)
    assert np.abs(network.run(pixels) - expected).max() < 0.8  # Half to round it, and a quarter to decode.
    assert np.abs(network.predict(x) - (black + (white - black) * (network.run(pixels) / top))).max() < 1e-9


def test_an_output_past_white_is_a_doubt(tmp_path):
    path = blur(tmp_path / "m.h5", (None, None, 1), layer("Rescaling", scale=3, offset=0))
    assert "clipped-pixels" in [each.code for each in quantize(path, frames(9, 8, 8, 1), pixel_bits=8).diagnostics]


def test_pixels_of_unknown_meaning_are_refused(tmp_path):
    with pytest.raises(fxnn.FxnnError, match=r"do not run from 0 to 1.*--input-range"):
        quantize(blur(tmp_path / "m.h5"), 4 * frames(9, 8, 8, 1) - 2, pixel_bits=8)

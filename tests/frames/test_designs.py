"""Designs for video, for several pixels a cycle, and for large frames."""

import numpy as np
import pytest
from random_frames import frames, random_filter
from simulation import proven
from support import assert_same, cli, contents, layer, model_of, need, quantize, run_tool, source_names

import fxnn
from fxnn.hardware.design import Shell
from fxnn.hardware.frames import sizes
from fxnn.hardware.planning import plan
from fxnn.network.network import unwrapped
from fxnn.network.pixel_order import in_pixel_order
from fxnn.vhdl_gen.emit import camera
from fxnn.vhdl_gen.manifest.reading import read_design

pytestmark = pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")


def convolution(seed, size, channels, filters, kind="Conv2D", **options):
    random = np.random.default_rng(seed)
    kernel = random.normal(0, 1 / np.sqrt(np.prod(size) * channels), (*size, channels, filters))
    options = {"padding": "same", "name": f"conv{seed}"} | options
    return layer(kind, kernel, random.normal(0.1, 0.1, filters), filters=filters, kernel_size=size, **options)


def denoiser(folder, shape, channels=1, padding="same", **settings):
    layers = (
        convolution(0, (3, 3), channels, 2, activation="relu"),
        convolution(1, (3, 3), 2, channels, padding=padding),
    )
    model = model_of(folder, (None, None, channels), *layers)
    return quantize(model, frames(20, 8, 8, channels), 4, input_shape=(*shape, channels), **settings)


def random_network(seed, rows, columns):
    pytest.importorskip("keras")
    model = random_filter(seed)
    channels = model.input_shape[-1]
    return quantize(model, frames(20, 12, 12, channels), 5, input_shape=(rows, columns, channels))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.long_after(1)
def test_random_filters(seed, tmp_path):
    network, pixels = random_network(seed, 6, 16), (2, 4, 1, 8)[seed % 4]
    estimate = proven(network, tmp_path, video=seed % 3 > 0, pixels_per_cycle=pixels)
    most = max(np.prod(each.shape[:2]) for each in network.model.layers)
    assert most / pixels <= estimate.interval_cycles <= 5 * most / pixels
    x = frames(2, *network.model.input_shapes[0])
    assert_same(in_pixel_order(unwrapped(network)).predict(x), network.predict(x))


@pytest.mark.parametrize("seed", range(12, 16))
@pytest.mark.long
def test_video_with_shared_multipliers(seed, tmp_path):
    proven(random_network(seed, 6, 8), tmp_path, video=True, multipliers=24)


@pytest.mark.parametrize("fault", sorted(set(camera.FAULTS) - {""}))
@pytest.mark.long_after(1)
def test_each_fault_raises_the_flag_and_spoils_no_later_frame(fault, tmp_path, monkeypatch):
    monkeypatch.setattr(camera, "FAULTS", ("", "", "", "", fault, "", ""))
    proven(denoiser(tmp_path, (4, 8), pixel_bits=10), tmp_path / "rtl", video=True, pixels_per_cycle=2)


_FREE_RUNNING = """
library ieee;
use ieee.std_logic_1164.all;
entity bench is
end;
architecture simulation of bench is
  signal clk, resetn, valid, ready, user, last, misframed, out_valid : std_logic := '0';
begin
  design : entity work.model_top port map (clk, resetn, valid, ready, x"1234", user, last, misframed, out_valid, '1');
  process
    variable results : natural := 0;
  begin
    for cycle in 0 to 4 * 12 * 11 loop  -- Lines of 8 beats and 3 of blanking, in frames of 6 lines and 6 of blanking
      resetn <= '1' when cycle > 1 else '0';
      valid <= '1' when cycle mod 11 < 8 and cycle / 11 mod 12 < 6 and cycle > 40 and cycle < 4 * 12 * 11 else '0';
      user <= '1' when cycle mod (12 * 11) = 0 else '0';
      last <= '1' when cycle mod 11 = 7 else '0';
      clk <= '0', '1' after 1 ns;
      wait until clk = '1';
      assert (ready or not valid) = '1' and misframed = '0' severity failure;
      results := results + 1 when out_valid = '1' else results;
      wait for 1 ns;
    end loop;
    report "results " & integer'image(results);
    wait;
  end process;
end;
"""


def test_a_camera_that_cannot_wait_is_joined_in_mid_frame_and_never_stalled(tmp_path):
    fxnn.generate(denoiser(tmp_path, (6, 16), pixel_bits=8), tmp_path / "rtl", video=True, pixels_per_cycle=2)
    top = read_design(tmp_path / "rtl").hardware.top
    (tmp_path / "rtl" / "bench.vhd").write_text(_FREE_RUNNING.replace("model_top", top))
    run_tool(tmp_path / "rtl", "ghdl", "-a", "--std=08", *source_names(tmp_path / "rtl"), "bench.vhd")
    assert f"results {3 * 6 * 8}" in run_tool(tmp_path / "rtl", "ghdl", "--elab-run", "--std=08", "bench")


def test_the_testbench_sees_a_flag_that_never_rises(tmp_path):
    need("ghdl")
    fxnn.generate(denoiser(tmp_path, (3, 4)), tmp_path / "rtl", video=True, pixels_per_cycle=1)
    port = tmp_path / "rtl" / "fxnn_video_input.vhd"
    port.write_text(port.read_text().replace("misframed  <= wrong", "misframed  <= '0'"))
    assert "`misframed` is wrong" in fxnn.verify(tmp_path / "rtl").first_difference


@pytest.mark.parametrize(("simulator", "language"), [("verilator", "vhdl"), ("icarus", "verilog")])
@pytest.mark.long
def test_colour_pixels_of_ten_bits_in_verilog(simulator, language, tmp_path):
    network = denoiser(tmp_path, (4, 8), 3, pixel_bits=10)
    proven(network, tmp_path / "rtl", simulator, video=True, pixels_per_cycle=2, language=language)
    assert "| 10 | 64 |" in (tmp_path / "rtl" / "README.md").read_text()


@pytest.mark.parametrize("pixels", [1, 2, 4])
def test_a_large_frame_takes_its_pixels_cycles_and_a_small_folder(pixels, tmp_path):
    estimate = fxnn.generate(denoiser(tmp_path, (1080, 1920)), tmp_path / "rtl", video=True, pixels_per_cycle=pixels)
    assert 1 < estimate.interval_cycles / (1080 * 1920 / pixels) < 1.01
    assert sum(map(len, contents(tmp_path / "rtl").values())) < 400_000


@pytest.mark.parametrize("options", [{"video": True, "pixels_per_cycle": 4}, {"multipliers": 18}])
@pytest.mark.parametrize("language", ["vhdl", "verilog"])
@pytest.mark.long_after(1)
def test_a_large_frame_is_proven_small_or_whole(options, language, tmp_path, request):
    need("ghdl", "verilator", "iverilog")
    estimate = fxnn.generate(denoiser(tmp_path, (300, 440)), tmp_path / "rtl", language=language, **options)
    small = fxnn.verify(tmp_path / "rtl")
    assert small and np.prod(small.small_frame) < 200
    assert fxnn.verify(tmp_path / "rtl", frames(2, 40, 40, 1))
    if request.node.get_closest_marker("long"):
        whole = fxnn.verify(tmp_path / "rtl", whole_frame=True)
        assert whole and not whole.small_frame
        assert (whole.latency_cycles, whole.interval_cycles) == (estimate.latency_cycles, estimate.interval_cycles)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.long_after(1)
def test_a_few_rows_stand_in_for_a_large_frame(seed, monkeypatch):
    monkeypatch.setattr("fxnn.model.frames._LARGE_PIXELS", 1)
    network = in_pixel_order(unwrapped(random_network(seed, 300, 24)))
    options = {"shell": Shell(is_video=True, pixels_per_cycle=(0, 1, 4)[seed % 3])}
    ours = plan(network, **options)
    monkeypatch.setattr(sizes.Sizes, "stand_ins", None)
    exact = plan(network, **options)
    assert (ours.latency, ours.interval) == (exact.latency, exact.interval) and ours.small_frame
    for block, other in zip(ours.blocks, exact.blocks, strict=True):
        assert block.generics.get("DEPTH", 1) / other.generics.get("DEPTH", 1) in (1, 2)


@pytest.mark.parametrize("steps", [4, 8, 3])
@pytest.mark.long_after(1)
def test_a_dilated_causal_network_takes_several_steps_a_cycle(steps, tmp_path):
    layers = [
        convolution(n, (3,), 2, 2, "Conv1D", padding="causal", dilation_rate=rate, activation="relu" if n < 3 else None)
        for n, rate in enumerate((1, 4, 9, 32))
    ]
    network = quantize(model_of(tmp_path, (None, 2), *layers), frames(20, 200, 2), 5)
    estimate = proven(network, tmp_path / "rtl", stream=True, pixels_per_cycle=steps)
    assert estimate.interval_cycles == 1 and estimate.samples_per_second == steps * 100e6


@pytest.mark.parametrize("steps", [2, 8])
@pytest.mark.long
def test_a_stream_with_strides_and_pools(steps, tmp_path):
    first = convolution(0, (3,), 1, 2, "Conv1D", padding="causal", strides=4)
    last = convolution(1, (2,), 2, 1, "Conv1D", padding="causal")
    model = model_of(tmp_path, (None, 1), first, layer("MaxPooling1D", pool_size=2), last)
    estimate = proven(quantize(model, frames(20, 64, 1), 5), tmp_path / "rtl", stream=True, pixels_per_cycle=steps)
    assert estimate.samples_per_second == steps * 100e6


@pytest.mark.parametrize("head", ["GlobalMaxPooling2D", "GlobalAveragePooling2D", "Softmax"])
@pytest.mark.long
def test_a_class_for_each_frame_or_pixel(head, tmp_path):
    model = model_of(tmp_path, (6, 8, 1), convolution(0, (3, 3), 1, 3), layer(head))
    network = quantize(model, frames(20, 6, 8, 1), 5, output="class")
    assert proven(network, tmp_path / "rtl", video=True, pixels_per_cycle=4).interval_cycles == 8 * 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--pixels-per-cycle", "5"], "lines of 12 pixels do not divide into beats of 5"),
        (["--pixels-per-cycle", "4"], "layer 'conv1': its lines of 12 pixels, or those that it gives, do not divide"),
        (["--pixels-per-cycle", "2", "--multipliers", "9"], "cannot go with --multipliers"),
        (["--pixels-per-cycle", "0"], "from 1 to 64"),
        (["--video", "--board", "icebreaker"], "cannot go with --board"),
        (["--video", "--architecture", "npu"], "Leave out --video"),
    ],
)
def test_what_cannot_be_built_is_refused(options, message, tmp_path):
    denoiser(tmp_path, (6, 12), padding="valid").save(tmp_path / "net.fxnn")
    assert message in cli("generate", tmp_path / "net.fxnn", *options, "-o", tmp_path / "rtl", code=2).stderr
    assert not (tmp_path / "rtl").exists()


@pytest.mark.long
def test_a_residual_filter_with_shared_multipliers_is_generated_from_patches(tmp_path):
    keras = pytest.importorskip("keras")
    keras.utils.set_random_seed(0)
    x = keras.Input((None, None, 1))
    noise = keras.layers.Conv2D(1, 3, padding="same")(keras.layers.Conv2D(4, 3, padding="same", activation="relu")(x))
    keras.Model(x, keras.layers.Add()([x, noise])).save(tmp_path / "m.keras")
    np.save(tmp_path / "x.npy", np.uint8(255 * frames(30, 16, 16, 1)))
    data = "--data", tmp_path / "x.npy", "--scale", "1/255"
    cli("generate", tmp_path / "m.keras", *data, "--input-shape", "1080,1920,1", "-o", tmp_path / "rtl")
    need("ghdl")
    proof = fxnn.verify(tmp_path / "rtl")
    assert proof and proof.small_frame


def test_a_crop_takes_counters_and_no_tables(tmp_path):
    layers = convolution(0, (1, 1), 1, 1), layer("Cropping2D", cropping=[[1, 2], [3, 1]], name="crop")
    network = quantize(model_of(tmp_path, (None, None, 1), *layers), frames(20, 8, 8, 1), 6, input_shape=(70, 90, 1))
    proven(network, tmp_path / "rtl", "verilator", video=True, pixels_per_cycle=1)
    large = fxnn.generate(network.with_input_shape((1080, 1920, 1)), tmp_path / "hd", video=True, pixels_per_cycle=1)
    assert next(each.lut for each in large.layers if each.layer == "crop") < 500


def test_what_clipping_gains_hides_no_loss(tmp_path):
    model = model_of(
        tmp_path, (None, None, 1), layer("Conv2D", np.ones((1, 1, 1, 1)), [-0.08], filters=1, kernel_size=1)
    )
    x = frames(40, 8, 8, 1) * (frames(40, 8, 8, 1) > 0.4)
    result = fxnn.evaluate(quantize(model, x, 8, pixel_bits=8), x, np.clip(x - 0.08, 0, 1) + 0.001)
    assert result.snr_db > 40 and result.loss >= 0

"""A classifier of clips on a sliding window, in the emulator and on both back ends."""

import numpy as np
import pytest
from npus import assert_interpreted, timing_for
from random_sequences import sequence_network
from simulation import proven, proven_on_the_npu
from sounds import random_front_end, random_spotter, voices
from support import assert_same, dense, layer, model_of, quantize

import fxnn
from fxnn.network.network import unwrapped
from fxnn.npu.compiler import compiled
from fxnn.vhdl_gen.tools.verification import verify

pytestmark = pytest.mark.filterwarnings("ignore::fxnn.FxnnWarning")


def clips_ending_each_hop(signal, length, hop):
    padded = np.concatenate([np.zeros((length, *signal.shape[1:]), signal.dtype), signal])
    return np.stack([padded[end : end + length] for end in range(hop, len(signal) + 1, hop)])


def in_pieces(stream, signal):
    return np.concatenate([stream.predict(piece) for piece in np.split(signal, [1, 8, 9, 40])])


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.long_after(5)
def test_each_hop_gives_the_answer_for_the_clip_that_ends_there(tmp_path, seed):
    """Frames that lie wholly inside the clip see nothing of its neighbours."""
    network, clips = random_spotter(tmp_path, seed, center=False, preemphasis=None)
    hop, signal = random_front_end(seed)[0]["frame_step"] * (1 + seed % 2), voices(1, 300)[0]
    expected = network.predict(clips_ending_each_hop(signal, clips.shape[1], hop))
    for engine in ("native", "numpy"):
        assert_same(in_pieces(network.stream(engine, hop=hop), signal), expected)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.long_after(3)
def test_the_engines_agree_on_any_front_end(tmp_path, seed):
    network, _ = random_spotter(tmp_path, seed)
    hop, signal = 2 * random_front_end(seed)[0]["frame_step"], voices(1, 300)[0]
    assert_same(in_pieces(network.stream(hop=hop), signal), network.stream("numpy", hop=hop).predict(signal))
    graph, timing = unwrapped(network).with_hop(hop).as_stream.graph, timing_for("ulx3s-85f", -1)
    assert_interpreted(graph, timing.core, compiled(graph, timing, True), samples=6, is_stream=True)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.long_after(3)
def test_a_model_of_sequences_starts_afresh_in_each_window(tmp_path, seed):
    network, x = sequence_network(seed, most_bits=10)
    signal = x.reshape(-1, *x.shape[2:])[:50]
    expected = network.predict(clips_ending_each_hop(signal, x.shape[1], hop := min(x.shape[1], 2)))
    for engine in ("native", "numpy"):
        assert_same(network.stream(engine, hop=hop).predict(signal), expected)
    if seed % 3 == 2:
        proven(network, tmp_path, hop=hop, multipliers=16)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.long_after(1)
def test_dataflow_designs_equal_the_emulator_in_their_estimated_cycles(tmp_path, seed):
    network, _ = random_spotter(tmp_path, seed)
    hop = random_front_end(seed)[0]["frame_step"] * 2 if seed % 3 else None
    options = {"multipliers": (8, "full")[seed // 5], "part": ("ice40up5k", "xc7a35t")[seed % 2], "force": True}
    proven(network, tmp_path / "rtl", "verilator", hop=hop, **options)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.long
def test_an_npu_equals_the_emulator(tmp_path, seed):
    network, _ = random_spotter(tmp_path, seed)
    if seed:
        fxnn.generate(network, tmp_path / "rtl", architecture="npu", hop=random_front_end(seed)[0]["frame_step"])
        assert verify(tmp_path / "rtl")
    else:
        proven_on_the_npu(network, tmp_path / "rtl")


def test_a_causal_model_with_a_front_end_is_a_stream_with_no_window(tmp_path):
    section = {"preset": "tf.signal", "features": "log_mel", "sampling_rate": 8000, "mels": 4}
    section |= {"frame_length": 32, "frame_step": 16}
    model = fxnn.load_model(model_of(tmp_path, (9, 4), dense(np.eye(4, 2))), front_end=section)
    clips = voices(20, *model.input_shapes[0])
    network = quantize(model, clips)
    # The stream's first frame has silence before it.
    assert_same(in_pieces(network.stream(), clips[0])[1:], network.predict(clips[:1])[0])


@pytest.mark.parametrize(
    ("hop", "words"),
    [(5, "multiple of the 4 steps.*give 4 or 8"), (400, "gaps"), ("0.3ms", "whole number"), ("soon", "250ms")],
)
def test_a_wrong_hop_is_refused(tmp_path, hop, words):
    network, _ = random_spotter(tmp_path, 0, frame_step=4)
    assert len(network.stream(hop="1 ms").predict(np.zeros(24))) == 3
    with pytest.raises(fxnn.FxnnError, match=words):
        network.stream(hop=hop)


def test_a_model_of_clips_is_told_of_the_hop(tmp_path):
    network = quantize(model_of(tmp_path, (6, 2), layer("Flatten"), dense(np.ones((12, 1)))), precision="s8/4")
    with pytest.raises(fxnn.FxnnError, match="--hop"):
        network.stream()
    fxnn.generate(network, tmp_path / "rtl", hop=2, package="litex")
    assert "a block of 2 steps" in (tmp_path / "rtl/README.md").read_text()
    with pytest.raises(fxnn.FxnnError, match="no sampling rate"):
        network.stream(hop="1s")

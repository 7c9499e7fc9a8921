"""The entities of a sound front end and of a microphone, alone."""

import numpy as np
import pytest
from block_bench import DEEP, SHALLOW, codes_for, tensor

from fxnn._support.framing import Framing
from fxnn.graph import primitives as p
from fxnn.graph.tensor import Parameter
from fxnn.hardware.design import Word
from fxnn.model.building.filter_banks import mel_bank
from fxnn.model.sound import Spectrum
from fxnn.quantizer.calibrating.front_end.plans import spectrum_plan


@pytest.mark.parametrize("is_bit_by_bit", [True, False])
def test_fxnn_slow_sum(bench, is_bit_by_bit):
    simulation = bench.start(A_WIDTH=7, B_WIDTH=5, SUM_WIDTH=16, BIT_BY_BIT=is_bit_by_bit)
    total = 0
    first, second = codes_for(tensor(1, width=7), tensor(1, width=5))
    for number, (a, b) in enumerate(np.hstack([first, second]).tolist()):
        total = (total if number % 4 else number) + a * b
        simulation.tick(start=1, is_first=number % 4 == 0, augend=number, a=a % 128, b=b % 32, b_bits=5)
        while (outputs := simulation.tick(start=0, a=0, b=0))["is_busy"]:
            assert simulation.cycles < 2000
        assert outputs["sum"] == total % 2**16


@pytest.mark.parametrize(
    ("size", "length", "gives_power", "target"), [(3, 4, True, SHALLOW), (6, 6, False, DEEP), (2, 2, True, DEEP)]
)
def test_fxnn_spectrum(bench, size, length, gives_power, target):
    source = tensor(1, size, width=8)
    plan = spectrum_plan(Spectrum(np.hamming(size), length, gives_power), source, 16)
    node, codes = (
        p.Spectrum("", (source,), length=length, gives_power=gives_power, **vars(plan.spectrum)),
        codes_for(source, samples=2),
    )
    for block, _ in bench.builds(node, target):
        bench.check_block(block, codes, node.run(*codes), target)


@pytest.mark.parametrize(("bins", "bands"), [(12, 4), (6, 7)])
def test_fxnn_filter_bank(bench, bins, bands):
    source = tensor(1, bins, width=20, signed=False)
    weights = np.round(15 * mel_bank(np.linspace(0, 4000, bins), bands, (500, 3200))).astype(np.int64)
    node, codes = p.Dot("", (source,), Parameter(weights, 4, False, (0,) * bands)), codes_for(source, samples=3)
    for block, _ in bench.builds(node, SHALLOW):
        bench.check_block(block, codes, node.run(*codes))


@pytest.mark.parametrize(("width", "mantissa_bits"), [(40, 3), (9, 4), (4, 5)])
def test_fxnn_compress(bench, width, mantissa_bits):
    source = tensor(2, width=width, signed=False)
    node, (codes,) = p.Compress("", (source,), mantissa_bits), codes_for(source)
    codes >>= np.random.default_rng(0).integers(width, size=codes.shape)
    for block, _ in bench.builds(node, SHALLOW):
        bench.check_block(block, [codes], node.run(codes))


@pytest.mark.parametrize("framing", [Framing(4, 2, 3), Framing(3, 3, 2), Framing(9, 1, 1), Framing(5, 3, 3, 3)])
def test_fxnn_frames(bench, framing):
    source = tensor(9, 2)
    node = p.Frames("", (source,), framing, (5, -3) if framing.before else ())
    (codes,) = codes_for(source)
    expected = node.continued(codes, None)[0] if node.past else node.run(codes)
    for block, _ in bench.builds(node, SHALLOW):
        bench.check_block(block, [codes], expected)


def heard(simulation, sound, cycles, **inputs):
    """Plays the words as a microphone does, which changes its bit as sck falls. Yields each cycle's outputs."""
    sound, bits, level, last = list(sound), [], 0, {"sck": 1, "ws": 1}
    taken_ws = 1
    for _ in range(cycles):
        now = simulation.tick(sd=level, **inputs)
        if now["sck"] > last["sck"] and now["ws"] != taken_ws:
            taken_ws = now["ws"]
            bits = [] if taken_ws or not sound else [int(bit) for bit in f"{sound.pop(0) % 2**24:024b}"]
        elif now["sck"] < last["sck"]:
            level = bits.pop(0) if bits else 1
        last = now
        yield now


SOUND = [0x7FFFFF, -0x800000, 0x123480, -0x000181, 0x00017F]


@pytest.mark.parametrize(("changes", "cycles"), [(1, 3), (3, 11)])
def test_fxnn_i2s(bench, changes, cycles):
    frame = 128 * cycles / changes
    outputs = list(heard(bench.start(CHANGES=changes, CYCLES=cycles), SOUND, int(5 * frame)))
    times = [cycle for cycle, each in enumerate(outputs) if each["out_valid"]]
    assert [outputs[cycle]["out_data"] for cycle in times] == [word % 2**24 for word in SOUND]
    assert times[3] - times[0] == round(3 * frame)


@pytest.mark.parametrize("depth", [0, 2])
def test_fxnn_microphone(bench, depth):
    rules = {"ROUNDING": Word("half_up"), "OVERFLOW": Word("saturate")}
    simulation = bench.start(CHANGES=1, CYCLES=3, SHIFT=8, WIDTH=16, BYTES=2, DEPTH=depth, **rules)
    outputs = list(heard(simulation, SOUND, 5 * 384, out_ready=1))
    content = bytes(each["out_data"] for each in outputs if each["out_valid"])
    assert np.frombuffer(content, "<i2").tolist() == [0x7FFF, -0x8000, 0x1235, -2, 1]
    assert not any(each["overrun"] for each in outputs)
    assert any(each["overrun"] for each in heard(simulation, SOUND, 9 * 384, out_ready=0))


def test_fxnn_announcer(bench):
    simulation = bench.start(LISTENS_AT_FIRST=True)

    def frames_after(**pulse):
        outputs = [simulation.tick(**pulse), *(simulation.tick(**dict.fromkeys(pulse, 0)) for _ in range(4))]
        return [(each["count"], each["tag"]) for each in outputs if each["start"]], outputs[-1]["listening"]

    assert frames_after() == ([], 1)
    assert frames_after(has_result=1) == ([(1, 0)], 1)
    frames_after(overrun=1)
    assert frames_after(has_result=1) == ([(1, 0x81)], 1)
    assert frames_after(has_result=1) == ([(1, 2)], 1)
    assert frames_after(has_result=1, is_sending=1) == ([], 1)
    assert frames_after(opening=1) == ([], 0)
    assert frames_after(accepted=1, asked_tag=7, has_result=1) == ([(0, 7)], 0)
    assert frames_after(accepted=1, asked_tag=0xFF) == ([(0, 0xFF)], 1)
    assert frames_after(has_result=1) == ([(1, 0)], 1)

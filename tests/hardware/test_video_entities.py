"""The entities for video and for several pixels a cycle, alone."""

import numpy as np
import pytest
from block_bench import codes_for, stream_of, tensor, words
from entity_bench import beats, pack

from fxnn._support.geometry import Window
from fxnn.graph import primitives as p
from fxnn.hardware.blocks.arithmetic.parallel_reduce import parallel_reduce
from fxnn.hardware.blocks.movement.gather import gather
from fxnn.hardware.blocks.movement.video import video_input, video_output
from fxnn.hardware.design import Shell

VIDEO = Shell(is_video=True, pixel_bits=10)


@pytest.mark.parametrize("picks", [[[2, -1, 0, 0]], [[0, 1], [-1, 2], [1, 1]]])
def test_fxnn_gather(bench, picks):
    source, picks = tensor(6, 3), np.array(picks)
    (codes,) = codes_for(source)
    of_each_beat = np.resize(picks.repeat(2, axis=0), (1, 6, picks.shape[1]))
    expected = np.where(of_each_beat < 0, 0, np.take_along_axis(codes, of_each_beat, axis=2))
    bench.check_block(gather("", "", stream_of(source, 3), picks, words=2), [codes], expected)


@pytest.mark.parametrize(("maximum", "signed", "taps"), [(True, True, 3), (True, False, 4), (False, False, 5)])
def test_fxnn_parallel_reduce(bench, maximum, signed, taps):
    source = tensor(3, taps, 2, signed=signed)
    node, codes = p.Reduce("", (source,), Window.whole((1, taps)), maximum), codes_for(source)
    bench.check_block(parallel_reduce(node, stream_of(source, 2 * taps)), codes, node.run(*codes))


def repaired(sent, rows, columns):
    """Frame by frame and line by line, as the manual describes it."""
    starts = [place for place, beat in enumerate(sent) if beat["tuser"]]
    values = []
    for start, stop in zip(starts, [*starts[1:], len(sent)]):
        lines = [[]]
        for beat in sent[start:stop]:
            lines[-1].append(beat["tdata"])
            lines += [[]] * beat["tlast"]
        values += [value for line in (lines + [[]] * rows)[:rows] for value in (line + [0] * columns)[:columns]]
    return values


@pytest.mark.parametrize(("rows", "columns"), [(3, 4), (2, 2), (1, 3), (3, 1)])
def test_fxnn_video_input(bench, rows, columns):
    frame, random = tensor(rows, columns, 1, width=10, signed=False), np.random.default_rng(0)
    simulation = bench.start_block(video_input("", stream_of(frame, 1), frame, VIDEO))
    size = rows * columns
    clean = [
        {"tdata": n + 1, "tuser": int(n % size == 0), "tlast": int(n % columns == columns - 1)}
        for n in range(40 * size)
    ]
    simulation.check({"t": clean}, {"out_": beats("out_data", repaired(clean, rows, columns))})
    assert not simulation.tick()["misframed"]

    lost, flipped = random.random((2, len(clean) - size)) < 0.08
    wrong = ({str(random.choice(["tuser", "tlast"])): int(random.integers(2))} if flip else {} for flip in flipped)
    sent = [beat | marks for beat, marks in zip(clean, wrong)]
    sent = [clean[0], *(beat for beat, is_lost in zip(sent[1:], lost) if not is_lost), *clean[-size:]]
    simulation.flow({"t": sent}, {"out_": beats("out_data", repaired(sent, rows, columns))})
    assert simulation.tick()["misframed"]


@pytest.mark.parametrize("width", [10, 6])
def test_fxnn_video_output(bench, width):
    frame = tensor(2, 3, 3, width=width, signed=width < 10)
    (codes,), stream = codes_for(frame), stream_of(frame, 3)
    simulation = bench.start_block(video_output("", stream, frame, VIDEO))
    expected = [
        {"tdata": pack(pixel, max(width, 8)), "tuser": int(n % 6 == 0), "tlast": int(n % 3 == 2)}
        for n, pixel in enumerate(codes.reshape(-1, 3))
    ]
    simulation.check({"in_": beats("in_data", words(codes, stream))}, {"t": expected})

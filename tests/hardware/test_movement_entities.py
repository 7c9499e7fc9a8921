"""Each entity that only holds and moves values, alone, against its primitive or a plain model."""

import numpy as np
import pytest
from block_bench import DEEP, SHALLOW, codes_for, stream_of, tensor, words
from entity_bench import beats, pack

from fxnn._support.geometry import Selection, Window
from fxnn.formats.fixed import Fixed
from fxnn.graph import primitives as p
from fxnn.graph.tensor import Meaning
from fxnn.hardware.blocks.movement.fifo import fifo, fifo_of_runs
from fxnn.hardware.blocks.movement.line_buffer import line_buffer
from fxnn.hardware.blocks.movement.plane import Plane
from fxnn.hardware.blocks.movement.ports import from_bytes, input_port, output_port, to_bytes, without_spare_row
from fxnn.hardware.blocks.movement.regroup import regroup
from fxnn.hardware.blocks.movement.ring import with_depth
from fxnn.hardware.blocks.movement.skid import skid
from fxnn.hardware.blocks.movement.window import whole_windows
from fxnn.hardware.blocks.sequences.state import admit, state
from fxnn.hardware.design import Stream

IMAGE = tensor(4, 5, 2)
WINDOWS = [
    Window((2, 3), (1, 1), (1, 1), ((0, 0), (0, 0))),
    Window((3, 2), (2, 1), (1, 2), ((1, 1), (1, 0))),
    Window((1, 2), (1, 3), (1, 1), ((0, 0), (0, 1))),
]


def taps_of(window, codes, fill=0):
    """With the axes: sample, row, column, tap, channel."""
    return np.stack(list(window.taps(codes, fill)), axis=3)


@pytest.mark.parametrize("window", WINDOWS)
def test_fxnn_window(bench, window):
    (codes,) = codes_for(IMAGE)
    block = whole_windows("", stream_of(IMAGE, 2), Plane(window, IMAGE.shape[:2]))
    bench.check_block(block, [codes], taps_of(window, codes))


@pytest.mark.parametrize(
    ("window", "lanes", "groups", "repeats", "pad_least", "target", "pixels"),
    [
        (WINDOWS[0], 2, 1, 2, False, SHALLOW, 1),
        (WINDOWS[1], 1, 2, 1, True, DEEP, 1),
        (WINDOWS[2], 1, 1, 1, False, SHALLOW, 1),
        (WINDOWS[0], 2, 1, 1, False, SHALLOW, 3),
        (WINDOWS[1], 1, 1, 1, False, DEEP, 2),
        (WINDOWS[2], 2, 1, 1, False, DEEP, 2),
    ],
)
def test_fxnn_line_buffer(bench, window, lanes, groups, repeats, pad_least, target, pixels):
    (codes,), plane = codes_for(IMAGE), Plane(window, IMAGE.shape[:2])
    block = line_buffer("", stream_of(IMAGE, lanes), plane, target, groups, repeats, pad_least, pixels)
    parts = np.split(taps_of(window, codes, IMAGE.low * pad_least), groups, axis=-1)
    sent = np.stack([part for part in parts for _ in range(repeats)], axis=3)
    side_by_side = sent.reshape(*sent.shape[:2], -1, pixels, sent[0, 0, 0].size // lanes, lanes).swapaxes(3, 4)
    bench.check_block(block, [codes], side_by_side, target)


@pytest.mark.parametrize(
    ("selection", "target"),
    [
        (Selection.transposing(IMAGE.shape, (2, 0, 1)), SHALLOW),
        (Selection.picking(IMAGE.shape, {0: (-1, 0, 0, 2), 1: (4, 1, -1)}), DEEP),
    ],
)
def test_fxnn_rearrange(bench, selection, target):
    bench.check_primitive(p.Rearrange("", (IMAGE,), selection), target)


@pytest.mark.parametrize("axis", [0, 1])
def test_fxnn_concatenate(bench, axis):
    bench.check_primitive(p.Concatenate("", (tensor(2, 4), tensor(*[(3, 4), (2, 2)][axis])), axis))


@pytest.mark.parametrize("channels", [1, 3])
def test_fxnn_join(bench, channels):
    bench.check_primitive(p.Concatenate("", (tensor(2, 2), tensor(2, channels)), 1))


@pytest.mark.parametrize("run", [(0, 2), (2, 5)])
def test_fxnn_slice(bench, run):
    bench.check_primitive(p.Slice("", (tensor(2, 6),), *run))


@pytest.mark.parametrize("geometry", [(3, 1, 1, 0), (2, 3, 2, 1), (1, 1, 2, 0)], ids=str)
def test_fxnn_history(bench, geometry):
    node = p.History("", (tensor(4, 2),), *geometry)
    bench.check_primitive(node, model=lambda codes: node.continued(codes, None)[0])


@pytest.mark.parametrize("target", [SHALLOW, DEEP], ids=["shallow", "deep"])
def test_fxnn_fifo(bench, target):
    (codes,), source = codes_for(tensor(6)), Stream(6, 1, 6, True)
    bench.check_block(fifo("", source, target), [codes], codes, target)
    bench.check_block(fifo("", source, target, 3, 2), [codes], np.tile(codes.reshape(-1, 3), 2), target)
    whole = with_depth(fifo_of_runs("", source, target, 3), 8, target)
    sent = words(codes, source)
    cycles = bench.start_block(whole).check({"in_": beats("in_data", sent)}, {"out_": beats("out_data", sent)})
    assert cycles["out_"][0] == cycles["in_"][2] + whole.timing.latency


@pytest.mark.parametrize(("lanes", "fewer", "run"), [(6, 2, 0), (4, 1, 7), (5, 3, 5)])
def test_fxnn_serializer(bench, lanes, fewer, run):
    source = tensor(-(-(run or lanes) // lanes) * lanes)
    (codes,), block = codes_for(source), regroup("", stream_of(source, lanes), fewer, run)
    bench.check_block(block, [codes], np.pad(codes, ((0, 0), (0, fewer)))[:, : block.output.size])


@pytest.mark.parametrize(("lanes", "more", "size"), [(2, 6, 12), (1, 4, 6)])
def test_fxnn_deserializer(bench, lanes, more, size):
    (codes,), block = codes_for(tensor(size)), regroup("", Stream(size, lanes, 6, True), more, size)
    bench.check_block(block, [codes], np.pad(codes, ((0, 0), (0, -size % more)), "edge"))


@pytest.mark.parametrize("lanes", [1, 3])
def test_fxnn_skid(bench, lanes):
    block, codes = skid("", Stream(3, lanes, 6, True)), codes_for(tensor(3))
    bench.check_block(block, codes, codes[0])
    simulation = bench.start_block(block)
    readies = [simulation.tick(in_valid=1, out_ready=ready)["in_ready"] for ready in (0, 0, 1, 1, 0, 1)]
    assert readies == [1, 0, 0, 1, 1, 0]  # It follows a cycle later.


@pytest.mark.parametrize("signed", [False, True])
def test_fxnn_resize(bench, signed):
    values = Stream(4, 2, 11, signed)
    (codes,) = codes_for(tensor(4, width=11, signed=signed))
    as_bytes, block = codes.astype("<i2").view(np.uint8), to_bytes("", values)
    bench.check_block(block, [codes], as_bytes)
    bench.check_block(from_bytes("", block.output, values), [as_bytes], codes)


def axis_beats(codes, keep=(3, 3, 3)):
    """Samples of three beats, each with two slots of a byte."""
    rows = np.reshape(codes, (-1, 2))
    return [{"tdata": pack(row, 8), "tkeep": keep[n % 3], "tlast": int(n % 3 == 2)} for n, row in enumerate(rows)]


@pytest.mark.parametrize("has_batches", [False, True])
def test_fxnn_axis_input(bench, has_batches):
    (codes,), stream = codes_for(tensor(6)), Stream(6, 2, 6, True)
    simulation = bench.start_block(input_port("", stream, has_batches=has_batches))
    sent = axis_beats(codes)
    sent[2]["tlast"] = not has_batches
    cycles = simulation.check({"t": sent}, {"out_": beats("out_data", words(codes, stream))})
    assert cycles["out_"] == cycles["t"] == list(range(len(sent))) and not simulation.tick()["misframed"]

    codes[0, 2:], codes[1, 1] = 0, 0
    damaged = [sent[0] | {"tlast": 1}, sent[3] | {"tkeep": 1}, *sent[4:]]
    simulation.flow({"t": damaged}, {"out_": beats("out_data", words(codes, stream))})
    assert simulation.tick(hold=1)["misframed"]
    shut = simulation.tick(tvalid=1, out_ready=1)
    assert (shut["is_shut"], shut["tready"], shut["out_valid"]) == (1, 0, 0)


@pytest.mark.parametrize(("signed", "has_spare_row", "size"), [(True, True, 0), (False, False, 0), (False, True, 5)])
def test_fxnn_axis_output(bench, signed, has_spare_row, size):
    (codes,), stream = codes_for(tensor(6, signed=signed)), Stream(6, 2, 6, signed)
    block = output_port("", stream, size)
    simulation = bench.start_block(block if has_spare_row else without_spare_row(block))
    simulation.tick(closes=1)
    sent = beats("in_data", words(codes, stream))
    codes[:, size or 6 :] = 0
    cycles = simulation.check({"in_": sent}, {"t": axis_beats(codes, (3, 3, 1 if size else 3))})
    assert cycles["t"] == cycles["in_"] == list(range(len(sent)))


@pytest.mark.parametrize("count", [1, 3])
def test_fxnn_admit(bench, count):
    block = admit("", Stream(count, 1, 8, False))
    simulation = bench.start_block(block)
    waits = simulation.stalls()
    for step in range(12):
        assert not simulation.tick(in_valid=0, out_ready=1)["is_set"]
        # It is set once the step's input is there, and holds that back until all are.
        for go in (0, 1):
            outputs = simulation.tick(in_valid=1, go=go)
            assert (outputs["is_set"], outputs["in_ready"], outputs["out_valid"]) == (1, 0, 0)
        for word in range(step, step + count):
            ready = False
            while not ready:
                outputs = simulation.tick(go=0, in_data=word, out_ready=(ready := not next(waits)))
                assert outputs == {"is_set": 0, "in_ready": ready, "out_valid": 1, "out_data": word}


@pytest.mark.parametrize(("is_endless", "lanes", "target"), [(False, 2, SHALLOW), (True, 1, DEEP), (False, 4, DEEP)])
def test_fxnn_state(bench, is_endless, lanes, target):
    node = p.State("", (tensor(3, 1),), "", 4, Fixed(6, 0), meaning=Meaning(1.0, -5))
    block = state("", node, lanes, is_endless, target)
    simulation, held = bench.start_block(block), None
    for step, coming in enumerate(codes_for(tensor(4), samples=7)[0]):
        held = np.full(4, -5) if step == 0 or (step % 3 == 0 and not is_endless) else held
        assert simulation.tick(go=1)["is_set"]
        expected = {"out_": beats("out_data", words(held, block.output))}
        assert not simulation.tick(go=0, out_ready=0)["is_set"]
        cycles = simulation.flow({}, expected, stalls=step > 0)
        assert step or 2 + cycles["out_"][0] == block.timing.latency
        simulation.flow({"in_": beats("in_data", words(coming, block.output))}, {})
        held = coming

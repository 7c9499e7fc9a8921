"""The entities that blocks are made of, and the rule kernels, each alone against a plain model."""

import itertools

import numpy as np
import pytest
from block_bench import codes_for, tensor
from entity_bench import beats, check_stages, pack

from fxnn.formats import shift_add_reference
from fxnn.hardware.design import Word
from fxnn.learning.rules import reference


@pytest.mark.parametrize(("terms", "radix", "stages"), [(1, 2, 1), (5, 2, 3), (7, 4, 2), (4, 3, 3)])
def test_fxnn_adder_tree(bench, terms, radix, stages):
    (rows,) = codes_for(tensor(terms))
    simulation = bench.start(TERMS=terms, WIDTH=6, SUM_WIDTH=8, RADIX=radix, STAGES=stages)
    inputs = [{"addends": pack(row, 6), "offset": pack(-3, 8)} for row in rows]
    check_stages(simulation, stages, inputs, [{"sum": pack(row.sum() - 3, 8)} for row in rows])


@pytest.mark.parametrize(("lanes", "signed", "stages"), [(1, True, 1), (4, False, 2), (5, True, 3)])
def test_fxnn_maximum_tree(bench, lanes, signed, stages):
    (rows,) = codes_for(tensor(lanes, signed=signed))
    simulation = bench.start(LANES=lanes, WIDTH=6, IS_SIGNED=signed, STAGES=stages)
    expected = [{"greatest": pack(row.max(), 7), "winner": row.argmax()} for row in rows]
    check_stages(simulation, stages, [{"data": pack(row, 6)} for row in rows], expected)


@pytest.mark.parametrize(
    ("limits", "stages", "signed"), [((128, 128), 1, True), ((6, 128), 2, False), ((6, 4), 3, True)]
)
def test_fxnn_products(bench, limits, stages, signed):
    a, b = codes_for(tensor(2, width=9, signed=signed), tensor(2, width=6, signed=not signed))
    formats = {"A_WIDTH": 9, "A_SIGNED": signed, "B_WIDTH": 6, "B_SIGNED": not signed, "OUT_WIDTH": 15}
    simulation = bench.start(LANES=2, **formats, LIMITS=limits, STAGES=stages)
    inputs = [{"a": pack(left, 9), "b": pack(right, 6)} for left, right in zip(a, b)]
    check_stages(simulation, stages, inputs, [{"products": pack(row, 15)} for row in a * b])


@pytest.mark.parametrize(("shift", "stages"), [(0, 3), (2, 4)])
def test_fxnn_softmax_table(bench, shift, stages):
    table, pairs = [16, 11, 8, 5, 3, 2, 1], np.sort(codes_for(tensor(2))[0])
    simulation = bench.start(WIDTH=6, INDEX_SHIFT=shift, FRAC_BITS=4, ENTRIES=table, STYLE="auto", STAGES=stages)
    inputs = [{"value": pack(value, 6), "greatest": pack(greatest, 6)} for value, greatest in pairs]
    indices = np.ceil((pairs[:, 1] - pairs[:, 0]) / 2**shift).astype(int)
    check_stages(simulation, stages, inputs, [{"power": table[min(index, 6)]} for index in indices])


@pytest.mark.parametrize(("operation", "low", "high"), [("product", -255, 255), ("sqrt", 0, 255), ("s", -2000, 2000)])
def test_fxnn_shift_add(bench, operation, low, high):
    x, y = np.random.default_rng(0).integers(low, high, (2, 60))
    results = getattr(shift_add_reference, operation)(*(x, y)[: 1 + (operation == "product")], 8)
    simulation, held = bench.start(OPERATION=operation, WIDTH=13, FRAC_BITS=8), None
    for left, right, result, waits in zip(x, y, results, simulation.stalls()):
        assert simulation.tick(x=pack(left, 13), y=pack(right, 13), enable=not waits) == {"result": held}
        held = held if waits else pack(result, 13)


@pytest.mark.parametrize(("stages", "looks_ahead"), [(1, False), (3, False), (3, True)])
def test_fxnn_pipeline(bench, stages, looks_ahead):
    simulation, held = bench.start(STAGES=stages, LOOKS_AHEAD=looks_ahead), [None] * stages

    def with_registers(outputs):
        """They load as `advance` says, and the first numbers the beats."""
        nonlocal held
        if outputs["out_valid"] and simulation.inputs["out_ready"]:
            left.append(held[-1])
        loads = f"{outputs['advance']:0{stages}b}"
        coming = [next(numbers) if loads[0] == "1" else None, *held]
        held = [new if load == "1" else old for load, new, old in zip(loads, coming, held)]
        return {}

    for stalls in (False, True):
        left, numbers = [], itertools.count()
        cycles = simulation.flow({"in_": [{}] * 60}, {"out_": [{}] * 60}, stalls, with_registers)
        assert left == list(range(60))
        assert stalls or cycles["out_"] == list(range(stages, stages + 60))
    # Gaps close up behind a stall, so it takes a beat for each stage.
    taken = [simulation.tick(in_valid=n % 2, out_ready=0)["in_ready"] and n % 2 for n in range(12)]
    assert sum(taken) == stages
    simulation.reset()
    assert not simulation.tick()["out_valid"]


def test_fxnn_fork(bench):
    simulation, sixty = bench.start(), [{}] * 60
    assert simulation.check({"in_": sixty}, {"a_": sixty, "b_": sixty})["b_"] == list(range(60))
    cycles = simulation.flow({"in_": sixty}, {"a_": sixty, "b_": sixty})
    assert cycles["in_"] == list(map(max, cycles["a_"], cycles["b_"])) and cycles["a_"] != cycles["b_"]


def walk(simulation, counts):
    """Yields whether to step in each cycle, and the indices of nested loops before that, the innermost first."""
    order = [indices[::-1] for indices in itertools.product(*map(range, counts[::-1]))]
    for steps in (len(order) + 2, 2 * len(order) + 3):
        waits = simulation.stalls()
        for indices in itertools.islice(itertools.cycle(order), steps):
            while next(waits):
                yield False, indices
            yield True, indices
        simulation.reset()


def flags(values):
    """As a vector that counts upward holds them."""
    return pack(list(values)[::-1], 1)


@pytest.mark.parametrize("counts", [(5,), (3, 1, 2, 4)], ids=str)
def test_fxnn_loops(bench, counts):
    simulation = bench.start(COUNTS=counts)
    for step, indices in walk(simulation, counts):
        ends = [index == count - 1 for index, count in zip(indices, counts)]
        moves = [step and all(ends[:inner]) for inner in range(len(counts))]
        assert simulation.tick(step=step) == {"moves": flags(moves), "at_end": flags(ends), "indices": pack(indices, 8)}


@pytest.mark.parametrize(("counts", "strides", "start"), [((5,), (3,), 0), ((3, 1, 2, 4), (2, 9, 0, 7), -4)], ids=str)
def test_fxnn_tracker(bench, counts, strides, start):
    simulation = bench.start(COUNTS=counts, STRIDES=strides, START=start, WIDTH=5)
    for step, indices in walk(simulation, counts):
        at_end = flags(index == count - 1 for index, count in zip(indices, counts))
        assert simulation.tick(step=step, at_end=at_end) == {"value": pack(start + np.dot(indices, strides), 5)}


PADDED = [*range(30, 0, -1), *range(200), *[-1] * 20]


@pytest.mark.parametrize(
    "table", [[4], [-1, 0, 5, 2], list(range(6, 200, 3)), [2, 1, *range(200), 198, -1], PADDED], ids=len
)
def test_fxnn_table_walk(bench, table):
    simulation = bench.start(TABLE=table, LEAST=-1, GREATEST=200)
    for step, (index,) in walk(simulation, (len(table),)):
        assert simulation.tick(step=step, index=index) == {"entry": pack(table[index], 32)}


@pytest.mark.parametrize("count", [1, 5])
def test_fxnn_constants(bench, count):
    (rows,) = codes_for(tensor(2), samples=count)
    simulation = bench.start(BEATS=count, LANES=2, WIDTH=6, VALUES=rows.ravel().tolist(), STYLE="auto")
    for step, (index,) in walk(simulation, (count,)):
        simulation.tick(step=step)
        assert not step or simulation.tick(step=0) == {"data": pack(rows[index], 6)}


@pytest.mark.parametrize(("depth", "width", "is_in_file"), [(5, 6, False), (1030, 6, True), (3, 40, False)])
def test_fxnn_memory(bench, tmp_path, depth, width, is_in_file):
    (rows,) = codes_for(tensor(2, width=width), samples=depth)
    (tmp_path / "words.mem").write_text("".join(f"{pack(row, width):0{2 * width}b}\n" for row in rows))
    listed = rows if width < 32 else rows[..., None] >> np.array([0, 16, 32]) & 0xFFFF
    contents = {"VALUES": [0], "FILE_NAME": "../words.mem"} if is_in_file else {"VALUES": listed.ravel().tolist()}
    simulation, held = bench.start(DEPTH=depth, LANES=2, WIDTH=width, STYLE="auto", **contents), None
    for number, waits in zip(range(60), simulation.stalls()):
        address = -7 * number % depth
        assert simulation.tick(address=address, enable=not waits) == {"data": held}
        held = held if waits else pack(rows[address], width)


@pytest.mark.parametrize("depth", [2, 7])
def test_fxnn_ram(bench, depth):
    simulation, contents, read = bench.start(DEPTH=depth, WIDTH=9, STYLE="auto"), [0] * depth, 0
    for number, waits in zip(range(80), simulation.stalls()):
        write_at, read_at = simulation.random.sample(range(depth), 2)
        outputs = simulation.tick(writes=not waits, write_at=write_at, written=5 * number, read_at=read_at)
        assert outputs == {"word": read}
        read = contents[read_at]
        contents[write_at] = contents[write_at] if waits else 5 * number


@pytest.mark.parametrize(("depth", "deep", "whole"), [(4, False, False), (16, True, False), (8, False, True)])
def test_fxnn_ring(bench, depth, deep, whole):
    """Each frame's pairs are read backwards, and a word of padding follows the first."""
    addresses, keeps = (1, 0, None, 3, 2, 5, 4), (0, 0, 2, 2, 2, 4, 4)
    frame = [
        {"request_address": address or 0, "request_keep": keep, "request_blank": address is None}
        | {"request_last": address == 4, "padding": 255}
        for address, keep in zip(addresses, keeps)
    ]
    expected = [255 if address is None else first + address for first in range(0, 60, 6) for address in addresses]
    simulation = bench.start(SIZE=6, DEPTH=depth, WIDTH=8, STYLE="auto", DEEP=deep, WHOLE=whole)
    sent = {"in_": beats("in_data", range(60)), "request_": frame * 10}
    cycles = simulation.check(sent, {"out_": beats("out_data", expected)})
    assert cycles["out_"][0] == cycles["in_"][5 if whole else 1] + 2 + deep


def check_kernel(bench, lanes, column_count, uses, ports=("setting",)):
    """Calls of every use and of several lengths follow each other."""
    random, sent, expected = np.random.default_rng(0), [], []
    values = np.array([0, 0, 0, -0.0, 1.5, -1.5, np.inf, np.nan], np.float32).view(np.int32)
    start = 2**32 - 2

    def framed(side, columns):
        for first in range(0, columns.shape[1], lanes):
            part = columns[:, first : first + lanes]
            data = pack(np.pad(part, ((0, 0), (0, lanes - part.shape[1]))), 32)
            is_last = int(first + lanes >= columns.shape[1])
            yield {f"{side}_data": data, f"{side}_keep": (1 << part.shape[1]) - 1, f"{side}_last": is_last}

    for chosen, comparison in itertools.product(itertools.product(*map(range, uses)), range(4)):
        settings = [reference.Setting(use, comparison, int(random.choice(values))) for use in chosen]
        columns = random.choice(values, (column_count, random.integers(1, 12)))
        held = {port: pack(scalar, 32) | test << 32 | use << 34 for port, (use, test, scalar) in zip(ports, settings)}
        sent += [beat | held for beat in framed("in", columns)]
        result = getattr(reference, bench.entity.removeprefix("fxnn_"))(*settings, columns)
        if counts := isinstance(result, list):
            expected.append({"out_data": pack([start + total for total in result], 64)})
        else:
            expected += framed("out", np.reshape(result, (-1, columns.shape[1])))
    generics = {"START": Word(f'x"{start:016X}"')} if counts else {}
    bench.start(LANES=lanes, **generics).check({"in_": sent}, {"out_": expected})


@pytest.mark.parametrize("lanes", [1, 3])
def test_fxnn_count_conditional(bench, lanes):
    check_kernel(bench, lanes, 4, [5])


@pytest.mark.parametrize("lanes", [1, 3])
def test_fxnn_rule_logic(bench, lanes):
    check_kernel(bench, lanes, 5, [3])


@pytest.mark.parametrize("lanes", [1, 3])
def test_fxnn_increment_conditional(bench, lanes):
    check_kernel(bench, lanes, 3, [4])


@pytest.mark.parametrize("lanes", [1, 3])
def test_fxnn_logic_then_count(bench, lanes):
    check_kernel(bench, lanes, 7, [2, 4], ("setting", "count_setting"))

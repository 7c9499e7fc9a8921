"""The NPU's parts, each on its own and cycle by cycle."""

from dataclasses import astuple, replace

import numpy as np
import pytest
from cycle_bench import bits, literals, run_cycles
from npus import timing_for
from support import need

from fxnn.formats.reference import shift_and_round
from fxnn.npu.instructions import ROUNDINGS, Compute, Operation, compute_bytes, wrapped

SMALL = timing_for("icebreaker").core
FAST = replace(timing_for("ulx3s-25f").core, scratchpad_bytes=256, weight_words=16)
IDLE = Compute.decoded(bytes(100), SMALL)
pytestmark = pytest.mark.usefixtures("with_ghdl")


@pytest.fixture
def with_ghdl():
    need("ghdl")


def run(folder, entity, generics, inputs, outputs, shown=None):
    """An output that is not yet known is None."""
    texts = run_cycles(folder, entity, generics, inputs, outputs, shown, packages=["fxnn_pkg", "fxnn_npu_pkg"])
    return {name: [int(text, 2) if set(text) <= set("01") else None for text in each] for name, each in texts.items()}


def vhdl(core):
    return str(astuple(core)).lower()


def levels(values):
    return "std_logic", [f"'{int(value)}'" for value in values]


def numbers(values, width, kind="unsigned"):
    return f"{kind}({width - 1} downto 0)", literals(values, width)


def instructions(core, *each):
    width = 8 * compute_bytes(core)
    texts = literals([int.from_bytes(one.encoded(core), "little") for one in each], width)
    return "instruction_type", [f"decoded(resize(unsigned'({text}), {width}), {vhdl(core)})" for text in texts]


def extremes_and_others(random, width, count):
    half = 1 << width - 1
    ends = random.choice([-half, -half + 1, -1, 0, 1, half - 1], count)
    return np.where(random.random(count) < 0.4, ends, random.integers(-half, half, count))


def test_products_of_bytes(tmp_path):
    a, b = (extremes_and_others(np.random.default_rng(seed), 8, 400) for seed in (0, 1))
    inputs = {"a": numbers(a, 8, "std_logic_vector"), "b": numbers(b, 8, "std_logic_vector")}
    found = run(tmp_path, "fxnn_npu_byte_product", {}, inputs, {"product": "std_logic_vector(15 downto 0)"})["product"]
    assert found[1:] == (a * b % 2**16).tolist()[:-1]
    pairs = {name: numbers(x[::2] % 256 + (x[1::2] << 8), 16, "std_logic_vector") for name, x in (("a", a), ("b", b))}
    enabled = {"enable": levels([1] * 200)}
    found = run(tmp_path, "fxnn_product_pair", {}, pairs | enabled, {"products": "std_logic_vector(31 downto 0)"})[
        "products"
    ]
    assert found[1:] == (a * b).astype("<i2").view("<u4").tolist()[:-1]


@pytest.mark.parametrize("core", [SMALL, FAST], ids=["spram", "block_ram"])
def test_the_scratchpad_gives_a_window_at_any_byte(tmp_path, core):
    random, size, width = np.random.default_rng(0), core.port_bytes, (core.scratchpad_bytes - 1).bit_length()
    words = random.integers(256, size=(24, size), dtype=np.uint8)
    masks, rows, memory = random.integers(1, 1 << size, 24), random.integers(6, size=24), np.zeros((8, size), np.uint8)
    for word, mask, row in zip(words, masks, rows):
        memory[row] = np.where(mask >> np.arange(size) & 1, word, memory[row])
    starts = list(range(5 * size))
    idle = [0] * (len(starts) + 4)
    inputs = {
        "writes": numbers([*masks, *idle], size, "std_logic_vector"),
        "write_at": numbers([*rows * size, *idle], width),
        "written": numbers([*(int.from_bytes(word, "little") for word in words), *idle], 8 * size),
        "read_at": numbers([*[size + 1] * 24, *starts, 0, 0, 0, 0], width),
    }
    generics = {"CORE": vhdl(core), "STYLE": '"block"'}
    found = run(tmp_path, "fxnn_npu_scratchpad", generics, inputs, {"window": bits(8 * size)})["window"]
    assert found[28:] == [int.from_bytes(memory.tobytes()[start : start + size], "little") for start in starts]


def test_the_writer_gathers_elements_into_words(tmp_path):
    places, sizes = [0, 1, 2, 4, 8, 24, 30, 30, 30], [0, 0, 1, 2, 0, 2, 1, 0, 0]
    inputs = {
        "rst": levels([0] * 9),
        "valid": levels([1] * 7 + [0, 0]),
        "at": numbers(places, 8),
        "size": numbers(sizes, 2),
        "value": numbers([0x11, 0x22, 0x4433, 0x88776655, 0x99, 0xDDCCBBAA, 0xFFEE, 0, 0], 32),
        "flush": levels([0] * 7 + [1, 1]),
        "granted": levels([1] * 9),
    }
    outputs = {"writes": "std_logic", "mask": "std_logic_vector(7 downto 0)", "word_at": bits(8), "word": bits(64)}
    found = run(tmp_path, "fxnn_npu_writer", {"CORE": vhdl(FAST), "MOST_BYTES": 4}, inputs, outputs)
    written = [
        (at, bytes(byte for place, byte in enumerate(word.to_bytes(8, "little")) if mask >> place & 1).hex(), mask)
        for writes, mask, at, word in zip(*found.values())
        if writes
    ]
    assert written == [(0, "1122334455667788", 0xFF), (8, "99", 0x01), (24, "aabbccddeeff", 0xCF)]


@pytest.mark.parametrize("core", [SMALL, FAST], ids=["pace_4", "pace_1"])
def test_the_sequencer_walks_its_loops_and_leaves_time_to_drain(tmp_path, core):
    loops = {"limits": (1, 0, 1, 1, 2, 0), "source_at": 7, "source_jumps": (1, 0, 10, -5, 20, 0), "last_lane": 1}
    given, cycles = replace(IDLE, operation=Operation.CONVOLUTION, **loops), 120
    inputs = {"rst": levels([0] * cycles), "start": levels([1] + [0] * (cycles - 1))}
    inputs |= {"instruction": instructions(core, *[given] * cycles), "may_read": levels(np.arange(cycles) % 5 > 0)}
    outputs = {"read_at": bits((core.scratchpad_bytes - 1).bit_length()), "step": "step_type"}
    shown = ["step.valid", "step.first", "step.last", "step.then_comes", "read_at"]
    found = run(tmp_path, "fxnn_npu_sequencer", {"CORE": vhdl(core)}, inputs, outputs, shown)
    steps = [(cycle, *rest) for cycle, (valid, *rest) in enumerate(zip(*found.values())) if valid]
    assert [step[4] for step in steps] == [
        7 + 39 * x + 7 * group + tap for x in range(3) for group in (0, 1) for tap in (0, 1, 11, 12)
    ]
    assert [step[1:3] for step in steps] == [(1, 0), (0, 0), (0, 0), (0, 1)] * 6
    assert [step[3] for step in steps[3::4]] == [0, 1, 0, 1, 0, 3]
    assert (np.diff([step[0] for step in steps[3::4]]) >= np.array([core.lanes, 2] * 3)[:5] * core.pace).all()


@pytest.mark.parametrize(("core", "latency"), [(SMALL, 5), (FAST, 4)], ids=["by_halves", "at_once"])
def test_the_multiplier_is_exact(tmp_path, core, latency):
    random = np.random.default_rng(0)
    x, multiplier, addend = (extremes_and_others(random, 32, 150) for _ in range(3))

    def held(values):
        return [*np.repeat(values, core.pace), *[0] * latency]

    inputs = {"x": numbers(held(x), 32, "signed"), "multiplier": numbers(held(multiplier), 32, "signed")}
    inputs |= {"addend": numbers(held(addend), 32, "signed"), "in_tag": numbers(held(range(150)), 8)}
    inputs |= {"rst": levels(held([0] * 150)), "in_valid": levels([1, *[0] * (core.pace - 1)] * 150 + [0] * latency)}
    outputs = {"out_valid": "std_logic", "result": "signed(63 downto 0)", "out_tag": bits(8)}
    found = run(tmp_path, "fxnn_npu_multiplier", {"CORE": vhdl(core), "TAG_BITS": 8}, inputs, outputs)
    results = [(tag, wrapped(result, 64)) for valid, result, tag in zip(*found.values()) if valid]
    assert results == list(enumerate((x * multiplier + addend).tolist()))


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_the_rounder_rounds_once_or_twice_and_clamps(tmp_path, rounding):
    random, floor_bits = np.random.default_rng(0), 5 * (ROUNDINGS.index(rounding) % 2)
    shifts = random.integers(64, size=300)
    # Most are near a tie, and of a size that is not clamped.
    values = random.integers(-300, 300, 300) << np.clip(shifts - 1, 0, 52)
    values = np.where(
        random.random(300) < 0.2, random.integers(-(2**62), 2**62, 300), values + random.integers(-1, 2, 300)
    )
    given = replace(IDLE, rounding=ROUNDINGS.index(rounding), floor_bits=floor_bits, zero_point=-7, low=-100, high=120)
    inputs = {"exact_value": numbers([*values, 0, 0, 0, 0], 64, "signed"), "shift": numbers([*shifts, 0, 0, 0, 0], 7)}
    inputs["instruction"] = instructions(SMALL, *[given] * 304)
    found = run(tmp_path, "fxnn_npu_rounder", {"CORE": vhdl(SMALL)}, inputs, {"result": "signed(31 downto 0)"})[
        "result"
    ]
    expected = np.clip(shift_and_round(values >> floor_bits << floor_bits, shifts, rounding) - 7, -100, 120)
    assert [wrapped(each, 32) for each in found[4:]] == expected.tolist()


def test_an_early_tlast_is_completed_with_zeros(tmp_path):
    """The sample has three beats of two bytes, and the packet ends after its third byte."""
    cycles = 10
    inputs = {name: levels([level] * cycles) for name, level in {"rst": 0, "receives": 1, "in_ready": 1}.items()}
    inputs |= {name: levels([0] * cycles) for name in ("out_valid", "m_tready")}
    inputs |= {"strobes": numbers([3] * cycles, 2, "std_logic_vector"), "out_data": numbers([0] * cycles, 16)}
    inputs |= {"s_tvalid": levels([1] * cycles), "s_tdata": numbers([1, 2, 3, 3, *[9] * 6], 8, "std_logic_vector")}
    inputs |= {"s_tlast": levels([0, 0, 1, 1, *[0] * 6]), "ends_sample": levels([0] * 6 + [1] * 3 + [0])}
    outputs = {"in_valid": "std_logic", "in_data": bits(16), "s_tready": "std_logic", "misframed": "std_logic"}
    found = run(tmp_path, "fxnn_npu_streams", {"BEAT_BYTES": 2}, inputs, outputs)
    assert [data for valid, data in zip(found["in_valid"], found["in_data"]) if valid] == [0x0201, 3, 0]
    assert (found["s_tready"], found["misframed"][-1]) == ([1, 1, 0, 1, 0, 0, 0, 0, 0, 1], 1)

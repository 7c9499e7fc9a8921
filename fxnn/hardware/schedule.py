"""Finds the latency and the initiation interval, and the buffers with which the hardware meets them exactly.

No block ever acts later for having had its inputs, or room for its outputs, sooner. So the hardware is no faster
than it would be with endless buffers, and no slower than any timetable in which nothing stalls. We find two such
timetables that are as fast as endless buffers, for one sample alone and for a steady flow, and size the buffers
for both. Since a timetable exists, no pattern of stalls can deadlock the design. A source that cannot wait has a third
timetable, in which its beats come evenly.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fxnn.hardware.blocks.movement.fifo import fifo, fifo_of_runs
from fxnn.hardware.blocks.movement.ring import ring_delay, with_depth
from fxnn.hardware.design import Block, Stream, Trait
from fxnn.hardware.targets.target import Target

_NEVER = 1 << 60


class _Times(NamedTuple):
    """Event n happens in cycle n + lag, with the lag of the last mark up to n."""

    marks: np.ndarray
    lags: np.ndarray

    @classmethod
    def of(cls, cycles: np.ndarray) -> "_Times":
        return cls(np.arange(len(cycles)), cycles - np.arange(len(cycles)))

    def at(self, events: np.ndarray) -> np.ndarray:
        return events + self.lags[np.searchsorted(self.marks, events, "right") - 1]


class _Deadlines(NamedTuple):
    """Event n is due in cycle n + lag, with the lag of the first mark from n on."""

    marks: np.ndarray
    lags: np.ndarray

    @classmethod
    def of(cls, times: _Times, count: int) -> "_Deadlines":
        return cls(np.append(times.marks[1:], count) - 1, times.lags)

    def at(self, events: np.ndarray) -> np.ndarray:
        return events + self.lags[np.searchsorted(self.marks, events)]


class _Timetable(NamedTuple):
    steps: dict[Block, _Times]
    beats: dict[Stream, _Times]
    period: int | None


_Port = tuple[Block, int]
_Place = tuple[int, int]  # The same, by the block's number.


class StandIns(NamedTuple):
    """The same blocks for two frames with few rows. Cycles and buffers grow steadily with the rows, if at all."""

    short: list[Block]
    longer: list[Block]
    distance: Fraction  # From the short one to the real frame, where the longer one is at 1.

    def extended(self, short: int, longer: int) -> int:
        return max(math.ceil(short + (longer - short) * self.distance), short, longer)


def add_buffers(
    blocks: list[Block], target: Target, stand_ins: StandIns | None = None, pace: int = 0
) -> tuple[list[Block], dict[Stream, int], int]:
    """Returns the blocks with FIFOs and every ring's DEPTH, each stream's last cycle, and the initiation interval.

    With a `pace`, the design never stalls an input whose samples each take so many cycles.
    """
    versions = [stand_ins.short, stand_ins.longer] if stand_ins else [blocks]
    buffered, all_tables = _timetables(versions, target, is_steady=True, pace=pace)
    held = [_most_held(version, buffered, tables, target) for version, tables in zip(versions, all_tables)]
    ends = [
        [int(tables[0].beats[block.output].at(np.array(block.output.beats - 1))) for block in version]
        for version, tables in zip(versions, all_tables)
    ]
    if stand_ins:
        held[0] = {place: stand_ins.extended(count, held[1][place]) for place, count in held[0].items()}
        ends[0] = list(map(stand_ins.extended, *ends))
    last_cycles = {block.output: end for block, end in zip(blocks, ends[0])}
    return _with_buffers(blocks, held[0], target), last_cycles, max(block.timing.steps for block in blocks)


def add_buffers_to_step(blocks: list[Block], target: Target) -> tuple[list[Block], dict[Stream, np.ndarray]]:
    """For a step of a loop, which never overlaps the next. With the cycle of each of a stream's beats."""
    buffered, (tables,) = _timetables([blocks], target, is_steady=False)
    extended = _with_buffers(blocks, _most_held(blocks, buffered, tables, target), target)
    return extended, {stream: times.at(np.arange(stream.beats)) for stream, times in tables[0].beats.items()}


def _timetables(
    versions: list[list[Block]], target: Target, is_steady: bool, pace: int = 0
) -> tuple[set[_Place], list[list[_Timetable]]]:
    """Returns the inputs that have a buffer. For each version, it gives the timetables of one sample and of a flow."""
    blocks = versions[0]
    places = [(number, port) for number, block in enumerate(blocks) for port in range(len(block.inputs))]
    buffered = {(number, port) for number, port in places if blocks[number].timing.reads or blocks[number].timing.lead}
    through_fifo = fifo("", Stream(1, 1, 1, False), target).timing.latency
    while True:
        all_tables, waiting = [], set()
        for version in versions:
            # The cycles from a beat's arrival until a step can use it.
            leads = {
                (version[number], port): version[number].timing.lead or through_fifo * ((number, port) in buffered)
                for number, port in places
            }
            periods = [None, max(block.timing.steps for block in version)] if is_steady else [None]
            all_tables.append(tables := [_timetable(version, leads, period) for period in periods])
            if pace >= max(block.timing.steps for block in version):
                tables.append(_timetable(version, leads, pace, is_paced=True))
            free = (place for place in places if place not in buffered)
            waiting |= {(n, port) for n, port in free if any(_waits(version[n], port, table) for table in tables)}
        if not waiting:
            return buffered, all_tables
        buffered |= waiting


def _most_held(
    blocks: list[Block], buffered: set[_Place], tables: list[_Timetable], target: Target
) -> dict[_Place, int]:
    held = {}
    for number, port in buffered:
        block = blocks[number]
        stream, steps = block.inputs[port], block.timing.spelt_out
        if steps.frees is not None:
            held[number, port] = _held(stream, block, steps.frees, 0, tables) + block.timing.keeps
        else:
            frees = (block.timing.reads or steps.needs)[port]
            frees = np.arange(stream.beats) if frees is None else frees
            held[number, port] = _held(stream, block, frees, ring_delay(target), tables)
    return held


def _with_buffers(blocks: list[Block], held: dict[_Place, int], target: Target) -> list[Block]:
    depths = {place: 1 << (count - 1).bit_length() for place, count in held.items()}
    extended = []
    for number, block in enumerate(blocks):
        if block.timing.lead:
            extended.append(with_depth(block, depths[number, 0], target))
            continue
        inputs = list(block.inputs)
        for port, stream in enumerate(block.inputs):
            if (number, port) in depths:
                if block.timing.reads:
                    buffer = fifo_of_runs(block.layer, stream, target, stream.beats // block.output.beats)
                else:
                    buffer = fifo(block.layer, stream, target)
                extended.append(with_depth(buffer, depths[number, port], target))
                inputs[port] = buffer.output
        extended.append(replace(block, inputs=inputs))
    return extended


def _timetable(
    blocks: Sequence[Block], leads: dict[_Port, int], period: int | None, is_paced: bool = False
) -> _Timetable:
    """Inputs come as late as they can without delaying an output, and all else as soon as it can.

    The exceptions are blocks that start late, such as one that spreads an image out into windows. They start as late
    as their readers allow, so that what waits is their input, which is smaller.
    """
    inputs = [block for block in blocks if not block.inputs]
    starts = {block: np.arange(block.timing.steps) for block in inputs}
    if is_paced and period:
        starts = {block: steps * period // len(steps) for block, steps in starts.items()}
    else:
        outputs = {block for block in blocks if block.has(Trait.IS_SINK)}
        starts = _latest(blocks, leads, _forward(blocks, leads, starts, period), outputs, inputs)
    table = _forward(blocks, leads, starts, period)
    if heads := [block for block in blocks if block.has(Trait.STARTS_LATE)]:
        others = {block for block in blocks if not block.has(Trait.STARTS_LATE | Trait.MAY_RUN_LATE)}
        table = _forward(blocks, leads, starts | _latest(blocks, leads, table, others, heads), period)
    return table


def _forward(
    blocks: Sequence[Block], leads: dict[_Port, int], starts: dict[Block, np.ndarray], period: int | None
) -> _Timetable:
    table = _Timetable({}, {}, period)
    for block in blocks:
        timing = block.timing.spelt_out
        bounds = [_Times(np.zeros(1, int), np.array([-_NEVER if period else 0]))]
        if block in starts:
            bounds.append(_Times.of(starts[block]))
        for port, (stream, needs) in enumerate(zip(block.inputs, timing.needs)):
            arrivals = table.beats[stream]
            lead = leads[block, port]
            if needs is None:
                bounds.append(_Times(arrivals.marks, arrivals.lags + lead))
            else:
                bounds.append(_Times(needs, arrivals.at(np.arange(stream.beats)) + lead - needs))
        marks, lags = _in_order(bounds)
        lags = np.maximum.accumulate(lags)
        if period:  # The first step follows the last of the sample before.
            lags = np.maximum(lags, lags[-1] + timing.steps - period)
        changes = np.diff(lags, prepend=-2 * _NEVER) > 0
        steps = table.steps[block] = _Times(marks[changes], lags[changes])
        if timing.gives is None:
            table.beats[block.output] = _Times(steps.marks, steps.lags + timing.delay)
        else:
            table.beats[block.output] = _Times.of(steps.at(timing.gives) + timing.delay)
    return table


def _latest(
    blocks: Sequence[Block], leads: dict[_Port, int], soonest: _Timetable, fixed: set[Block], wanted_for: list[Block]
) -> dict[Block, np.ndarray]:
    """The latest cycle for each step of some blocks, such that the `fixed` ones keep their times."""
    due: dict[Stream, list[_Deadlines]] = defaultdict(list)
    latest = {}
    for block in reversed(blocks):
        timing = block.timing.spelt_out
        beats = np.arange(block.output.beats if timing.gives is not None else 0)
        bounds = [_Deadlines(np.array([timing.steps - 1]), np.array([_NEVER]))]
        if block in fixed:
            bounds.append(_Deadlines.of(soonest.steps[block], timing.steps))
        for wanted in due[block.output]:
            if timing.gives is None:
                bounds.append(_Deadlines(wanted.marks, wanted.lags - timing.delay))
            else:
                bounds.append(_Deadlines(timing.gives, wanted.at(beats) - timing.delay - timing.gives))
        marks, lags = _in_order(bounds)
        lags = np.minimum.accumulate(lags[::-1])[::-1]
        if soonest.period:
            lags = np.minimum(lags, lags[0] + soonest.period - timing.steps)
        steps = _Deadlines(marks, lags)
        for port, (stream, needs) in enumerate(zip(block.inputs, timing.needs)):
            cycles = _Times(marks, lags) if needs is None else _Times.of(steps.at(needs))
            least = np.minimum.accumulate(cycles.lags[::-1])[::-1]
            due[stream].append(_Deadlines(cycles.marks, least - leads[block, port]))
        if block in wanted_for:
            events = np.arange(timing.steps)
            lags = steps.at(events) - events
            # Steps that nothing waits for just follow the others.
            idle = -_NEVER if block.inputs else 0
            latest[block] = events + np.maximum.accumulate(np.where(lags > _NEVER // 2, idle, lags))
    return latest


def _in_order(bounds: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    marks, lags = (np.concatenate(parts) for parts in zip(*bounds))
    order = np.argsort(marks, kind="stable")
    return marks[order], lags[order]


def _waits(block: Block, port: int, table: _Timetable) -> bool:
    stream, needs, steps = block.inputs[port], block.timing.spelt_out.needs[port], table.steps[block]
    beats = np.union1d(steps.marks, table.beats[stream].marks) if needs is None else np.arange(stream.beats)
    return bool((steps.at(beats if needs is None else needs) != table.beats[stream].at(beats)).any())


def _held(stream: Stream, reader: Block, frees: np.ndarray, cycles_early: int, tables: list[_Timetable]) -> int:
    """The most beats that are ever there at once.

    A ring's ready is a register, so a place that is freed in one cycle can be filled two cycles later.
    """
    beats, held = np.arange(stream.beats), 2
    for table in tables:
        freed, before = table.steps[reader].at(frees) - cycles_early, table.beats[stream].at(beats) - 2
        laps = (before - freed[0]) // table.period if table.period else 0
        gone = laps * stream.beats + np.searchsorted(freed, before - laps * (table.period or 0), "right")
        held = max(held, int((beats + 1 - gone).max()))
    return held

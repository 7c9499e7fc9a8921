"""Orders the tasks so that transfers run while the engine computes, and counts the cycles on the way.

The tasks come in an order that is right but slow. Each depends only on earlier ones, so the first that is left can
always go. The mover does one transfer at a time, and so only the engine's present computation needs waiting for.
"""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fxnn.npu.tasks import Computing, Moving, Queue, Space, Span, Task
from fxnn.npu.timing import Timing

_GRAINS = {Space.SCRATCHPAD: 16, Space.WEIGHTS: 1, Space.CHANNELS: 1, Space.EXTERNAL: 64}


class Issued(NamedTuple):
    task: Task
    waits: bool


@dataclass
class LayerCycles:
    done: float = 0
    computing: float = 0
    waiting: float = 0  # The engine is idle, since an instruction, weights or activations have not come yet.


@dataclass
class Schedule:
    issued: list[Issued] = field(default_factory=list)
    cycles: float = 0
    layers: dict[str, LayerCycles] = field(default_factory=lambda: defaultdict(LayerCycles))


class _Pending(NamedTuple):
    number: int
    task: Task
    after: list[int]  # For each queue, the number of the last task that must come first.


def scheduled(tasks: Sequence[Task], timing: Timing, external_bytes: int) -> Schedule:
    core = timing.core
    sizes = core.scratchpad_bytes, core.weight_words, core.channels, external_bytes + _GRAINS[Space.EXTERNAL]
    return _Scheduler(_with_dependencies(tasks, dict(zip(Space, sizes))), timing).run()


def _with_dependencies(tasks: Sequence[Task], sizes: dict[Space, int]) -> list[_Pending]:
    last_reads, last_writes = (
        {space: np.full((len(Queue), size // _GRAINS[space]), -1, np.int32) for space, size in sizes.items()}
        for _ in range(2)
    )

    def grains(spans: list[Span]) -> list[tuple[Space, slice]]:
        """A span that passes the end of a ring goes on at its start."""
        found = []
        for space, start, stop in spans:
            found.append((space, slice(start // _GRAINS[space], -(-stop // _GRAINS[space]))))
            if stop > sizes[space]:
                found.append((space, slice(0, stop - sizes[space])))
        return found

    pending, latest = [], [-1] * len(Queue)
    for number, task in enumerate(tasks):
        reads, writes = map(grains, task.spans())
        earlier = [last_writes[space][:, part] for space, part in reads + writes]
        earlier += [last_reads[space][:, part] for space, part in writes]
        after = np.max([each.max(axis=1, initial=-1) for each in earlier], 0).tolist()
        if isinstance(task, Moving) and task.is_outward and task.is_final:
            after = list(latest)  # A host may reset the core once it has the answer, so what a stream keeps is done.
        pending.append(_Pending(number, task, after))
        latest[task.queue] = number
        for marks, parts in ((last_reads, reads), (last_writes, writes)):
            for space, part in parts:
                marks[space][task.queue, part] = number
    return pending


class _Scheduler:
    def __init__(self, pending: list[_Pending], timing: Timing) -> None:
        self._timing, self._schedule = timing, Schedule()
        self._queues = [deque(each for each in pending if each.task.queue == queue) for queue in Queue]
        self._now = self._engine_end = self._port_share = 0.0
        self._running: _Pending | None = None  # Until a transfer has waited for it.

    def run(self) -> Schedule:
        timing = self._timing
        while ready := sorted(queue[0] for queue in self._queues if queue and self._is_ready(queue[0])):
            urgent = self._most_urgent(ready)
            fillers = [each for each in ready if not self._must_wait(each) and isinstance(each.task, Moving)]
            spare = self._engine_end - self._now - 2 * timing.fetch
            if not (self._must_wait(urgent) and any(self._fill(each, spare) for each in fillers)):
                self._issue(urgent)
        self._schedule.cycles = max(self._now, self._engine_end)
        return self._schedule

    def _is_ready(self, each: _Pending) -> bool:
        return all(not queue or queue[0].number > after for queue, after in zip(self._queues, each.after))

    def _must_wait(self, each: _Pending) -> bool:
        running = self._running
        return bool(running and (isinstance(each.task, Computing) or each.after[Queue.COMPUTING] >= running.number))

    def _most_urgent(self, ready: list[_Pending]) -> _Pending:
        """The next computation, or else a transfer that it needs."""
        if not self._queues[Queue.COMPUTING]:
            return ready[0]
        coming = self._queues[Queue.COMPUTING][0]
        needed = [each for each in ready if each is coming or each.number <= coming.after[each.task.queue]]
        return (needed or ready)[0]

    def _fill(self, each: _Pending, cycles: float) -> bool:
        """Issues as much of a transfer as takes so long, if that is worth its fetch."""
        task, timing = each.task, self._timing
        assert isinstance(task, Moving)
        if timing.moving(task) <= cycles + timing.fetch:
            self._issue(each)
            return True
        if task.far_at is None or cycles < 2 * timing.fetch:
            return False
        # The rest must start at a whole word of weights, or on a beat.
        grain = max(task.unit, timing.core.beat_bytes)
        size = timing.bytes_within(task, cycles) // grain * grain - task.far_at % timing.core.beat_bytes
        if not 0 < size < task.size:
            return False
        first, rest = task.cut(size)
        self._issue(each._replace(task=first))
        self._queues[task.queue].appendleft(each._replace(task=rest))
        return True

    def _issue(self, each: _Pending) -> None:
        task, timing, waits = each.task, self._timing, self._must_wait(each)
        self._queues[task.queue].popleft()
        self._schedule.issued.append(Issued(task, waits or isinstance(task, Computing)))
        self._now += timing.fetch
        if waits:
            self._now, self._running = max(self._now, self._engine_end), None
        if isinstance(task, Computing):
            self._now += timing.instruction
            cycles, self._port_share = timing.computing(task.instruction)
            layer = self._schedule.layers[task.layer]
            layer.waiting += self._now - self._engine_end
            layer.computing += cycles
            layer.done = self._engine_end = self._now + cycles
            self._running = each
            return
        cycles = timing.moving(task)
        overlap = min(max(self._engine_end - self._now, 0), cycles)
        if overlap:
            self._engine_end += overlap * max(self._port_share + timing.port_cycles(task) / cycles - 1, 0)
        self._now += cycles

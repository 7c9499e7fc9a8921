"""The rule kernels as VHDL, with recorded calls for a testbench."""

import warnings
from pathlib import Path

import numpy as np

from fxnn._support.errors import Doubt, check_count
from fxnn.hardware.design import Block, Logic, Stream, Timing
from fxnn.hardware.figures import Estimate
from fxnn.hardware.fitting import misfit_with_remedy
from fxnn.hardware.targets.target import Target
from fxnn.learning.rules.passes import Call
from fxnn.vhdl_gen.emit.replays import Placed, Replay, publish_replays

# Each kernel's settings, its columns, and the columns that it gives; none means four counters.
KERNELS = {
    "count_conditional": (1, 4, 0),
    "rule_logic": (1, 5, 3),
    "increment_conditional": (1, 3, 1),
    "logic_then_count": (2, 7, 0),
}
MOST_LANES = 64
_SETTING_BITS = 37


def _beats(columns: np.ndarray, lanes: int) -> list[int]:
    """Column after column in each beat. There is always a beat, though it may be empty."""
    padded = np.zeros((len(columns), max(-(-columns.shape[1] // lanes), 1) * lanes), "<i4")
    padded[:, : columns.shape[1]] = columns
    return [int.from_bytes(beat.tobytes(), "little") for beat in padded.reshape(len(columns), -1, lanes).swapaxes(0, 1)]


def _block(kernel: str, lanes: int) -> Block:
    settings, _, given = KERNELS[kernel]
    logic = lanes * (settings * Logic(adders=32, gates=60) + Logic(flops=10))
    if kernel == "increment_conditional":
        logic += lanes * Logic(flops=64)
    if not given:
        logic += 4 * Logic(adders=64, gates=64, flops=64)
    return Block(kernel, kernel, "", {}, [], Stream(lanes, lanes, 32, True), Timing(1), logic=logic)


def emit_kernels(calls: list[Call], folder: Path, lanes: int, force: bool, target: Target, start: int = 0) -> Estimate:
    """A beat holds, from its low end: the columns, a bit for each lane in use, `last`, and the settings."""
    check_count("lanes", lanes, 1, MOST_LANES)
    replays = {
        name: Replay(
            name,
            (32 * columns + 1) * lanes + 1 + _SETTING_BITS * settings,
            (32 * given + 1) * lanes + 1 if given else 256,
            [],
            [],
        )
        for name, (settings, columns, given) in KERNELS.items()
    }
    for number, call in enumerate(calls):
        replay, given, count = replays[call.kernel], KERNELS[call.kernel][2], len(call.columns[0])
        words = _beats(np.array(call.columns), lanes)
        frames = [
            (1 << min(count - beat * lanes, lanes)) - 1 | (beat == len(words) - 1) << lanes
            for beat in range(len(words))
        ]
        fields = (use << 34 | comparison << 32 | scalar % (1 << 32) for use, comparison, scalar in call.settings)
        settings = sum(field << _SETTING_BITS * index for index, field in enumerate(fields)) << lanes + 1
        replay.inputs.extend(
            (settings | frame) << 32 * lanes * len(call.columns) | word for frame, word in zip(frames, words)
        )
        if given:
            results = _beats(np.reshape(call.result, (given, count)), lanes)
            replay.outputs.extend((number, frame << 32 * lanes * given | word) for frame, word in zip(frames, results))
        else:
            replay.outputs.append(
                (number, sum((start + total) << 64 * index for index, total in enumerate(call.result)))
            )
    patience = 8 * max(len(call.columns[0]) for call in calls) // lanes + 1000
    used = [replay for replay in replays.values() if replay.inputs]
    placed = Placed.on(target, [_block(replay.name, lanes) for replay in used])
    target.warn_of_doubts()
    if target.part and target.is_named and not placed.estimate.fits:
        warnings.warn(misfit_with_remedy(placed.estimate, target.part, "Use fewer --lanes."), Doubt, stacklevel=3)
    context = {"lanes": lanes, "kernels": KERNELS, "start": f"{start:016X}", "patience": patience}
    publish_replays("rule_kernels", placed, used, folder, force, **context)
    return placed.estimate

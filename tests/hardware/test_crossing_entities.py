"""The entities between two clocks, alone. The bench drives `clk`, and the tests the other clock."""

import pytest


def test_fxnn_synchronizer(bench):
    simulation, levels = bench.start(WIDTH=2), [0, 1, 3, 3, 2, 0, 1, 1, 3, 2]
    assert [simulation.tick(foreign=level)["own"] for level in levels] == [0, 0, *levels[:-2]]


@pytest.mark.parametrize("half_period", [1, 3])
def test_fxnn_crossing(bench, half_period):
    simulation, sent, received = bench.start(WIDTH=8), 0, []
    in_stalls, out_stalls = simulation.stalls(), simulation.stalls()
    while len(received) < 60:
        outputs = simulation.tick(out_ready=(is_ready := not next(out_stalls)), in_valid=0, in_open=1, out_open=1)
        received += [outputs["out_data"]] * (outputs["out_valid"] and is_ready)
        for level in [1] * half_period + [0] * half_period:
            is_valid = not next(in_stalls)
            sent += simulation.tick(out_clk=level, in_valid=is_valid, in_data=sent)["in_ready"] and is_valid
        assert sent - len(received) <= 8 and simulation.cycles < 4000
    assert received == list(range(60))

    def is_taken(cycles, **inputs):
        return any(simulation.tick(out_clk=cycle % 2, **inputs)["in_ready"] for cycle in range(cycles))

    assert is_taken(20, in_valid=0, out_ready=1) and not is_taken(40, in_confirms=1)
    assert not is_taken(40, in_valid=1, out_ready=0) and is_taken(40, out_ready=1)
    outputs = simulation.tick(in_open=0, out_open=0)
    assert not (outputs["in_ready"] or outputs["out_valid"])


def test_fxnn_reset_bridge(bench):
    simulation = bench.start()

    def stages(**first):
        """The outputs as they change, after those inputs for one cycle of each clock."""
        seen = []
        for cycle in range(80):
            inputs = {"resetn": 1, "core_resetn": 1} | (first if cycle < 2 else {})
            outputs = simulation.tick(core_clk=cycle % 2, **inputs)
            stage = "+".join(name for name in ("is_open", "core_rst", "bus_rst") if outputs[name])
            seen += [stage] * (seen[-1:] != [stage])
        return seen

    whole = ["", "core_rst", "core_rst+bus_rst", "core_rst", "", "is_open"]
    assert stages() == whole[1:]
    assert stages(resetn=0) == whole
    assert stages(core_resetn=0) == ["is_open"] and simulation.tick()["is_wanted"]
    simulation.tick(is_quiet=1)
    assert stages() == whole and not simulation.tick()["is_wanted"]


@pytest.mark.parametrize("output_beats", [3, -1])
def test_fxnn_stream_watch(bench, output_beats):
    """Its ports count from the highest bit: an input of two beats, a video input, and an output."""
    simulation = bench.start(INPUTS=2, BEATS=(2, 0, output_beats))

    def after(moves, marks=0b010):
        simulation.tick(moves=moves, marks=marks)
        outputs = simulation.tick(moves=0, marks=0b010, wanted=1)
        return outputs["may_move"], outputs["is_quiet"]

    assert after(0) == (0b00, 1)
    assert after(0b100) == (0b11, 0)
    assert after(0b100) == (0b01, 0)
    assert after(0b010) == (0b00, 0)
    assert [after(0b011, marks) for marks in (0, 0, output_beats < 0)] == [(0, 0), (0, 0), (0, 1)]
    assert after(0b100, marks=0b100) == (0b01, 0)  # tlast came early.


def test_fxnn_axi_watch(bench):
    simulation = bench.start()

    def is_quiet_after(channel, **more):
        handshake = {f"{channel}valid": 1, f"{channel}ready": 1}
        simulation.tick(**handshake, **more)
        return simulation.tick(**dict.fromkeys(handshake, 0))["is_quiet"]

    assert simulation.tick(arvalid=1) == {"may_shut": 1, "is_idle": 1, "is_quiet": 0}
    assert [is_quiet_after("ar"), is_quiet_after("r", rlast=0), is_quiet_after("r", rlast=1)] == [0, 0, 1]
    writing = [is_quiet_after("w", wlast=0), is_quiet_after("w", wlast=1), is_quiet_after("aw"), is_quiet_after("b")]
    assert writing == [0, 0, 0, 1]
    is_quiet_after("aw")
    assert simulation.tick()["may_shut"] == 0
    is_quiet_after("w", wlast=1)
    assert simulation.tick() == {"may_shut": 1, "is_idle": 0, "is_quiet": 0}

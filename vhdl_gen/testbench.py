"""Adds the testbench and its vectors to the design of any back end."""

from collections.abc import Sequence
from dataclasses import replace

from fxnn.data.dataset import Dataset
from fxnn.exporters.network import sample_inputs
from fxnn.graph.graph import first_of
from fxnn.graph.primitives import Frames, History, Spectrum
from fxnn.network.integer import IntegerNetwork
from fxnn.network.quantized import at_size
from fxnn.vhdl_gen.backends.interface import Draft
from fxnn.vhdl_gen.emit.camera import faults_for, with_gaps
from fxnn.vhdl_gen.emit.rendering import block_files
from fxnn.vhdl_gen.emit.vectors import WRITES_FILE, vector_files, writes_file
from fxnn.vhdl_gen.framing import cut_to_fit
from fxnn.vhdl_gen.manifest.schema import BenchCycles, Hardware

_PRODUCTS_TO_SIMULATE = 300_000  # GHDL takes some seconds over so many.
_MOST_STORED_BEATS = 1 << 18
_MOST_CYCLES = 2**31 - 2
_LONGEST_FIRST_RUN, _NPU_STALL = 100_000, 300


def with_testbench(draft: Draft, x: Dataset | None) -> Draft:
    name, is_reloadable = f"{draft.request.name}_tb", bool(draft.hardware.regions)
    ports = draft.hardware.benched.ports
    network, faults = at_size(draft.request.network, ports[0].shape), faults_for(ports)
    vectors, count = {}, 0
    draft = draft.add({}, is_long=first_of(network.graph.nodes, Spectrum) is not None)
    is_slow = bool(draft.hardware.npu) or draft.hardware.is_long
    if not has_only_large_frames(draft):
        data = _test_samples(network, draft.products, 2 if is_slow else 6, x and cut_to_fit(x, network), faults)
        vectors = vector_files(network, with_gaps(network, data, ports, faults) if faults else data, ports, faults)
        count = len(data)
    draft = draft.add(
        vectors,
        testbench=name,
        samples=count,
        bench_cycles=npu_bench_cycles(draft.hardware) if draft.hardware.npu else _bench_cycles(draft),
        is_reloadable=is_reloadable,
        pins_network=not is_reloadable,
    )
    entities = ["fxnn_tb_source", "fxnn_tb_sink", *(["fxnn_tb_camera"] if draft.hardware.is_video else [])]
    if is_reloadable:
        entities.append("fxnn_tb_loader")
        draft = draft.add({WRITES_FILE: writes_file(network, draft.hardware)})
    if npu := draft.hardware.npu:
        entities.append(f"fxnn_tb_{npu.memory.kind}")
    bench = block_files(entities, without=draft.hardware.sources) | {f"{name}.vhd": bench_text(draft, "tb.vhd")}
    return draft.add(bench, bench=tuple(bench))


def has_only_large_frames(draft: Draft) -> bool:
    """Their vectors would take hundreds of megabytes, so `verify` makes them when it runs."""
    hardware, shell = draft.hardware, draft.request.shell
    is_large = max(port.beats for port in hardware.benched.ports) >= _MOST_STORED_BEATS
    return is_large and not (hardware.npu or draft.request.has_serial_link or shell.has_registers)


def bench_text(draft: Draft, template: str) -> bytes:
    hardware = replace(draft.hardware.benched, samples=draft.hardware.samples or 1)
    return replace(draft, hardware=hardware).render(template)


def npu_bench_cycles(hardware: Hardware) -> BenchCycles:
    """An NPU has no buffers to fill, so long stalls would only cost time."""
    assert hardware.npu and hardware.estimate
    latency = hardware.estimate.latency_cycles or 0
    power_up = hardware.npu.memory.generics(hardware.clock_mhz).get("POWER_UP_CYCLES", 0)
    reset = power_up + min(latency * 2 // 3, _LONGEST_FIRST_RUN) + _NPU_STALL
    return BenchCycles(reset, _NPU_STALL, min(3 * latency + 10 * _NPU_STALL, _MOST_CYCLES), _NPU_STALL)


def _bench_cycles(draft: Draft) -> BenchCycles:
    figures, request = draft.hardware.estimate, draft.request
    assert figures
    latency, interval = draft.small_cycles or (figures.latency_cycles or 0, figures.interval_cycles)
    if request.substitutes:  # The user's blocks may take any time, but hardly more than some cycles for each product.
        latency += sum(node.result.size * len(node.matrix) for node in request.network.graph.weighted_sums)
    cycles = bench_cycles_for(latency, interval)
    # Stalls as long as a whole clip's FFTs would take most of the time.
    return replace(cycles, stall=min(cycles.stall, _LONGEST_FIRST_RUN)) if draft.hardware.is_long else cycles


def bench_cycles_for(latency: int, interval: int) -> BenchCycles:
    cycles = latency * 2 // 3 + 1, 2 * interval + 30, 20 * (latency + interval) + 2000, 2 * (latency + interval) + 200
    return BenchCycles(*(min(count, _MOST_CYCLES) for count in cycles))


def _test_samples(
    network: IntegerNetwork, products: int, least: int, x: Dataset | None, faults: Sequence[str]
) -> Dataset:
    """Enough to time a steady flow, and more where they are quickly simulated.

    Every other one is random, since real data never reaches some weights, such as those of an image's corners.
    """
    count = len(faults) or min(max(_PRODUCTS_TO_SIMULATE // products, least), 64)
    if network.is_stream:  # Each history must fill, and more.
        steps = network.input_shapes[0][0]
        histories = [node for node in network.graph.nodes if isinstance(node, History)]
        reach = sum(node.reach * steps // node.sources[0].shape[0] for node in histories)
        windows = [node for node in network.graph.nodes if isinstance(node, Frames) and node.past]
        held = sum(node.framing.before * steps // node.sources[0].shape[0] for node in windows)
        count = max(count, (held + reach) // steps + 3 if windows else 2 * reach // steps + 16)
    data = sample_inputs(network, None, count)
    if x is not None:
        given = Dataset.of(x, data.shapes)
        for inputs, real in zip(data.inputs, next(given.batches((count + 1) // 2, finite=not network.contract.words))):
            inputs[: 2 * len(real) : 2] = real
    return data

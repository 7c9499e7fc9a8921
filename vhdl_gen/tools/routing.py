"""Places and routes a synthesized design with nextpnr, and names its critical path."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fxnn._support.errors import CheckError, FxnnError
from fxnn.hardware.targets.parts import Part
from fxnn.hardware.targets.target import Target
from fxnn.vhdl_gen.emit.rendering import render
from fxnn.vhdl_gen.tools.missing_delays import add_missing
from fxnn.vhdl_gen.tools.running import last_lines, run
from fxnn.vhdl_gen.tools.timing import Delays, LongestPath

CELLS, ROUTED_CELLS, _DELAYS = "cells.json", "routed.json", "delays.sdf"
PROGRAMS = {"ecp5": "nextpnr-ecp5", "ice40": "nextpnr-ice40", "ice40up": "nextpnr-ice40"}
ALL_PROGRAMS = PROGRAMS | {"gowin": "nextpnr-himbaechel-gowin"}
# The static placer is done in about 550 iterations. Now and then it never is, and the default one takes over.
_STUCK = "iter=1500 "
# The harness needs three pins, so the package makes no difference.
_PACKAGES = {"lp1k": "qn84", "hx1k": "tq144", "hx4k": "tq144", "lp8k": "cm81", "hx8k": "ct256"}
_PACKAGES |= {"up3k": "sg48", "up5k": "sg48"}


class Route(NamedTuple):
    clock_mhz: float
    critical_path: str
    # The longest ways between registers and pins, in nanoseconds. Inward, by the edge of the clock that takes them.
    outward_ns: float = 0
    rising_ns: float = 0
    falling_ns: float = 0


def harness(verilog: str, top: str, clock: str) -> bytes:
    header = re.search(rf"(?ims)^module {top}\b(.*?);", re.sub("//.*", "", verilog))
    ports = re.findall(r"(input|output)\s+(?:wire\s+|reg\s+)?(?:\[(\d+):0\])?\s*(\w+)", header[1] if header else "")
    bits = {"input": 0, "output": 0}
    connections = {}
    for direction, highest, name in ports:
        if name.lower() in (clock.lower(), "core_clk"):
            connections[name] = "clock"
            continue
        first = bits[direction]
        bits[direction] += int(highest or 0) + 1
        connections[name] = f"{direction}s[{bits[direction] - 1}:{first}]"
    return render("harness.v", top=top, in_bits=bits["input"], out_bits=bits["output"], connections=connections)


def place_and_route(
    scratch: Path, target: Target, seed: int, instances: dict[str, str], board: Sequence[str] = ()
) -> Route:
    """`board` has nextpnr's options for a real device and its pins. Without them, any pins will do."""
    part, program = target.part, ALL_PROGRAMS[target.family.name]
    files = ["--json", CELLS, "--report", "timing.json", "--log", "nextpnr.log", "--write", ROUTED_CELLS]
    is_timed_whole = part.family.name in ("ecp5", "ice40")
    files += [] if is_timed_whole else ["--sdf", _DELAYS]
    device = board or _any_device(part)
    timing = ["--freq", f"{target.clock_mhz:g}", "--seed", str(seed), "--timing-allow-fail"]
    placer = []
    if part.family.name == "ecp5" and "static" in run(scratch, program, "--help", may_fail=True):
        placer = ["--placer", "static"]  # The default placer leaves registers far from their DSP blocks.
        # This one would never give up on a design that is too large.
        _check_fit(run(scratch, program, *device, "--json", CELLS, "--pack-only", may_fail=True), part)
    (scratch / "timing.json").unlink(missing_ok=True)
    printed = run(scratch, program, *device, *files, *timing, *placer, may_fail=True, until=_STUCK)
    if _STUCK in printed:
        printed = run(scratch, program, *device, *files, *timing, may_fail=True)
    if not (scratch / "timing.json").exists():
        _check_fit(printed, part)
        raise CheckError(f"nextpnr failed:\n{last_lines(printed)}")
    report = json.loads((scratch / "timing.json").read_bytes())
    achieved = min(clock["achieved"] for clock in report["fmax"].values())
    path = next(path["path"] for path in report["critical_paths"] if "<async>" not in (path["from"], path["to"]))
    names = [name for step in path for name in (step.get("net", ""), step["to"]["cell"])]
    if not is_timed_whole and 1000 / (longest := _longest_path(scratch)).nanoseconds < achieved:
        achieved, names = 1000 / longest.nanoseconds, longest.cells
    pins = (_pin_delay(report, *ends) for ends in (("", "<async>"), ("<async>", "posedge"), ("<async>", "negedge")))
    return Route(round(achieved, 2), _in_words(names, instances), *pins)


def _pin_delay(report: dict[str, Any], start: str, end: str) -> float:
    paths = (each["path"] for each in report["critical_paths"] if start in each["from"] and end in each["to"])
    return max((float(sum(step["delay"] for step in path)) for path in paths), default=0)


def _longest_path(scratch: Path) -> LongestPath:
    (module,) = json.loads((scratch / ROUTED_CELLS).read_bytes())["modules"].values()
    delays = Delays.of((scratch / _DELAYS).read_text(encoding="utf-8"))
    add_missing(delays, module["cells"])
    return delays.longest_path()


def _check_fit(printed: str, part: Part) -> None:
    rows = [line.removeprefix("Info:").split() for line in re.findall(r"Info:.*/ *\d+ +\d{3,}%", printed)]
    if full := [" ".join(words) for words in rows if words[-1] != "100%"]:
        raise CheckError(
            f"it does not fit the {part.name}: {'; '.join(full)}. Generate it with fewer --multipliers, or fit."
        )


def package_of(part: Part) -> str:
    """nextpnr's name for the package in a Lattice order code."""
    if found := re.search(r"(?i)F-[678](BG|MG|TG)(\d+)", part.code):
        return {"BG": "CABGA", "MG": "CSFBGA", "TG": "TQFP"}[found[1].upper()] + found[2]
    if found := re.search(r"(?i)^ice40.*K-([A-Z]+\d+)", part.code):
        return found[1].lower()
    raise FxnnError(f"{part.code} names no package. Write it like LFE5U-25F-6BG381C or iCE40UP5K-SG48I.")


def lattice_device(part: Part, package: str) -> list[str]:
    if part.family.name != "ecp5":
        return [f"--{part.name.removeprefix('ice40')}", "--package", package]
    grade = re.search(r"(?i)F-([678])", part.code)
    size = part.name.removeprefix("lfe5u-").removesuffix("f")
    series = re.match(r"(?i)LFE5(UM5G|UM)-", part.code)  # Those with transceivers have other bitstreams.
    device = f"--{series[1].lower()}-{size}k" if series else f"--{size}k"
    return [device, "--package", package, "--speed", grade[1] if grade else "6"]


def _any_device(part: Part) -> list[str]:
    if part.family.name == "ecp5":
        return [*lattice_device(part, "CABGA381"), "--lpf-allow-unconstrained"]
    return [*lattice_device(part, _PACKAGES[part.name.removeprefix("ice40")]), "--pcf-allow-unconstrained"]


def _in_words(names: list[str], layers: dict[str, str]) -> str:
    """Cells and nets are named after the instance that they came from, whose label the manifest knows."""
    places = []
    for name in names:
        inner = re.sub(r"^(dut|serial\.network|serial)\.", "", name)
        inner = re.sub(r"^(inner\.)?(\w+_layer\.)?", "", inner)
        label = max((label for label in layers if inner.startswith(label)), key=len, default=None)
        if label:
            places.append(f"layer {layers[label]!r} ({label})")
        elif "." in inner and inner != name:
            places.append(inner.partition(".")[0])
    if not places:
        return "at the ports"
    return f"in {places[0]}" if places[0] == places[-1] else f"from {places[0]} to {places[-1]}"

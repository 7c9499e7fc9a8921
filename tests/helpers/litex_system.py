"""Builds a LiteX system with a PicoRV32 round a design's module, and runs a program on it in Verilator."""

import runpy

from litex.build.generic_platform import GenericPlatform, Pins
from litex.build.io import CRG
from litex.soc.integration.soc import SoCRegion
from litex.soc.integration.soc_core import SoCCore
from litex.soc.interconnect import wishbone
from migen import Signal
from support import run_tool

REPORT = 0x90000000  # The harness prints each word that is written here, and ends at a negative one.
_START = """
#define REPORT (*(volatile int *)%#x)
int main(void);
__attribute__((naked, section(".start"))) void _start(void) { __asm__("la sp, stack\\n j main"); }
"""
_LINKER = (
    "SECTIONS { .text 0 : { *(.start) *(.text*) *(.*rodata*) } .bss %#x : { *(.*bss*) } stack = ALIGN(16) + 1024; }"
)
_HARNESS = """
#include <cstdio>
#include "Vsystem.h"

int main() {
  Vsystem system;
  for (long cycle = 0; cycle < 8000000; ++cycle) {
    for (int level : {0, 1}) system.clk = level, system.eval();
    if (system.reports && int(system.word) < 0) return 0;
    if (system.reports) std::printf("%d %d\\n", system.word, system.irq);
  }
  return 1;
}
"""


def reported_by(program, folder, rtl, name, driver):
    """Returns each word that the program reports, with the design's interrupt at that moment."""
    pins = {"clk": 1, "reports": 1, "word": 32, "irq": 1}
    platform = GenericPlatform("", [(pin, 0, Pins(width)) for pin, width in pins.items()])
    memories = {"integrated_rom_size": 0x8000, "integrated_sram_size": 0x4000}
    soc = SoCCore(platform, int(1e6), cpu_type="picorv32", with_uart=False, with_timer=False, **memories)
    soc.crg = CRG(platform.request("clk"))
    bus = wishbone.Interface(data_width=32, address_width=32, addressing="word")
    soc.bus.add_slave("report", bus, SoCRegion(REPORT, 4096, cached=False))
    soc.sync += bus.ack.eq(bus.cyc & bus.stb & ~bus.ack)
    network = runpy.run_path(rtl / f"{name}_litex.py")["Network"](platform)
    network.add_to(soc)
    irq = network.ev.raised.trigger if hasattr(network, "ev") else Signal()
    soc.comb += [platform.request(pin).eq(x) for pin, x in (("reports", bus.ack), ("word", bus.dat_w), ("irq", irq))]

    bases = (f"#define {region.upper()}_BASE {each.origin:#x}u\n" for region, each in soc.bus.regions.items())
    (folder / "program.c").write_text("".join(bases) + _START % REPORT + program)
    (folder / "link.ld").write_text(_LINKER % soc.bus.regions["sram"].origin)
    options = ["-march=rv32im", "-mabi=ilp32", "-Os", "-Wall", "-Werror", "-ffreestanding", "-nostdlib", "-Tlink.ld"]
    run_tool(folder, "riscv64-unknown-elf-gcc", *options, f"-I{rtl}", "program.c", rtl / driver, "-o", "program.elf")
    run_tool(folder, "riscv64-unknown-elf-objcopy", "-O", "binary", "program.elf", "program.bin")
    image = (folder / "program.bin").read_bytes()
    soc.init_rom(
        "rom", [int.from_bytes(image[at : at + 4], "little") for at in range(0, len(image), 4)], auto_size=False
    )

    soc.finalize()
    verilog = platform.get_verilog(soc.get_fragment(), name="system")
    for file, text in {"system.v": verilog.main_source, **verilog.data_files, "harness.cpp": _HARNESS}.items():
        (folder / file).write_text(text)
    sources = ["system.v", *(source[0] for source in platform.sources), "harness.cpp"]
    quiet = ["-Wno-fatal", "-Wno-lint", "-Wno-style", "--no-timing", "-MAKEFLAGS", "OPT_FAST=-O1"]
    run_tool(folder, "verilator", "--cc", "--exe", "--build", "--top-module", "system", *quiet, *sources)
    return [tuple(map(int, line.split())) for line in run_tool(folder, "./obj_dir/Vsystem").splitlines()]

#!/bin/sh
# Installs the programs that some tests run, where that needs no password. Without them, those tests skip.
packages="ghdl ghdl-mcode ghdl-llvm iverilog verilator ccache yosys nextpnr-ice40 fpga-icestorm openfpgaloader tcl"
packages="$packages srecord python3-tk xvfb xauth g++-aarch64-linux-gnu qemu-user libsimde-dev gcc-riscv64-unknown-elf"
command -v dpkg-query >/dev/null || exit 0
missing=""
for package in $packages; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q "ok installed" || missing="$missing $package"
done
[ -n "$missing" ] || exit 0
as_root=""
[ "$(id -u)" = 0 ] || as_root="sudo -n"
# shellcheck disable=SC2086
{ $as_root apt-get update -qq && $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $missing; } >/dev/null ||
    echo "Some tests will skip. To run them all: sudo apt-get install$missing"

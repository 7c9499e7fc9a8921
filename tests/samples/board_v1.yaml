version: 1
part: iCE40HX8K-CT256
oscillator_mhz: 12
clock_mhz: 36
baud: 1000000
pins: {clock: J3, rx: B10, tx: B12}
io_standard: LVCMOS33
pll_pad: false
programmer: {board: ice40_generic}

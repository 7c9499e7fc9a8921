# Radiona's ULX3S, with the 25F.
version: 1
part: LFE5U-25F-6BG381C
oscillator_mhz: 25
clock_mhz: 62.5
baud: 3000000
pins: {clock: G2, rx: M1, tx: L4}
programmer: {board: ulx3s}

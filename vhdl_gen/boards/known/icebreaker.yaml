# 1BitSquared's iCEBreaker. Its serial port is the second of the two that it shows.
version: 1
part: iCE40UP5K-SG48I
oscillator_mhz: 12
clock_mhz: 24
baud: 3000000
pins: {clock: 35, rx: 6, tx: 9}
pll_pad: true
programmer: {board: ice40_generic}
# These are pins 1 to 3 of PMOD 1A.
microphone: {sck: 4, ws: 2, sd: 47}
flash:
  megabytes: 16
  pins: {clock: 15, select: 16, data: [14, 17, 12, 13]}

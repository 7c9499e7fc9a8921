# Digilent's Arty A7-100T. Its serial port is the second of the two that it shows.
version: 1
part: xc7a100tcsg324-1
oscillator_mhz: 100
baud: 3000000
pins: {clock: E3, rx: A9, tx: D10}
programmer: {board: arty_a7_100t}
# These are pins 1 to 3 of Pmod JA.
microphone: {sck: G13, ws: B11, sd: A11}

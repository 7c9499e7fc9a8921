# Digilent's Basys 3. Its serial port is the second of the two that it shows.
version: 1
part: xc7a35tcpg236-1
oscillator_mhz: 100
baud: 3000000
pins: {clock: W5, rx: B18, tx: A18}
programmer: {board: basys3}
# These are pins 1 to 3 of Pmod JA.
microphone: {sck: J1, ws: L2, sd: J2}

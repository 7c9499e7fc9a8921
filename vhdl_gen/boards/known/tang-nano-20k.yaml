# Sipeed's Tang Nano 20K. Its serial port is the second of the two that it shows.
version: 1
part: GW2AR-LV18QN88C8/I7
gowin_device: GW2A-18C
oscillator_mhz: 27
clock_mhz: 54
baud: 1000000
pins: {clock: 4, rx: 70, tx: 69}
programmer: {cable: ft2232}
# These are marked with their numbers on the header.
microphone: {sck: 73, ws: 74, sd: 75}
# It lies in the FPGA's package, and so has no pins.
sdram: {data_bits: 32, row_bits: 11, column_bits: 8, refresh_ns: 15600}

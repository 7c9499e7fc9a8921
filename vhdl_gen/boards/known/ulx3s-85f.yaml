# Radiona's ULX3S, with the 85F.
version: 1
part: LFE5U-85F-6BG381C
oscillator_mhz: 25
clock_mhz: 62.5
baud: 3000000
pins: {clock: G2, rx: M1, tx: L4}
# While its GPIO0 is low, the ESP32 loads a bitstream of its own. That pin is L2 up to v3.1.4, and F1 from v3.1.6.
# The other of the two is the ESP32's enable on earlier boards, and its GPIO22 on later ones.
hold_high: {wifi_gpio0: L2, wifi_gpio0_from_v316: F1}
programmer: {board: ulx3s}
# These are GP0 to GP2.
microphone: {sck: B11, ws: A10, sd: A9}
sdram:
  data_bits: 16
  row_bits: 13
  column_bits: 9
  pins:
    clock: F19
    enable: F20
    select: P20
    ras: R20
    cas: T19
    write: T20
    bank: P19 N20
    address: M20 M19 L20 L19 K20 K19 K18 J20 J19 H20 N19 G20 G19
    mask: U19 E20
    data: J16 L18 M18 N18 P18 T18 T17 U20 E19 D20 D19 C20 E18 F18 J18 J17

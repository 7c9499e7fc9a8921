# fxnn configuration. The most specific level wins: layers, then types, then model.
# A format is 8 (bits; calibration picks the sign and the binary point), s8 or u8 (it picks the point),
# or s8/4 (signed, 8 bits in all, 4 of them fraction; obeyed to the letter). `auto` leaves it all to fxnn.
version: 1
model:
  weights: 6
  input_range: 0..1
  rounding: floor
types:
  Dense:
    weights: lv20
    bias: sv24
layers:
  hidden:
    weights: s5/3
    bias: auto
    multipliers: 4

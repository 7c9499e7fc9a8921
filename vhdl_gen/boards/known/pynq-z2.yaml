# TUL's PYNQ-Z2. Its processor gives the clock, and sends samples by DMA.
version: 1
part: xc7z020clg400-1
clock_mhz: 100
zynq_preset: tul.com.tw:pynq-z2:part0:1.0

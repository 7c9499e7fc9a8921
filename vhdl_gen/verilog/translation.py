def in_verilog(d): return d

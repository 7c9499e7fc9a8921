"""A design in Verilog, made from GHDL's netlist. Others call `translation.in_verilog`."""

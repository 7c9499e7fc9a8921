"""Plans an integer graph as streaming hardware: its blocks, buffers, cycles and resources. It writes no VHDL."""

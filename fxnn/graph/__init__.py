"""The integer graph: every width, shift and table is fixed here, and engines and exporters only read it."""

"""Plans an integer graph for the C++ engine, and runs it there."""

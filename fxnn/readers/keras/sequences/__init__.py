"""Keras's layers for sequences. Importing a module here adds its layers to the table of lowerings."""

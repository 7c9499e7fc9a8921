"""A reader for each kind of data file."""

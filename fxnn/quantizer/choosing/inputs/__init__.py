"""How real inputs become codes: a scale for each feature, or a data file's own integers."""

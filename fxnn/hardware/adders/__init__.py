"""Multiplies by a constant matrix with shifts and additions alone.

`solving.solve` gives a `graph.AdderGraph`, and `stages.Staged` cuts that into a pipeline.
"""

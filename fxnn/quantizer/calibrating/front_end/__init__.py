"""Chooses the formats of a sound front end: their `widths` and ranges first, and then the `plans` of its parts."""

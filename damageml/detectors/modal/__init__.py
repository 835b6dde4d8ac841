"""Judging a structure by its modes, which its load and its sensors leave as they are.

An `observer` fits known modes to a recording. A `chart` turns them into linear `equations` on a vector of coordinates.
A `baseline` says how that vector scatters while the structure is healthy, and `signatures` how each loss moves it.
"""

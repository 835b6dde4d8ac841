"""Modes from recordings. Nothing here knows a model of the structure.

`search.identify` finds a recording's modes, and `known.refit` fits modes that are roughly known.
"""

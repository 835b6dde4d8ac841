"""Saved detectors: their format, and the folder that holds one."""

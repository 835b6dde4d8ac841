"""Readers of earthquake record files. Each gives a file's channels as they are stored."""

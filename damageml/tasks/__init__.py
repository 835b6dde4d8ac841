"""The questions that detectors answer. Each task has its targets, its split, its scores and its summary."""
